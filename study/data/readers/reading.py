"""A set's sentence pairs, from prefixes, pairs of files and tables."""

import logging
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from study.data.info import Side
from study.data.languages import looks_swapped
from study.data.pairs import Pairs
from study.data.readers.columns import Wanted
from study.data.readers.formats import is_table, read_sides, read_table, suffix_of
from study.data.readers.sampling import ROWS_AT_ONCE, Sides
from study.errors import InputError
from study.lines import tidy
from study.spec.schema import DataSpec, SideFiles
from study.textfiles import COMPRESSED

log = logging.getLogger(__name__)
Part = str | SideFiles


def read_pairs(parts: Sequence[Part], folder: Path, spec: DataSpec) -> Pairs:
    return read_as_written(parts, folder, spec, is_scored=False).tidied()


def read_as_written(parts: Sequence[Part], folder: Path, spec: DataSpec, is_scored: bool) -> Pairs:
    return Pairs.joined(stream(files_of(parts, folder, spec), spec, is_scored))


def files_of(parts: Sequence[Part], folder: Path, spec: DataSpec) -> list[list[Path]]:
    """For each part, a table, or else a source and its translations."""
    languages, each = _languages(spec), []
    for part in parts:
        names = [part] if isinstance(part, str) else [part.source, *part.target]
        each.append([_path(folder, name) for name in names])
    if [*map(len, each)] == [1, 1] and _are_two_sides(each[0] + each[1], languages, spec.encoding):
        return [each[0] + each[1]]
    return [
        own if own[1:] or own[0].is_file() else [_with_language(own[0], to) for to in languages]
        for own in each
    ]


def stream(files: list[list[Path]], spec: DataSpec, is_scored: bool) -> Iterator[Pairs]:
    """Some pairs at a time, with their spaces and accents as the files have them."""
    wanted = Wanted(_languages(spec), spec.columns, is_scored)
    for paths in files:
        yield from map(Pairs.from_sides, _read_part(paths, wanted, spec.encoding))


def one_sided_files(names: Sequence[str], folder: Path, language: str) -> list[list[Path]]:
    """Each is a file, or a prefix."""
    paths = (_path(folder, name) for name in names)
    return [[path if path.is_file() else _with_language(path, language)] for path in paths]


def stream_one_side(files: list[list[Path]], spec: DataSpec, side: Side) -> Iterator[Pairs]:
    """With its lines on both sides. Of a table, it is that side's column."""
    languages, number = _languages(spec), int(side == "target")
    for (path,) in files:
        if is_table(path, languages, spec.encoding):
            each = (part.sides[side] for part in stream([[path]], spec, is_scored=False))
        else:
            each = (sides[0] for sides in _read_files([path], languages, spec.encoding))
        for count, lines in enumerate(each):
            if not count and looks_swapped(languages, *([lines, []], [[], lines])[number]):
                log.warning(
                    "%s is given as the %s, and looks like %s. Is it the other side?",
                    *(path, side, languages[1 - number]),
                )
            yield Pairs(lines, lines)


def stream_two_files(source: Path, target: Path) -> Iterator[Pairs]:
    """As they are written."""
    return map(Pairs.from_sides, _read_files([source, target], (), None))


def read_two_files(source: Path, target: Path) -> Pairs:
    return Pairs.joined(stream_two_files(source, target))


def _languages(spec: DataSpec) -> tuple[str, str]:
    return spec.source or "source", spec.target or "target"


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


def _read_part(paths: list[Path], wanted: Wanted, encoding: str | None) -> Iterator[Sides]:
    if not paths[1:]:
        each = read_table(paths[0], wanted, encoding)
    else:
        each = _read_files(paths, wanted.languages, encoding)
    if paths[1:] and wanted.is_scored:
        whole = [*Pairs.joined(map(Pairs.from_sides, each)).sides.values()]
        for path, lines in zip(paths, whole, strict=False):
            _check_one_column(path, lines)
        each = iter([whole])
    has_text = is_swapped = False
    for number, sides in enumerate(each):
        if sides[2:] and not wanted.is_scored:
            raise InputError("only a validation or test set can have several references.")
        has_text = has_text or any(any(map(tidy, lines)) for lines in sides)
        # A large file is looked at ever more rarely, and a few last lines tell nothing.
        if not number or (number.bit_count() == 1 and len(sides[0]) == ROWS_AT_ONCE):
            is_swapped = is_swapped or looks_swapped(wanted.languages, *sides[:2])
        yield sides
    if not has_text:
        raise InputError(f"{paths[0]} holds no sentences. Check the path and the file.")
    if is_swapped:
        log.warning(
            "%s: the source looks like %s and the target like %s. Are they the wrong way round?",
            *(paths[0], *reversed(wanted.languages)),
        )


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


def _read_files(
    paths: list[Path], languages: Sequence[str], encoding: str | None
) -> Iterator[Sides]:
    """Blank lines are held back until text follows them, since those at the end are no pairs."""
    sides = [*map(iter, read_sides(paths, languages, encoding))]
    lengths, counts = [0] * len(sides), [0] * len(sides)  # of lines, and up to the last with text
    held: Sides = [[] for _ in sides]
    while any(batch := [[*islice(side, ROWS_AT_ONCE)] for side in sides]):
        given = max(counts)
        for n, lines in enumerate(batch):
            if filled := _count_without_blank_end(lines):
                counts[n] = lengths[n] + filled
            lengths[n] += len(lines)
            held[n] += lines + [""] * (max(map(len, batch)) - len(lines))
        yield [lines[: max(counts) - given] for lines in held]
        held = [lines[max(counts) - given :] for lines in held]
    for n in (n for n in range(1, len(sides)) if counts[n] != counts[0]):
        target = paths[min(n, len(paths) - 1)]
        # A last sentence with an empty side is a pair, but only where the files agree in length.
        if lengths[n] != lengths[0]:
            raise InputError(
                f"{paths[0]} has {counts[0]} lines but {target} has {counts[n]}. "
                "Each line of one must translate the same line of the other."
            )
        log.warning(
            "%s has text up to line %d, and %s up to line %d. If a line is missing earlier on, "
            "all pairs after it are mismatched.",
            *(paths[0], counts[0], target, counts[n]),
        )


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
