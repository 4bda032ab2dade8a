"""Validation and test sentences that also occur in a training text."""

import json

from study.data.mixture import TextId
from study.data.pairs import Pairs
from study.spec.identity import digest_of
from study.store.texts import Texts


def seen_in(
    texts: Texts, text: TextId, scored: dict[str, Pairs], side: str = "source"
) -> dict[str, int]:
    """Their number in each set. A large text is searched only once."""
    sets = [pairs.sides[side] for pairs in scored.values()]

    def count() -> bytes:
        wanted, seen = {line for lines in sets for line in lines}, set[str]()
        for part in texts.parts(text, "Looking for test sentences in the training text"):
            seen |= wanted.intersection(part.sides[side])
        return json.dumps([sum(line in seen for line in lines) for lines in sets]).encode()

    folder = f"overlaps/{digest_of(text, sets)}"
    content = texts.files.cached(folder, "json", count) if texts.sharded(text) else count()
    return dict(zip(scored, json.loads(content), strict=True))
