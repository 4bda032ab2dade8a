"""A set's sentence pairs, from prefixes, pairs of files and tables."""

import logging
from collections.abc import Sequence
from pathlib import Path

from study.data.languages import looks_swapped
from study.data.pairs import Pairs
from study.data.readers.columns import Wanted
from study.data.readers.formats import Sides, is_table, read_sides, read_tables, suffix_of
from study.errors import InputError
from study.lines import tidy
from study.spec.schema import DataSpec, SideFiles
from study.textfiles import COMPRESSED

log = logging.getLogger(__name__)
Part = str | SideFiles


def read_pairs(parts: Sequence[Part], folder: Path, spec: DataSpec) -> Pairs:
    return read_as_written(parts, folder, spec, is_scored=False).tidied()


def read_as_written(parts: Sequence[Part], folder: Path, spec: DataSpec, is_scored: bool) -> Pairs:
    """The parts one after another, with their spaces and accents as the files have them."""
    wanted = Wanted((spec.source or "source", spec.target or "target"), spec.columns, is_scored)
    if len(parts) == 2 and isinstance(parts[0], str) and isinstance(parts[1], str):
        paths = [_path(folder, name) for name in (parts[0], parts[1])]
        if _are_two_sides(paths, wanted.languages, spec.encoding):
            parts = [SideFiles(source=parts[0], target=[parts[1]])]
    each = [sides for part in parts for sides in _read_part(part, folder, wanted, spec.encoding)]
    # A reference that stands twice changes neither BLEU nor chrF.
    return Pairs.from_sides(
        [line for sides in each for line in sides[min(n, len(sides) - 1)]]
        for n in range(max(map(len, each)))
    )


def read_two_files(source: Path, target: Path) -> Pairs:
    """As they are written."""
    return Pairs.from_sides(_read_files([source, target], (), None))


def _are_two_sides(paths: list[Path], languages: Sequence[str], encoding: str | None) -> bool:
    """A list of two is a source and its translation, unless both are tables or prefixes."""
    if not any(path.is_file() and not is_table(path, languages, encoding) for path in paths):
        return False
    for path in paths:
        is_named_so = suffix_of(path, languages) in (".tsv", ".csv", ".jsonl") and path.is_file()
        if is_named_so and is_table(path, languages, encoding):
            raise InputError(
                f"{path} is a table, and the other file is not. Join tables only with tables "
                "or prefixes, or give two languages as {source: FILE, target: FILE}."
            )
    return True


def _read_part(part: Part, folder: Path, wanted: Wanted, encoding: str | None) -> list[Sides]:
    names = [part] if isinstance(part, str) else [part.source, *part.target]
    paths = [_path(folder, name) for name in names]
    if len(paths) == 1 and paths[0].is_file():
        each = read_tables(paths[0], wanted, encoding)
    else:
        paths = paths if paths[1:] else [_with_language(paths[0], to) for to in wanted.languages]
        each = [_read_files(paths, wanted.languages, encoding)]
        for path, lines in zip(paths, each[0], strict=False) if wanted.is_scored else ():
            _check_one_column(path, lines)
    if not any(any(map(tidy, lines)) for sides in each for lines in sides):
        raise InputError(f"{paths[0]} holds no sentences. Check the path and the file.")
    if any(sides[2:] for sides in each) and not wanted.is_scored:
        raise InputError("only a validation or test set can have several references.")
    if any(looks_swapped(wanted.languages, *sides[:2]) for sides in each):
        log.warning(
            "%s: the source looks like %s and the target like %s. Are they the wrong way round?",
            *(paths[0], *reversed(wanted.languages)),
        )
    return each


def _check_one_column(path: Path, lines: list[str]) -> None:
    """Joined into one line, several references or an id and its sentence would be scored as one."""
    filled = [line for line in lines if line.strip()]
    is_regular = sum("\t" in line for line in filled) >= 0.9 * len(filled)
    if is_regular and 4 * sum("\t" in line.strip() for line in filled) > len(filled):
        raise InputError(
            f"{path} has tabs on its lines, as if it held several references or other columns. "
            "Put each in a file of its own, as with `cut -f2`, and give references as a list: "
            "{source: FILE, target: [FILE, FILE]}."
        )


def _read_files(paths: list[Path], languages: Sequence[str], encoding: str | None) -> Sides:
    sides = read_sides(paths, languages, encoding)
    counts = [*map(_count_without_blank_end, sides)]
    for n in (n for n in range(1, len(sides)) if counts[n] != counts[0]):
        target = paths[min(n, len(paths) - 1)]
        # A last sentence with an empty side is a pair, but only where the files agree in length.
        if len(sides[n]) != len(sides[0]):
            raise InputError(
                f"{paths[0]} has {counts[0]} lines but {target} has {counts[n]}. "
                "Each line of one must translate the same line of the other."
            )
        log.warning(
            "%s has text up to line %d, and %s up to line %d. If a line is missing earlier on, "
            "all pairs after it are mismatched.",
            *(paths[0], counts[0], target, counts[n]),
        )
    return [(lines + [""] * max(counts))[: max(counts)] for lines in sides]


def _count_without_blank_end(lines: list[str]) -> int:
    count = len(lines)
    while count and not tidy(lines[count - 1]):
        count -= 1
    return count


def _path(folder: Path, name: str) -> Path:
    return folder / Path(name).expanduser()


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
