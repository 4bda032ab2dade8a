"""Tokenized sentences in two flat arrays, which processes on one node can share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Self

import numpy as np
from numpy.typing import NDArray

from study.data.pairs import stride_for
from study.data.tokenizer import END, PAD, Vocabulary

# A model reads no further, which bounds the memory that one stray line can take.
MOST_TOKENS = 1024
_LINES_AT_ONCE, _TOKENS_AT_ONCE = 20_000, 1 << 22
LENGTH_RATIO, LENGTH_EXTRA = 2, 16  # a translation's most tokens, from its source's
MOST_OUTPUT_TOKENS = LENGTH_RATIO * MOST_TOKENS + LENGTH_EXTRA
_FITTING_SHARE, _ROOM = 0.99, 1.25  # the rest of a corpus may be misaligned


@dataclass(frozen=True)
class Sentences:
    """Every sentence closes with the end mark."""

    tokens: NDArray[np.int32] | NDArray[np.uint16]
    starts: NDArray[np.int64]  # one more than there are sentences

    @classmethod
    def encode(cls, vocabulary: Vocabulary, lines: Sequence[str]) -> Self:
        parts, lengths = [np.zeros(0, np.int32)], [0]
        for first in range(0, len(lines), _LINES_AT_ONCE):
            encoded = vocabulary.encode(lines[first : first + _LINES_AT_ONCE])
            closed = [[*sentence[: MOST_TOKENS - 1], END] for sentence in encoded]
            parts.append(np.fromiter(chain.from_iterable(closed), np.int32))
            lengths += map(len, closed)
        return cls(np.concatenate(parts), np.cumsum(lengths, dtype=np.int64))

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.starts)

    def lengths_of(self, rows: NDArray[np.int64]) -> NDArray[np.int64]:
        return self.starts[rows + 1] - self.starts[rows]

    def select(self, is_kept: NDArray[np.bool_]) -> "Sentences":
        starts = np.cumsum([0, *self.lengths[is_kept].tolist()], dtype=np.int64)
        return replace(self, tokens=self.tokens[is_kept.repeat(self.lengths)], starts=starts)

    def unused_tokens(self, vocab_size: int) -> list[int]:
        is_unused = np.ones(vocab_size, bool)
        for first in range(0, len(self.tokens), _TOKENS_AT_ONCE):
            is_unused[self.tokens[first : first + _TOKENS_AT_ONCE]] = False
        return [*map(int, np.flatnonzero(is_unused))]

    def padded(self, rows: NDArray[np.int64]) -> NDArray[np.int64]:
        first, last = self.starts[rows, None], self.starts[rows + 1, None] - 1
        places = first + np.arange((last - first).max() + 1)
        return np.where(places <= last, self.tokens[np.minimum(places, last)], PAD).astype(np.int64)


@dataclass(frozen=True)
class TokenPairs:
    source: Sentences
    target: Sentences

    @classmethod
    def encode(cls, vocabulary: Vocabulary, source: Sequence[str], target: Sequence[str]) -> Self:
        return cls(Sentences.encode(vocabulary, source), Sentences.encode(vocabulary, target))

    def spread(self, count: int) -> "TokenPairs":
        """At most so many, evenly spaced."""
        is_kept = np.zeros(len(self.source), bool)
        is_kept[:: stride_for(len(self.source), count)] = True
        return TokenPairs(self.source.select(is_kept), self.target.select(is_kept))

    def length_ratio(self) -> int:
        """The usual one, or more where that would cut these targets."""
        ratios = (self.target.lengths - 1 - LENGTH_EXTRA) / self.source.lengths
        needed = float(np.quantile(ratios, _FITTING_SHARE))
        return LENGTH_RATIO if needed <= LENGTH_RATIO else math.ceil(_ROOM * needed)


def batch_boundaries(sorted_lengths: NDArray[np.int64], tokens: int) -> list[int]:
    """Where to cut, so that a padded batch has at most `tokens`, or else one sentence."""
    cuts = [0]
    while (first := cuts[-1]) < len(sorted_lengths):
        size = max(1, tokens // int(sorted_lengths[first]))
        equal = int(np.searchsorted(sorted_lengths, sorted_lengths[first], side="right"))
        if first + size <= equal:  # whole batches of one length
            cuts += range(first + size, equal + 1, size)
            continue
        lengths = sorted_lengths[first : first + size]
        fitting = np.count_nonzero(lengths * np.arange(1, len(lengths) + 1) <= tokens)
        cuts.append(first + int(fitting))
    return cuts
