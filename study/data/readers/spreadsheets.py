"""Rows of cells from an Excel workbook, as a person sees them."""

import logging
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from study.data.readers.columns import Row, Table, Wanted, named_rows
from study.data.readers.delimited import row_of
from study.errors import InputError
from study.wording import counted, some_of

log = logging.getLogger(__name__)


class Sheet:
    def __init__(self, name: str, sheet: Any, formulas: set[str]) -> None:
        from openpyxl.utils.escape import unescape

        self.name, self._sheet, self._formulas = name, sheet, formulas
        self.rows: list[Row] = []
        self._hidden = 0
        # Merged downwards, a cell holds for each row. Sideways, it is a title or a note.
        tops = {
            (row, merged.min_col): sheet.cell(merged.min_row, merged.min_col)
            for merged in sheet.merged_cells.ranges
            for row in range(merged.min_row, min(merged.max_row, sheet.max_row) + 1)
        }
        for number, own in enumerate(sheet.iter_rows(), start=1):
            cells = (tops.get((number, cell.column), cell) for cell in own)
            texts = ("" if c.data_type == "e" or c.value is None else str(c.value) for c in cells)
            # An emoji is escaped as its two halves in UTF-16.
            units = (unescape(text).encode("utf-16", "surrogatepass") for text in texts)
            row = row_of(number, [each.decode("utf-16", "replace") for each in units])
            if any(row.cells) and sheet.row_dimensions[number].hidden:
                self._hidden += 1
            elif any(row.cells) and any(cell.value is not None for cell in own):
                self.rows.append(row)

    def check(self, table: Table) -> None:
        """Say which of the chosen cells may not be read as they are shown."""
        if self._hidden:
            log.warning("%s: left out %s.", self.name, counted(self._hidden, "hidden row"))
        cells = [self._sheet.cell(row.line, n + 1) for row in table.body for n in table.chosen]
        empty = (c.coordinate for c in cells if c.value is None and c.data_type == "n")
        if unsaved := [place for place in empty if place in self._formulas]:
            raise InputError(
                f"{self.name} has formulas without a saved value: {some_of(unsaved)}. Open the "
                "file in a spreadsheet program, and save it."
            )
        if others := [cell.coordinate for cell in cells if not _reads_as_shown(cell)]:
            log.warning(
                "%s has %s with a date, a formatted number or an error in place of text: %s. They "
                "are not read as they are shown. Type them as text, or save the sheet as CSV.",
                *(self.name, counted(len(others), "cell"), some_of(others)),
            )


def _reads_as_shown(cell: Any) -> bool:
    is_plain_number = type(cell.value) is int and cell.number_format in ("General", "0", "@")
    return cell.data_type != "e" and (is_plain_number or isinstance(cell.value, str | None))


def sheets_of(path: Path, wanted: Wanted) -> list[Sheet]:
    """The only visible sheet, or each one whose header names the columns."""
    sheets = {title: sheet for title, sheet in _visible_sheets(path) if sheet.rows}
    if len(sheets) < 2:
        return [*sheets.values()]
    named = {title: sheet for title, sheet in sheets.items() if named_rows(sheet.rows, wanted)}
    if not named:
        raise InputError(
            f"{path} has the sheets {', '.join(sheets)}, and none has a header that names the "
            "columns. Add one to each sheet of sentences, or keep one sheet."
        )
    for title in (title for title in sheets if title not in named):
        log.warning("%s: left out the sheet %r, since it has no such header.", path, title)
    return [*named.values()]


def _visible_sheets(path: Path) -> Iterator[tuple[str, Sheet]]:
    from openpyxl import load_workbook

    try:
        with warnings.catch_warnings(action="ignore"):  # of styles and extensions that it skips
            values, written = (load_workbook(path, data_only=only) for only in (True, False))
    except Exception as error:  # it passes on whatever its parsers raise
        raise InputError(f"{path} cannot be read as .xlsx: {error}. Save it again.") from None
    for sheet in values.worksheets:
        if sheet.sheet_state != "visible":
            log.warning("%s: left out the hidden sheet %r.", path, sheet.title)
            continue
        cells = (cell for row in written[sheet.title].iter_rows() for cell in row)
        formulas = {cell.coordinate for cell in cells if cell.data_type == "f"}
        yield sheet.title, Sheet(f"{path}, sheet {sheet.title}", sheet, formulas)
