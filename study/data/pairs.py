"""Sentence pairs."""

import hashlib
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from itertools import count as count_from

from study.lines import tidy


@dataclass(frozen=True)
class Pairs:
    source: list[str]
    target: list[str]
    more_references: tuple[list[str], ...] = ()  # BLEU and chrF score against these too

    @property
    def sides(self) -> dict[str, list[str]]:
        more = {f"target{n}": lines for n, lines in enumerate(self.more_references, start=2)}
        return {"source": self.source, "target": self.target, **more}

    @classmethod
    def from_sides(cls, sides: Iterable[list[str]]) -> "Pairs":
        source, target, *more = sides
        return cls(source, target, tuple(more))

    @classmethod
    def joined(cls, parts: Iterable["Pairs"]) -> "Pairs":
        each = [[*part.sides.values()] for part in parts]
        # A reference that stands twice changes neither BLEU nor chrF.
        return cls.from_sides(
            [*chain.from_iterable(sides[min(n, len(sides) - 1)] for sides in each)]
            for n in range(max(map(len, each), default=2))
        )

    def __len__(self) -> int:
        return len(self.source)

    def select(self, rows: Iterable[int]) -> "Pairs":
        chosen = list(rows)
        return Pairs.from_sides([lines[row] for row in chosen] for lines in self.sides.values())

    def reversed(self) -> "Pairs":
        return Pairs(self.target, self.source)

    def tidied(self) -> "Pairs":
        return Pairs.from_sides([*map(tidy, lines)] for lines in self.sides.values())

    def spread(self, count: int) -> "Pairs":
        """At most `count` pairs, evenly spaced, since some corpora are sorted by length."""
        return self.select(range(0, len(self), stride_for(len(self), count)))


def stride_for(length: int, count: int) -> int:
    return max(1, -(-length // count))


def golden_stride(size: int) -> int:
    """Its multiples, modulo `size`, reach every row, and any run of them is spread evenly."""
    strides = count_from(round(size * (math.sqrt(5) - 1) / 2))
    return next(stride for stride in strides if math.gcd(stride, size) == 1)


def regrouped(parts: Iterable[Pairs], size: int) -> Iterator[Pairs]:
    """The same pairs, so many at a time."""
    source: list[str] = []
    target: list[str] = []
    for part in parts:
        source += part.source
        target += part.target
        while len(source) >= size:
            yield Pairs(source[:size], target[:size])
            source, target = source[size:], target[size:]
    if source:
        yield Pairs(source, target)


def strided(
    parts: Iterable[Pairs], stride: int, firsts: tuple[int, int] = (0, 0)
) -> Iterator[Pairs]:
    """Every so many lines of each side, from these first rows on."""
    before = 0
    for part in parts:
        source, target = ((first - before) % stride for first in firsts)
        yield Pairs(part.source[source::stride], part.target[target::stride])
        before += len(part)


class TextDigest:
    def __init__(self) -> None:
        self._hash = hashlib.sha256()

    def add(self, lines: Iterable[str]) -> "TextDigest":
        self._hash.update("\n".join([*lines, ""]).encode())
        return self

    def __str__(self) -> str:
        return self._hash.hexdigest()[:24]


def text_digest(lines: Iterable[str]) -> str:
    return str(TextDigest().add(lines))
