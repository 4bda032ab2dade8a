"""Rows of cells from a corpus in one file: TSV, CSV, `|||` lines, JSON Lines or Parquet."""

import csv
import json
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from study.data.columns import Row, pick_columns
from study.errors import InputError
from study.textfiles import COMPRESSED, LONGEST_LINE, read_lines, tidy

_QUOTED = re.compile(r'"(?:[^"]|"")*"')
_SAMPLE = 200


def read_table(
    path: Path, languages: Sequence[str], columns: Sequence[str] | None, encoding: str | None
) -> tuple[list[str], list[str]]:
    name = path.name.lower()
    kind = Path(Path(name).stem if name.endswith(COMPRESSED) else name).suffix
    if kind in (".parquet", ".pq"):
        return pick_columns(path, _parquet_rows(path), languages, columns, has_header=True)
    lines = list(read_lines(path, encoding))
    first = next((line.strip() for line in lines if line.strip()), "")
    if kind in (".jsonl", ".ndjson", ".json") or re.fullmatch(r'\{\s*".*\}', first):
        return pick_columns(path, _json_rows(path, lines), languages, columns, has_header=True)
    rows = [row for row in _delimited_rows(path, lines, kind) if any(row.cells)]
    return pick_columns(path, rows, languages, columns, has_header=False)


def _delimited_rows(path: Path, lines: list[str], kind: str) -> list[Row]:
    if lines and re.fullmatch("sep=.", lines[0].strip("\r ")):  # Excel's hint
        lines[0] = ""
    sample = [line for line in lines[: 5 * _SAMPLE] if line.strip()][:_SAMPLE]
    for delimiter in ("|||", "\t"):
        is_common = 2 * sum(delimiter in line for line in sample) >= len(sample)
        if is_common or (kind, delimiter) == (".tsv", "\t"):
            return _plain_rows(path, lines, delimiter)
    regularity = {delimiter: _regularity(sample, delimiter) for delimiter in "|;,"}
    best = max(regularity, key=regularity.__getitem__)
    # Ordinary sentences have commas too, so only a .csv file gets the benefit of the doubt.
    is_prose = not any(re.search(rf"\{best}\S", line) for line in sample) and best != "|"
    if not regularity[best] or (kind != ".csv" and (regularity[best] < 0.9 or is_prose)):
        raise InputError(
            f"{path} is not a table: it has no columns of tabs, commas, semicolons or '|||'. "
            "For a file in each language, give their prefix, or {source: FILE, target: FILE}."
        )
    return _csv_rows(path, lines, best)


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


def _plain_rows(path: Path, lines: list[str], delimiter: str) -> list[Row]:
    if delimiter == "\t" and _is_quoted(lines):
        return _csv_rows(path, lines, delimiter)
    return [Row(n, [*map(tidy, line.split(delimiter))]) for n, line in enumerate(lines, start=1)]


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
            rows.append(Row(number, [*map(tidy, cells)]))
            number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}:{number}: a quote is not closed where its cell ends ({error}). Put such a "
            "cell in quotes and double the quotes inside it, or save the table as TSV."
        ) from None
    return rows


def _json_rows(path: Path, lines: list[str]) -> list[Row]:
    records = []
    for number, line in enumerate(lines, start=1):
        if text := line.replace("\r", " ").strip("\ufeff \t"):
            try:
                record = json.loads(text, strict=False)
            except (ValueError, RecursionError):
                record = None
            if not isinstance(record, dict):
                raise InputError(
                    f"{path}:{number}: this is not a JSON object. Put one on each line, "
                    'such as {"de": "Hallo", "en": "Hello"}.'
                )
            records.append((number, record))
    return _named_rows(path, records)


def _parquet_rows(path: Path) -> list[Row]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with path.open("rb") as file:
            records = pq.read_table(file).to_pylist()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} cannot be read as Parquet: {error}. Check the file.") from None
    return _named_rows(path, list(enumerate(records, start=1)))


def _named_rows(path: Path, records: list[tuple[int, dict[str, Any]]]) -> list[Row]:
    for _, record in records:
        if isinstance(record.get("translation"), dict):  # Hugging Face's layout
            record.update(record.pop("translation"))
    names = list({name: None for _, record in records for name in record})
    rows = [Row(0, names)]
    for number, record in records:
        cells = [_as_text(record.get(name)) for name in names]
        if any(len(cell) > LONGEST_LINE or re.search("[\0\ud800-\udfff]", cell) for cell in cells):
            raise InputError(
                f"{path}:{number}: a value has a broken character, or is over the limit of "
                f"{LONGEST_LINE:,} characters. Mend or remove this row."
            )
        rows.append(Row(number, cells))
    return rows


def _as_text(value: Any) -> str:
    if isinstance(value, list):  # a sentence that is already cut into tokens
        value = " ".join(map(str, value))
    return "" if value is None else tidy(str(value))
