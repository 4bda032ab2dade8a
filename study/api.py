"""The public functions. They import what they need when they are called."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from study.errors import InputError, StudyError, suggest

if TYPE_CHECKING:
    import pyarrow


def run(
    file: str | os.PathLike[str],
    *,
    store: str | os.PathLike[str] = "runs",
    reports: str | os.PathLike[str] = "reports",
    address: str | None = None,
    overrides: Sequence[str] = (),
) -> dict[str, Any]:
    """Run or resume a study, and return what `study run --json` prints.

    `overrides` are written as for `--set`. Where the command would not succeed, this raises
    `StudyError` or `KeyboardInterrupt`, after writing the report.
    """
    from study.commands.run import run as run_command

    outcome = run_command(Path(file), overrides, os.fspath(store), Path(reports), address)
    if outcome.interrupted:
        raise KeyboardInterrupt
    if outcome.problem:
        raise StudyError(outcome.problem)
    return outcome.data


def load_table(
    name: str, table: str = "trials", *, store: str | os.PathLike[str] = "runs"
) -> "pyarrow.Table":
    """One of a study's tables, fresh from the store."""
    import pyarrow

    from study.analysis.columns import SCHEMAS
    from study.analysis.findings import Findings
    from study.analysis.tables import table_parts
    from study.store.store import Store

    if table not in SCHEMAS:
        raise InputError(f"unknown table '{table}'. {suggest(table, SCHEMAS)}")
    return pyarrow.concat_tables(table_parts(table, Findings.load(Store(store), name)))
