"""Which rows of a table are data, and which columns are the source and the target."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise, permutations
from pathlib import Path
from typing import NamedTuple

from study.data.languages import is_language_name, likeness, looks_swapped, names_of
from study.errors import InputError

log = logging.getLogger(__name__)
_ROLE_NAMES = (
    {"source", "src", "input", "quelle", "origen"},
    {"target", "tgt", "trg", "output", "reference", "ziel", "cible", "destino"},
)
_FILLERS = re.compile(r"\b(?:text|sentences?|language|lang)\b")
_OTHER_HEADINGS = {"", "id", "translation", "original", "1", "2"}
_ROWS_ABOVE_HEADER = 20
_ADVICE = "Name them under data, as `columns: [SOURCE, TARGET]`, by heading or by number from 1."


class Row(NamedTuple):
    line: int
    cells: list[str]


def pick_columns(
    path: Path,
    rows: list[Row],
    languages: Sequence[str],
    columns: Sequence[str] | None,
    has_header: bool,
) -> tuple[list[str], list[str]]:
    if len(rows) <= has_header:
        return [], []
    width = Counter(len(row.cells) for row in rows if len(row.cells) > 1).most_common(1)
    if not width:
        raise InputError(f"{path} has one column. A table needs a source and a target.")
    header, chosen = _find_header(rows, 1 if has_header else _ROWS_ABOVE_HEADER, languages, columns)
    if header is None and (has_header or _is_header(rows, _after_title(rows))):
        header = 0 if has_header else _after_title(rows)
    body = rows[_after_title(rows) if header is None else header + 1 :]
    headings = [] if header is None else rows[header].cells
    if columns and all(column.isdecimal() and int(column) for column in columns):
        chosen = [int(column) - 1 for column in columns]
    if chosen is None:
        if columns or any(is_language_name(_heading(cell)) for cell in headings):
            raise InputError(
                f"{path} has no columns for {' and '.join(columns or languages)}. Its first row "
                f"is {(headings or body[0].cells)!s:.200}. {_ADVICE}"
            )
        chosen = _guess(path, body, width[0][0], languages)
    if chosen[0] == chosen[1]:
        raise InputError(f"{path}: source and target are the same column. {_ADVICE}")
    _check_widths(path, body, len(headings) or width[0][0], max(chosen) + 1)
    source, target = ([row.cells[column] for row in body] for column in chosen)
    return source, target


def _heading(cell: str) -> str:
    if regional := re.fullmatch(r"(\w{2,3})[-_](?:[A-Z]{2}|Han[st]|Latn|Cyrl)", cell):
        cell = regional[1]
    return _FILLERS.sub("", re.sub(r"[_\W]+|(?<=\D)(?=\d)", " ", cell.lower())).strip()


def _is_header(rows: list[Row], number: int) -> bool:
    known = _OTHER_HEADINGS.union(*_ROLE_NAMES)
    return (
        sum(
            (_heading(cell) in known or is_language_name(_heading(cell)))
            and _varies(rows, column, number)
            for column, cell in enumerate(rows[number].cells)
            if re.search(r"[^\W\d]", cell)
        )
        >= 2
    )


def _after_title(rows: list[Row]) -> int:
    """A title is a row above the table with one cell, or one followed by an empty row."""
    for number, (row, after) in enumerate(pairwise(rows[:_ROWS_ABOVE_HEADER])):
        stands_apart = number == 0 and after.line > row.line + 1 and not _gaps_are_common(rows)
        if sum(map(bool, row.cells[1:])) and not stands_apart:
            return number
    return 0


def _gaps_are_common(rows: list[Row]) -> bool:
    return any(after.line > row.line + 1 for row, after in pairwise(rows[1:_ROWS_ABOVE_HEADER]))


def _find_header(
    rows: list[Row], tried: int, languages: Sequence[str], columns: Sequence[str] | None
) -> tuple[int | None, list[int] | None]:
    """The header among the first `tried` rows, and the columns that it names."""
    wanted = [[{_heading(name) for name in names_of(code)} for code in languages], [*_ROLE_NAMES]]
    is_named = columns and not all(name.isdecimal() for name in columns)
    for number, row in enumerate(rows[:tried]):
        lowered = [cell.lower() for cell in row.cells]
        if columns and is_named:
            if all(name.lower() in lowered for name in columns):
                return number, [lowered.index(name.lower()) for name in columns]
            continue
        headings = [_heading(cell) for cell in row.cells]
        for sides in wanted:
            matches = [
                [
                    n
                    for n, name in enumerate(headings)
                    if name and name in side and _varies(rows, n, number)
                ]
                for side in sides
            ]
            if all(len(side) == 1 for side in matches):
                return number, [side[0] for side in matches]
    return None, None


def _varies(rows: list[Row], column: int, header: int) -> bool:
    """A column of labels, such as a language's code on every row, holds no sentences."""
    below = [
        row.cells[column] for row in rows[header + 1 : header + 200] if column < len(row.cells)
    ]
    return not _is_labels(below) and below[:1] != [rows[header].cells[column]]


def _is_labels(cells: list[str]) -> bool:
    return any(cells) and len(set(cells)) <= len(cells) / 5 and " " not in "".join(cells)


def _guess(path: Path, body: list[Row], width: int, languages: Sequence[str]) -> list[int]:
    sample = [row.cells for row in body[:: max(1, len(body) // 1000)] if len(row.cells) >= width]
    texts = {column: [cells[column] for cells in sample] for column in range(width)}
    if width > 2:
        texts = {column: cells for column, cells in texts.items() if _holds_sentences(cells)}
    if len(texts) == 2:
        chosen = list(texts)
        if looks_swapped(languages, *texts.values()):
            chosen.reverse()
    else:
        fits = {
            order: min(likeness(code, texts[n]) for code, n in zip(languages, order, strict=True))
            for order in permutations(texts, 2)
        }
        ranked = sorted(fits, key=fits.__getitem__, reverse=True)
        if not ranked or fits[ranked[0]] < 0.15 + fits[ranked[1]]:
            raise InputError(
                f"{path}: cannot tell which of its {width} columns are {languages[0]} and "
                f"{languages[1]}. {_ADVICE}"
            )
        chosen = list(ranked[0])
    log.info(
        "%s names no languages: read column %d as %s and column %d as %s. See `columns`.",
        *(path, chosen[0] + 1, languages[0], chosen[1] + 1, languages[1]),
    )
    return chosen


def _holds_sentences(cells: list[str]) -> bool:
    """Not numbers, ids, labels or credits."""
    is_code = re.compile(r"[\W\d_]*|[!-~]*\d[!-~]*").fullmatch
    if 2 * sum(bool(is_code(cell)) for cell in cells) > len(cells):
        return False
    filled = [cell for cell in cells if cell]
    return not _is_labels(cells) and (len(filled) < 3 or len({cell[:16] for cell in filled}) > 1)


def _check_widths(path: Path, body: list[Row], width: int, needed: int) -> None:
    for row in body:
        if len(row.cells) < needed or any(row.cells[width:]):
            raise InputError(
                f"{path}:{row.line}: the row has {len(row.cells)} cells where "
                f"{max(width, needed)} are expected. Mend the row: a sentence that holds the "
                "delimiter needs quotes, and an empty one still needs its delimiter."
            )
