"""Aligners count words between ASCII spaces. We also split at others, such as U+3000 and U+00A0."""

import re
from collections.abc import Set
from itertools import product

from study.data.links.files import Link, Links
from study.lines import tidy


def _our_words(line: str) -> list[range]:
    """For each of an aligner's words, the numbers of ours in it: none if it is a wide space."""
    spans, start = [], 0
    for word in re.findall(r"\S+", line.replace("\ufeff", ""), re.ASCII):
        spans.append(range(start, start := start + len(tidy(word).split())))
    return spans


def to_our_words(links: Links, source: str, target: str) -> Links:
    """Of a word that we split, the first part gets a sure link and the others possible ones."""
    left, right = _our_words(source), _our_words(target)
    if any(i >= len(left) or j >= len(right) for i, j in links.possible):
        return links  # this aligner split at every kind of space
    return Links(
        frozenset(link for i, j in links.sure for link in product(left[i][:1], right[j][:1])),
        frozenset(link for i, j in links.possible for link in product(left[i], right[j])),
    )


def to_aligners_words(links: Set[Link], source: str, target: str) -> set[Link]:
    left, right = (
        [number for number, span in enumerate(_our_words(line)) for _ in span]
        for line in (source, target)
    )
    return {(left[i], right[j]) for i, j in links}
