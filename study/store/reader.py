"""The parts of one study that are too large for its records, read as they are needed."""

from collections.abc import Collection

from study.data.pairs import Pairs
from study.metrics.aggregate import Array
from study.store.outputs import Outputs
from study.store.records import StudyRecord, TrialRecord
from study.store.store import Store
from study.store.texts import Texts


class StudyReader:
    """The store's side of `study.analysis.results.Reader`."""

    def __init__(self, store: Store, study: StudyRecord) -> None:
        self._store, self._study, self._texts = store, study, Texts(store.files)
        self._user_scores = store.user_scores(study)

    def pairs(self, split: str) -> Pairs:
        return self._texts.pairs(self._study.corpus.sides(split))

    def unnormalized_references(self, split: str) -> list[list[str]]:
        return [*map(self._texts.lines, self._study.corpus.unnormalized[split])]

    def translations(self, record: TrialRecord) -> Outputs:
        return self._store.trials.outputs(record, numbers=False)

    def statistics(self, origin: TrialRecord | str) -> dict[str, Array]:
        if isinstance(origin, str):
            content = self._store.files.first_in(f"baselines/{origin}")
            outputs, key = Outputs.from_bytes(content, texts=False), origin
        else:
            outputs, key = self._store.trials.outputs(origin, texts=False), origin.outputs or ""
        return outputs.statistics | self._user_scores.statistics(key)

    def unscored(self, baseline_keys: list[str]) -> set[str]:
        return self._user_scores.missing(baseline_keys)

    def history(self) -> list[StudyRecord]:
        return self._store.history(self._study)

    def records(self, trial_ids: Collection[str]) -> dict[str, TrialRecord]:
        return self._store.trials.load(trial_ids)
