"""A study's corpus, and what is made from it once: tokens, silver links and baselines' scores."""

import logging
import math
import re
from pathlib import Path

import numpy as np

from study.data.baselines import Run
from study.data.info import CorpusInfo
from study.data.links import silver
from study.data.links.files import Links
from study.data.pairs import Pairs, stride_for, strided, text_digest
from study.data.tokens import TokenPairs
from study.metrics.translation import score_set
from study.prepare.inputs import EvaluationData, TrainingData, TrialData
from study.prepare.token_shards import TokenShards
from study.prepare.vocabularies import Vocabularies
from study.spec.identity import digest_of
from study.spec.settings import Settings
from study.store.exports import stored_export
from study.store.files import Files
from study.store.manifest import WEIGHTS
from study.store.outputs import Outputs
from study.store.records import ConfigData
from study.store.texts import SAMPLE_PAIRS, Texts, pack_lines, unpack_lines

log = logging.getLogger(__name__)


class PreparedCorpus:
    """Given the text just read, it can fill and repair the store. Without, it reads the store."""

    def __init__(self, files: Files, info: CorpusInfo, texts: Texts | None = None) -> None:
        self.files, self.info = files, info
        self.texts = texts or Texts(files)
        self.vocabularies = Vocabularies(files, self.texts, info)

    def pairs(self, split: str) -> Pairs:
        return self.texts.pairs(self.info.sides(split))

    def data_for(self, settings: Settings) -> ConfigData:
        """The one place that decides what a config is trained on."""
        key = self.vocabularies.key(settings.tokenizer, settings.vocab_size, settings.start_from)
        parent = self.info.parents.get(settings.start_from)
        train = self.info.mixture(settings.train_on, settings.train_pairs)
        reverse = None
        if self.info.symmetrize:
            own = self.vocabularies.reversed(key)
            ratio = self.vocabularies.length_ratio(own)
            reverse = ConfigData(train=train.reversed(), vocabulary=own, length_ratio=ratio)
        return ConfigData(
            train=train,
            vocabulary=key,
            length_ratio=self.vocabularies.length_ratio(key),
            parent=parent.digest if parent else None,
            reverse=reverse,
        )

    def load(
        self, data: ConfigData, sample: TokenPairs | None = None, node_folder: Path | None = None
    ) -> TrialData:
        """A `sample` stands in for the whole training text."""
        info, tokenizer = self.info, self.info.bleu_tokenizer
        sets = {name: self.pairs(name) for name in ("valid", *info.test_sets)}
        aligned = self.pairs("aligned") if info.links_kind else None

        def training(own: ConfigData, valid: Pairs) -> TrainingData:
            vocabulary = self.vocabularies.get(own.vocabulary)
            first = stored_export(self.files, own.parent).files[WEIGHTS] if own.parent else None
            tokens = sample or self.tokens(own).load(node_folder)
            return TrainingData(vocabulary, tokens, valid, first, tokenizer, own.length_ratio)

        reverse = None if sample else data.reverse
        return TrialData(
            training(data, sets["valid"]),
            EvaluationData(sets, aligned, self.links(), tokenizer),
            training(reverse, sets["valid"].reversed()) if reverse else None,
        )

    def tokens(self, data: ConfigData) -> TokenShards:
        vocabulary = self.vocabularies.get(data.vocabulary)
        return TokenShards(
            self.texts, data.train, vocabulary, self.vocabularies.folder(data.vocabulary)
        )

    def sample_tokens(self, data: ConfigData) -> tuple[TokenPairs, float]:
        """Like those of an epoch, for estimates, and how many times as long an epoch is.

        The side that a corpus has stands in for one that is still to be translated.
        """
        sizes, parts = self.info.epoch_pairs(data.train), []
        for text, size in sizes.items():
            translated = self.info.translated(text)
            sample = self.texts.sample(translated.given if translated else text)
            share = min(1, SAMPLE_PAIRS / sum(sizes.values()))
            rows = np.linspace(0, len(sample), math.ceil(size * share), endpoint=False, dtype=int)
            parts.append(sample.select(rows.tolist()))
        pairs, vocabulary = Pairs.joined(parts), self.vocabularies.get(data.vocabulary)
        tokens = TokenPairs.encode(vocabulary, pairs.source, pairs.target)
        return tokens, sum(sizes.values()) / len(pairs)

    def links(self) -> list[Links] | None:
        if self.info.links_kind == "silver":
            folder = f"silver/{self.info.training_digest(self.info.train)}"
            lines = unpack_lines(self.files.cached(folder, "links.gz", self._align))
            return [*map(_parse_links, lines)]
        if self.info.links_kind == "gold":
            return [*map(_parse_links, self.texts.lines(self.info.texts["links"]))]
        return None

    def add_baseline(self, run: Run) -> str:
        """Scores one output of another system, and returns the key that it is stored under."""

        def score() -> bytes:
            outputs = Outputs(hypotheses=run)
            for name, lines in run.items():
                scores = score_set(lines, self.pairs(name), self.info.bleu_tokenizer)
                outputs.add_statistics(name, scores)
            return outputs.to_bytes()

        key = digest_of({name: text_digest(lines) for name, lines in run.items()}, self.info.digest)
        self.files.cached(f"baselines/{key}", "outputs.parquet", score)
        return key

    def _align(self) -> bytes:
        log.info("Making silver links for the validation set with eflomal.")
        stride = stride_for(self.info.pairs["train"], silver.MOST_TRAINING_PAIRS)
        train = Pairs.joined(strided(self.texts.parts(self.info.train, "Sampling"), stride))
        return pack_lines(map(str, silver.silver_links(train, self.pairs("valid"))))


def _parse_links(line: str) -> Links:
    marks = {(int(i), int(j)): mark for i, mark, j in re.findall(r"(\d+)([-?])(\d+)", line)}
    return Links(frozenset(link for link in marks if marks[link] == "-"), frozenset(marks))
