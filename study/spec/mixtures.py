"""`train_on`: the names of corpora, each with the times that an epoch sees it."""

import re
import unicodedata
from collections import Counter

from study.errors import InputError

CORPUS_NAME = r"\w[\w-]{0,39}"
_MOST_TIMES = 1000
_TERM = re.compile(rf"(?:(?P<times>[0-9]{{1,9}})\s*\*\s*)?(?P<name>{CORPUS_NAME})")


def corpora_in(train_on: object) -> dict[str, int]:
    """`train` first and then by name, so that the order in which they are written is no matter."""
    times = Counter[str]()
    for term in unicodedata.normalize("NFC", str(train_on or "")).split("+"):
        if not (match := _TERM.fullmatch(term.strip())):
            raise InputError(
                f"train_on cannot be {train_on!r}. Join names of corpora with +, each with a whole "
                "number before it or none, as in `3 * train + news`."
            )
        times[match["name"]] += (own := int(match["times"] or 1))
        if not own or times[match["name"]] > _MOST_TIMES:
            raise InputError(
                f"train_on cannot be {train_on!r}. An epoch can see a corpus from 1 to "
                f"{_MOST_TIMES:,} times."
            )
    return {name: times[name] for name in sorted(times, key=lambda name: (name != "train", name))}


def parse_train_on(raw: object) -> str:
    terms = corpora_in(raw).items()
    return " + ".join(name if times == 1 else f"{times} * {name}" for name, times in terms)
