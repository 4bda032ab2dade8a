"""A table that is redrawn in place, on a terminal or in a notebook."""

import sys

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from study.render.document import Table
from study.render.formats.terminal import rich_table, show_table


def live_view() -> "_InNotebook | _OnTerminal | None":
    console = Console(stderr=True)
    if console.is_jupyter:
        return _InNotebook()
    return _OnTerminal(console) if sys.stderr.isatty() else None


class _OnTerminal:
    def __init__(self, console: Console) -> None:
        self._live = Live(
            console=console, auto_refresh=False, transient=True, redirect_stdout=False
        )
        self._live.start()

    def show(self, table: Table, caption: str) -> None:
        shown = rich_table(table, self._live.console.width)
        self._live.update(Group(shown, Text(caption)), refresh=True)

    def close(self) -> None:
        self._live.stop()


class _InNotebook:
    """rich's own would need ipywidgets."""

    def __init__(self) -> None:
        from IPython.display import display

        self._output = display({"text/plain": "Starting."}, raw=True, display_id=True)

    def show(self, table: Table, caption: str) -> None:
        self._output.update({"text/plain": f"{show_table(table)}\n{caption}"}, raw=True)

    def close(self) -> None:
        self._output.update({"text/plain": ""}, raw=True)
