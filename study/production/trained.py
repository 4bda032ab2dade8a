"""A trial's model, with all that an export needs of its study."""

from typing import NamedTuple

from study.analysis.results import Results
from study.data.tokenizer import Vocabulary
from study.prepare.corpus import PreparedCorpus
from study.store.records import ConfigData, TrialRecord
from study.store.store import Store


class TrainedModel(NamedTuple):
    results: Results
    record: TrialRecord
    weights: bytes
    data: ConfigData
    corpus: PreparedCorpus

    @classmethod
    def load(cls, store: Store, results: Results, record: TrialRecord) -> "TrainedModel":
        data = results.study.configs[record.task.config_id].data
        corpus = PreparedCorpus(store.files, results.study.corpus)
        return cls(results, record, store.trials.weights(record), data, corpus)

    @property
    def vocabulary(self) -> Vocabulary:
        return self.corpus.vocabularies.get(self.data.vocabulary)
