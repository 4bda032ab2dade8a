"""Sentence pairs."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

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

    def __len__(self) -> int:
        return len(self.source)

    def select(self, rows: Iterable[int]) -> "Pairs":
        chosen = list(rows)
        return Pairs.from_sides([lines[row] for row in chosen] for lines in self.sides.values())

    def tidied(self) -> "Pairs":
        # A line that is tidy already is shared, so that a large corpus is not held twice.
        return Pairs.from_sides(
            [line if (clean := tidy(line)) == line else clean for line in lines]
            for lines in self.sides.values()
        )

    def spread(self, count: int) -> "Pairs":
        """At most `count` pairs, evenly spaced, since some corpora are sorted by length."""
        return self.select(range(0, len(self), max(1, -(-len(self) // count))))


def text_digest(lines: Iterable[str]) -> str:
    digest = hashlib.sha256()
    for line in lines:
        digest.update(line.encode() + b"\n")
    return digest.hexdigest()[:24]
