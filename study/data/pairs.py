"""Sentence pairs from a prefix, two files or one table."""

import hashlib
import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from study.data.languages import looks_swapped
from study.data.tables import read_table
from study.errors import InputError
from study.spec.schema import DataSpec, SeveralReferences
from study.textfiles import COMPRESSED, read_lines, tidy

log = logging.getLogger(__name__)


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

    def spread(self, count: int) -> "Pairs":
        """At most `count` pairs, evenly spaced, since some corpora are sorted by length."""
        return self.select(range(0, len(self), max(1, -(-len(self) // count))))


def text_digest(lines: Iterable[str]) -> str:
    digest = hashlib.sha256()
    for line in lines:
        digest.update(line.encode() + b"\n")
    return digest.hexdigest()[:24]


def read_pairs(files: Sequence[str] | SeveralReferences, folder: Path, spec: DataSpec) -> Pairs:
    if isinstance(files, SeveralReferences):
        each = [read_pairs([files.source, target], folder, spec) for target in files.target]
        longest = max(each, key=len)  # they differ only in blank lines at the end
        references = (pairs.target + [""] * (len(longest) - len(pairs)) for pairs in each)
        return Pairs.from_sides([longest.source, *references])
    paths = [folder / Path(name).expanduser() for name in files]
    languages = spec.source or "source", spec.target or "target"
    if len(paths) == 1 and paths[0].is_file():
        pairs = Pairs(*read_table(paths[0], languages, spec.columns, spec.encoding))
    else:
        if len(paths) == 1:
            paths = [_with_language(paths[0], language) for language in languages]
        pairs = read_two_files(paths[0], paths[1], spec.encoding)
    if not any(pairs.source) and not any(pairs.target):
        raise InputError(f"{paths[0]} holds no sentences. Check the path and the file.")
    if looks_swapped(languages, pairs.source, pairs.target):
        log.warning(
            "%s: the source looks like %s and the target like %s. Are they the wrong way round?",
            paths[0],
            *reversed(languages),
        )
    return pairs


def read_two_files(source: Path, target: Path, encoding: str | None = None) -> Pairs:
    sides = [[tidy(line) for line in read_lines(path, encoding)] for path in (source, target)]
    equally_long = len(sides[0]) == len(sides[1])
    counts = [_count_without_blank_end(side) for side in sides]
    # A last sentence with an empty side is a pair, but only where the files agree in length.
    if counts[0] != counts[1] and not equally_long:
        raise InputError(
            f"{source} has {counts[0]} lines but {target} has {counts[1]}. "
            "Each line of one must translate the same line of the other."
        )
    if counts[0] != counts[1]:
        log.warning(
            "%s has text up to line %d, and %s up to line %d. If a line is missing earlier on, "
            "all pairs after it are mismatched.",
            *(source, counts[0], target, counts[1]),
        )
    for side in sides:
        del side[max(counts) :]
    return Pairs.from_sides(sides)


def _count_without_blank_end(lines: list[str]) -> int:
    count = len(lines)
    while count and not lines[count - 1]:
        count -= 1
    return count


def _with_language(prefix: Path, language: str) -> Path:
    plain = Path(f"{prefix}.{language}")
    paths = [path for end in ("", *COMPRESSED) if (path := Path(f"{plain}{end}")).is_file()]
    if not paths:
        raise InputError(
            f"found neither the file {prefix} nor {plain}, plain or compressed. "
            "Paths are relative to the study file."
        )
    if len(paths) > 1:
        log.warning("Reading %s, and not %s beside it.", paths[0], paths[1].name)
    return paths[0]
