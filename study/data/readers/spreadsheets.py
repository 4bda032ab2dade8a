"""Rows of cells from an Excel workbook."""

import logging
import warnings
from pathlib import Path

from study.data.readers.columns import Row, Wanted, named_rows
from study.data.readers.delimited import row_of
from study.errors import InputError

log = logging.getLogger(__name__)


def sheets_of(path: Path, wanted: Wanted) -> dict[str, list[Row]]:
    """The only sheet, or each one whose header names the columns."""
    sheets = {name: rows for name, rows in _read(path).items() if rows}
    if len(sheets) < 2:
        return sheets
    named = {name: rows for name, rows in sheets.items() if named_rows(rows, wanted)}
    if not named:
        raise InputError(
            f"{path} has the sheets {', '.join(sheets)}, and none has a header that names the "
            "columns. Add one to each sheet of sentences, or keep one sheet."
        )
    for name in (name for name in sheets if name not in named):
        log.warning("%s: left out the sheet %r, since it has no such header.", path, name)
    return named


def _read(path: Path) -> dict[str, list[Row]]:
    from openpyxl import load_workbook
    from openpyxl.utils.escape import unescape

    try:
        with warnings.catch_warnings(action="ignore"):  # of styles and extensions that it skips
            workbook = load_workbook(path, data_only=True)
    except Exception as error:  # it passes on whatever its parsers raise
        raise InputError(f"{path} cannot be read as .xlsx: {error}. Save it again.") from None
    sheets: dict[str, list[Row]] = {sheet.title: [] for sheet in workbook.worksheets}
    for sheet in workbook.worksheets:
        for number, cells in enumerate(sheet.iter_rows(), start=1):
            values = (None if cell.data_type == "e" else cell.value for cell in cells)
            row = row_of(number, ["" if v is None else unescape(str(v)) for v in values])
            sheets[sheet.title] += [row] if any(row.cells) else []
    return sheets
