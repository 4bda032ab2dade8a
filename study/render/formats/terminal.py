"""Tables on a terminal."""

import sys

import rich.table
from rich.box import SIMPLE_HEAD
from rich.console import Console
from rich.text import Text

from study.render.document import Table

_MOST_ROWS = 30


def show_table(table: Table, most_rows: int = _MOST_ROWS) -> str:
    console = Console(width=None if sys.stdout.isatty() else 200, force_jupyter=False)
    with console.capture() as captured:
        console.print(rich_table(table, console.width, most_rows))
    more = len(table.rows) - most_rows
    return captured.get().rstrip() + (f"\nand {more:,} more" if more > 0 else "")


def rich_table(table: Table, width: int, most_rows: int = _MOST_ROWS) -> rich.table.Table:
    shown = rich.table.Table(box=SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 1, 0, 0))
    # A narrow terminal loses the last columns, and not digits from all of them.
    kept = len(table.columns) if width >= 110 else 6
    for column, name in enumerate(table.columns[:kept]):
        is_numeric = table.is_numeric(column)
        justify = "right" if is_numeric else "left"
        shown.add_column(Text(name), justify=justify, no_wrap=is_numeric, overflow="fold")  # type: ignore[arg-type]
    for row in table.rows[:most_rows]:
        shown.add_row(*(Text(cell.text) for cell in row[:kept]))
    return shown
