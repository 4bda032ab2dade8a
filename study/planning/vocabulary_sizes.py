"""The vocabulary size that a config really gets on a corpus."""

import logging
from functools import cached_property

from study.data.vocabulary import least_size
from study.spec.schema import StudySpec
from study.spec.settings import resolve
from study.spec.space import Range
from study.store.datasets import Dataset

log = logging.getLogger(__name__)


class VocabularySizes:
    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._sizes: dict[tuple[str, int | None], int] = {}

    def actual(self, tokenizer: str, asked: int | None) -> int:
        if (tokenizer, asked) not in self._sizes:
            size = asked or self._default
            actual = self._sizes[tokenizer, asked] = len(self._dataset.vocabulary(tokenizer, size))
            if actual < size:
                log.info(
                    "vocab_size is lowered from %d to %d, all that this corpus gives.", size, actual
                )
        return self._sizes[tokenizer, asked]

    def check_smallest(self, spec: StudySpec) -> None:
        """A size that is too small must be refused now, not when a search draws it."""
        axes = spec.space | spec.tune
        if sizes := axes.get("vocab_size"):
            size = sizes.low if isinstance(sizes, Range) else min(sizes)
            listed = axes.get("tokenizer")
            for tokenizer in listed if isinstance(listed, list) else [resolve(spec.base).tokenizer]:
                self.actual(str(tokenizer), int(size))

    @cached_property
    def _default(self) -> int:
        """The same for every tokenizer, so that comparing them changes one thing."""
        train, size = self._dataset.pairs("train"), resolve({}).vocab_size
        characters = least_size("bpe", train.source + train.target)
        if 2 * characters > size:
            size += -(-characters // 1000) * 1000
            log.info("vocab_size is %d, since this corpus has many different characters.", size)
        return size
