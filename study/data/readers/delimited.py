"""Rows of cells from text with delimiters: TSV, CSV and `|||` lines."""

import csv
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

from study.data.readers.columns import Row
from study.errors import InputError
from study.lines import LONGEST_LINE

_QUOTED = re.compile(r'"(?:[^"]|"")*"')
SAMPLE = 200


def delimiter_of(lines: list[str]) -> str | None:
    """Where text plainly is a table. Ordinary sentences have commas too."""
    sample = _sample(lines)
    for delimiter in ("|||", "\t"):
        if sample and 2 * sum(delimiter in line for line in sample) >= len(sample):
            return delimiter
    regularity, best = _most_regular(sample)
    is_prose = not any(re.search(rf"\{best}\S", line) for line in sample) and best != "|"
    return None if regularity < 0.9 or is_prose else best


def delimited_rows(path: Path, lines: list[str], suffix: str) -> list[Row]:
    if lines and re.fullmatch("sep=.", lines[0].strip("\r ")):  # Excel's hint
        lines[0] = ""
    delimiter, (regularity, best) = delimiter_of(lines), _most_regular(_sample(lines))
    if suffix == ".tsv" and delimiter != "|||":
        if any("\t" in line for line in _sample(lines)):
            delimiter = "\t"
        elif not delimiter:
            raise InputError(
                f"{path} has no tabs, so it has one column. If commas or semicolons separate its "
                "columns, name it .csv."
            )
    if not (delimiter := delimiter or (best if suffix == ".csv" and regularity else None)):
        raise InputError(
            f"{path} is not a table: it has no columns of tabs, commas, semicolons or '|||'. "
            "For a file in each language, give their prefix, or {source: FILE, target: FILE}."
        )
    if delimiter == "|||" or (delimiter == "\t" and not _is_quoted(lines)):
        return [row_of(n, line.split(delimiter)) for n, line in enumerate(lines, start=1)]
    return _csv_rows(path, lines, delimiter)


def row_of(line: int, cells: list[str]) -> Row:
    return Row(line, [cell.replace("\ufeff", "").strip() for cell in cells])


def _sample(lines: list[str]) -> list[str]:
    return [line for line in lines[: 5 * SAMPLE] if line.strip()][:SAMPLE]


def _most_regular(sample: list[str]) -> tuple[float, str]:
    return max(((_regularity(sample, each), each) for each in "|;,"), key=lambda pair: pair[0])


def _regularity(sample: list[str], delimiter: str) -> float:
    """The share of rows that have the commonest number of cells, if that is more than one."""
    reader = _csv_reader(sample, delimiter)
    widths: Counter[int] = Counter()
    with suppress(csv.Error):
        widths.update(map(len, reader))
    rows = widths.total() + len(sample) - reader.line_num
    return max((n for width, n in widths.items() if width > 1), default=0) / max(1, rows)


def _csv_reader(lines: list[str], delimiter: str) -> Any:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    padded = (line.replace("\r", " ").rstrip(" ") + "\n" for line in lines)
    return csv.reader(padded, delimiter=delimiter, strict=True, skipinitialspace=True)


def _is_quoted(lines: list[str]) -> bool:
    """Whether a spreadsheet quoted these cells. If any quote is out of place, all are text."""
    text = "\n".join(lines)
    if '"' not in text:
        return False
    whole_cells = re.compile(rf"(?<![^\t\n]){_QUOTED.pattern}(?![^\t\n])")
    rest, quoted = whole_cells.sub("", text), whole_cells.findall(text)
    if '"' in rest or any("\t" in cell and "\n" in cell for cell in quoted):
        return False
    # "Stop!" alone may be a quotation. Doubled quotes, or quotes on nearly all cells, are not.
    return any('""' in cell[1:-1] for cell in quoted) or len(quoted) >= 1.5 * text.count("\n") + 1


def _csv_rows(path: Path, lines: list[str], delimiter: str) -> list[Row]:
    reader = _csv_reader(lines, delimiter)
    rows: list[Row] = []
    number = 1
    try:
        for cells in reader:
            rows.append(row_of(number, cells))
            number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}:{number}: a quote is not closed where its cell ends ({error}). Put such a "
            "cell in quotes and double the quotes inside it, or save the table as TSV."
        ) from None
    return rows
