"""Validation and test sentences that also occur in a training text."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from study.data.info import Side
from study.data.mixture import TextId
from study.data.pairs import Pairs
from study.prepare.training_text import Excluded
from study.spec.identity import digest_of
from study.spec.schema import DataSpec
from study.store.records import StudyRecord
from study.store.texts import Texts


def sets_with_overlap_kept(spec: DataSpec, plans: Iterator[StudyRecord]) -> set[str]:
    """`plans` are the study's own, the latest first.

    By default none. But neither an upgrade nor a further test set may retrain a stored study.
    """
    if spec.keep_overlap:
        return {"valid", "test", *spec.tests}
    last = next(plans, None)
    if spec.keep_overlap is False or not last or last.spec.data.keep_overlap:
        return set()
    if added := spec.tests.keys() - last.corpus.tests:
        added -= {name for plan in plans for name in plan.corpus.tests}
    return added | last.corpus.sets_seen_in_training


class ScoredSets(NamedTuple):
    """The validation and test sets, which every corpus is checked against."""

    sets: dict[str, Pairs]
    from_train: list[str]  # those that we took out of `train`
    overlap_kept: set[str]

    def excluded(self, side: Side) -> Excluded:
        held_out, given = set[str](), set[str]()
        for name, pairs in self.sets.items():
            if name in self.from_train:
                held_out.update(map(str.casefold, pairs.sides[side]))
            elif name not in self.overlap_kept:
                given.update(pairs.sides[side])
        return Excluded(side, frozenset(held_out), frozenset(given))

    def seen_in(self, texts: Texts, text: TextId, side: Side) -> dict[str, int]:
        """How many of each set's sentences are left in it. A large text is searched only once."""
        sets = [pairs.sides[side] for pairs in self.sets.values()]
        if not self.overlap_kept:
            return dict.fromkeys(self.sets, 0)

        def count() -> bytes:
            wanted, seen = {line for lines in sets for line in lines}, set[str]()
            for part in texts.parts(text, "Counting test sentences in the training text"):
                seen |= wanted.intersection(part.sides[side])
            return json.dumps([sum(line in seen for line in lines) for lines in sets]).encode()

        folder = f"overlaps/{digest_of(text, sets)}"
        content = texts.files.cached(folder, "json", count) if texts.sharded(text) else count()
        return dict(zip(self.sets, json.loads(content), strict=True))
