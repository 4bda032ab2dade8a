"""A generated language pair with exact links.

The source has subject, verb and object in that order, with articles and with adjectives before
their nouns. The target drops the articles, puts adjectives after their nouns, moves the verb to
the end of its clause, and needs two words for some verbs.
"""

import random
from typing import NamedTuple

from study.data.links.files import Links
from study.data.pairs import Pairs

SIZES = {"train": 6000, "valid": 200, "test": 400}
_WORD_COUNTS = {"noun": 40, "adjective": 16, "verb": 16, "place": 5, "joint": 3, "article": 2}


class _Word(NamedTuple):
    source: str
    target: tuple[str, ...]


class _Language:
    def __init__(self) -> None:
        self.random = random.Random(2014)
        self._spelled: set[str] = set()
        self.words = {
            kind: [self._new_word(kind, number) for number in range(count)]
            for kind, count in _WORD_COUNTS.items()
        }

    def sentence(self) -> tuple[str, str, Links]:
        source: list[_Word] = []
        order: list[int] = []  # source positions, in the order of their translations
        for clause in range((1, 1, 1, 2, 2, 3)[self._below(6)]):
            order += [self._add("joint", source)] if clause else []
            order += self._noun_phrase(source)
            verb = self._add("verb", source)
            order += self._noun_phrase(source) if self._below(5) else []
            if not self._below(3):
                place = self._add("place", source)
                order += [*self._noun_phrase(source), place]
            order.append(verb)
        target = [(i, word) for i in order for word in source[i].target]
        links = frozenset((i, j) for j, (i, _) in enumerate(target))
        texts = " ".join(word.source for word in source), " ".join(word for _, word in target)
        return *texts, Links(links, links)

    def _noun_phrase(self, source: list[_Word]) -> list[int]:
        if self._below(2):
            self._add("article", source)
        adjectives = [
            self._add("adjective", source) for _ in range((0, 0, 1, 1, 2)[self._below(5)])
        ]
        return [self._add("noun", source), *reversed(adjectives)]

    def _add(self, kind: str, source: list[_Word]) -> int:
        source.append(self.words[kind][self._below(len(self.words[kind]))])
        return len(source) - 1

    def _new_word(self, kind: str, number: int) -> _Word:
        count = 0 if kind == "article" else 2 if kind == "verb" and number % 2 else 1
        return _Word(self._spell("bdglmr"), tuple(self._spell("kpstvz") for _ in range(count)))

    def _spell(self, consonants: str) -> str:
        while True:
            word = "".join(consonants[self._below(6)] + "aeiou"[self._below(5)] for _ in range(2))
            if word not in self._spelled:
                self._spelled.add(word)
                return word

    def _below(self, limit: int) -> int:
        # Of all its methods, Python promises the same sequence only for random().
        return int(self.random.random() * limit)


def generate() -> tuple[dict[str, Pairs], list[Links]]:
    """The three splits, which share no sentence, and the validation set's links."""
    language = _Language()
    seen: set[str] = set()
    splits, links = {}, []
    for split, size in SIZES.items():
        pairs = splits[split] = Pairs([], [])
        while len(pairs) < size:
            source, target, sentence_links = language.sentence()
            if source not in seen:
                seen.add(source)
                pairs.source.append(source)
                pairs.target.append(target)
                links += [sentence_links] if split == "valid" else []
    return splits, links
