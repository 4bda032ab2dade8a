"""Word links in the Pharaoh, gold, NAACL and RWTH formats, and how to read their numbers."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from study.data.pairs import Pairs
from study.errors import InputError
from study.lines import tidy
from study.textfiles import read_lines

Link = tuple[int, int]  # a source word and a target word, from 0
_INLINE = re.compile(r"(\d{1,9})([-?pP])(\d{1,9})")
_NAACL = re.compile(r"(\d{1,9}) (\d{1,9}) (\d{1,9})(?: ([SP]))?(?: [\d.e+-]+)?", re.I)
_RWTH = re.compile(r"([SP]) (\d{1,9}) (\d{1,9})(?: [\d.e+-]+)?", re.I)
_RWTH_SENTENCE = re.compile(r"SENT: ?(\d{1,9})", re.I)
_MANY_SENTENCES = 10
_MOST_SENTENCES = 10_000_000


class Links(NamedTuple):
    sure: frozenset[Link]
    possible: frozenset[Link]  # these include the sure ones

    def __str__(self) -> str:
        marks = ((i, "-" if (i, j) in self.sure else "?", j) for i, j in sorted(self.possible))
        return " ".join(f"{i}{mark}{j}" for i, mark, j in marks)


class Reading(NamedTuple):
    first_index: int
    swapped: bool

    def __str__(self) -> str:
        return f"{self.first_index}-based, columns {'swapped' if self.swapped else 'as written'}"

    def link(self, left: int, right: int) -> Link:
        i, j = left - self.first_index, right - self.first_index
        return (j, i) if self.swapped else (i, j)


class _Written(NamedTuple):
    line: int
    sentence: int
    left: int
    right: int
    sure: bool


@dataclass(frozen=True)
class LinkFile:
    path: Path
    format: str
    written: list[_Written]
    lines: int | None  # where each line is a sentence: how many there are, blank ones included

    @property
    def sentences(self) -> int:
        """Up to the last one that has a link."""
        return max((link.sentence for link in self.written), default=-1) + 1

    def read_as(self, reading: Reading, count: int) -> list[Links]:
        if self.sentences > count or (self.lines is not None and self.lines < count):
            raise InputError(
                f"{self.path} has links for {max(self.sentences, min(self.lines or 0, count))} "
                f"sentences, where {count} are expected. Give both for the same sentences."
            )
        by_sentence: list[tuple[set[Link], set[Link]]] = [(set(), set()) for _ in range(count)]
        for written in self._without_null_links(reading):
            link = reading.link(written.left, written.right)
            if min(link) < 0:
                raise InputError(
                    f"{self.path}:{written.line}: there is an index 0, so the file cannot be "
                    "1-based. Give its first index as 0."
                )
            by_sentence[written.sentence][1].add(link)
            if written.sure:
                by_sentence[written.sentence][0].add(link)
        return [Links(frozenset(sure), frozenset(possible)) for sure, possible in by_sentence]

    def first_indexes(self) -> list[int]:
        """Those that the numbers allow, the likelier first."""
        if self.format == "NAACL":
            return [1, 0]
        if any(0 in (link.left, link.right) for link in self.written):
            return [0]
        many = len({link.sentence for link in self.written}) >= _MANY_SENTENCES
        return [1, 0] if many else [0, 1]

    def work_out(self, pairs: Pairs | None, first_index: int | None, swap: bool | None) -> Reading:
        """The likeliest reading that keeps every link inside its sentence."""
        indexes = self.first_indexes() if first_index is None else [first_index]
        orders = [False, True] if swap is None else [swap]
        readings = [Reading(index, swapped) for swapped in orders for index in indexes]
        if pairs is None:
            return readings[0]
        self.read_as(readings[0], len(pairs))
        lengths = [
            (_most_words(source), _most_words(target))
            for source, target in zip(pairs.source, pairs.target, strict=True)
        ]
        misfits = {reading: self._misfits(reading, lengths) for reading in readings}
        best = min(readings, key=lambda reading: len(misfits[reading]))
        plain = min(readings[: len(indexes)], key=lambda reading: len(misfits[reading]))
        # One sentence that does not fit is likelier a slip than a sign of swapped columns.
        if len({link.sentence for link in misfits[plain]}) < 2:
            best = plain
        if misfits[best]:
            bad = misfits[best][0]
            source, target = lengths[bad.sentence]
            raise InputError(
                f"{self.path}:{bad.line}: the link {bad.left}-{bad.right} is past the end of its "
                f"sentence, of {source} source and {target} target words (read as {best}). "
                "Fix the link, or give the first index and the column order yourself."
            )
        return best

    def _misfits(self, reading: Reading, lengths: list[tuple[int, int]]) -> list[_Written]:
        def fits(written: _Written) -> bool:
            i, j = reading.link(written.left, written.right)
            return i < lengths[written.sentence][0] and j < lengths[written.sentence][1]

        return [written for written in self._without_null_links(reading) if not fits(written)]

    def _without_null_links(self, reading: Reading) -> list[_Written]:
        if self.format == "NAACL" and reading.first_index == 1:  # there, 0 stands for no word
            return [link for link in self.written if link.left and link.right]
        return self.written


def _most_words(line: str) -> int:
    """To most aligners, only ASCII spaces part words. So a wide space alone is a word."""
    return max(len(line.split()), len(re.findall(r"\S+", line, re.ASCII)))


def read_links(path: Path) -> LinkFile:
    lines = [tidy(line) for line in read_lines(path)]
    first = next((line for line in lines if line), "")
    if _RWTH_SENTENCE.fullmatch(first):
        file = LinkFile(path, "RWTH", _read_rwth(path, lines), None)
    elif _NAACL.fullmatch(first):
        file = LinkFile(path, "NAACL", _read_naacl(path, lines), None)
    else:
        file = LinkFile(path, "Pharaoh", _read_inline(path, lines), len(lines))
    if not file.written:
        raise InputError(f"{path} holds no links. Check the file.")
    if file.sentences > _MOST_SENTENCES:
        raise InputError(f"{path} numbers a sentence past the limit of {_MOST_SENTENCES:,}.")
    return file


def _match(pattern: re.Pattern[str], text: str, where: str, form: str) -> tuple[str, ...]:
    if not (match := pattern.fullmatch(text)):
        raise InputError(f"{where}: {text!r:.60} is not a link. Write it as {form}.")
    return match.groups()


def _read_inline(path: Path, lines: list[str]) -> list[_Written]:
    links = []
    for number, line in enumerate(lines, start=1):
        for word in line.split():
            left, mark, right = _match(_INLINE, word, f"{path}:{number}", "i-j, i?j or ipj")
            links.append(_Written(number, number - 1, int(left), int(right), mark == "-"))
    return links


def _read_naacl(path: Path, lines: list[str]) -> list[_Written]:
    links = []
    for number, line in enumerate(lines, start=1):
        if line:
            *numbers, kind = _match(_NAACL, line, f"{path}:{number}", "sentence i j [S or P]")
            sentence, left, right = map(int, numbers)
            links.append(_Written(number, sentence, left, right, kind not in ("P", "p")))
    first = min(1, *(link.sentence for link in links))
    return [link._replace(sentence=link.sentence - first) for link in links]


def _read_rwth(path: Path, lines: list[str]) -> list[_Written]:
    links, numbers = [], []
    for number, line in enumerate(lines, start=1):
        if heading := _RWTH_SENTENCE.fullmatch(line):
            numbers.append(int(heading[1]))
        elif line:
            kind, left, right = _match(_RWTH, line, f"{path}:{number}", "S i j or P i j")
            links.append(_Written(number, numbers[-1], int(left), int(right), kind in "Ss"))
    first = min(1, *numbers)
    return [link._replace(sentence=link.sentence - first) for link in links]
