"""The public functions. They import what they need when they are called.

Each returns what its command prints with `--json`. Where that would not succeed, it raises
`StudyError` or `KeyboardInterrupt`. A study's `name` may also be its file. `store` is by default
$STUDY_STORE, or else "runs".
"""

import os
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from study.commands import DEFAULT_REPORTS, Outcome, store_or_default
from study.console import showing_progress
from study.errors import InputError, StudyError, suggest

if TYPE_CHECKING:
    import pyarrow

_Path = str | os.PathLike[str]


def _call(command: str, *arguments: Any) -> Any:
    with showing_progress():
        outcome = getattr(import_module(f"study.commands.{command}"), command)(*arguments)
        if not isinstance(outcome, Outcome):
            return [*outcome]
    if outcome.interrupted:
        raise KeyboardInterrupt
    if outcome.problem:
        raise StudyError(outcome.problem)
    return outcome.data


def _study(file: _Path | Mapping[str, Any]) -> Path | Mapping[str, Any]:
    return file if isinstance(file, Mapping) else Path(file)


def _texts(given: str | Sequence[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def plan(
    file: _Path | Mapping[str, Any],
    *,
    store: _Path | None = None,
    overrides: Sequence[str] = (),
    no_estimate: bool = False,
) -> dict[str, Any]:
    """Check a study and its data, and give its trials and their cost. See `run` for `file`."""
    return _call("plan", _study(file), _texts(overrides), store_or_default(store), no_estimate)


def run(
    file: _Path | Mapping[str, Any],
    *,
    store: _Path | None = None,
    reports: _Path = DEFAULT_REPORTS,
    address: str | None = None,
    overrides: Sequence[str] = (),
) -> dict[str, Any]:
    """Run or resume a study, and write its report, even if it then raises.

    `file` is a study file, or a mapping of the same keys. A mapping's paths are relative to the
    working folder, and its name is "study" unless it has one. `overrides` are as for `--set`.
    """
    return _call(
        "run", _study(file), _texts(overrides), store_or_default(store), Path(reports), address
    )


def compare(
    name: _Path,
    a: str,
    b: str,
    *,
    metric: str | None = None,
    on: str | Sequence[str] | None = None,
    store: _Path | None = None,
) -> dict[str, Any]:
    """Give a verdict on `a` against `b`, on the pooled sets `on`.

    Each is a config's id, an arm's name, a baseline, or settings such as "window=5".
    """
    sets = None if on is None else ",".join(_texts(on))
    return _call("compare", os.fspath(name), a, b, metric, sets, store_or_default(store))


def pick(
    name: _Path,
    *,
    require: str | Sequence[str] = (),
    margin: float | None = None,
    confirm: int | None = None,
    runtime: Literal["onnx", "ctranslate2"] | None = None,
    clear: bool = False,
    trust_code: bool = False,
    address: str | None = None,
    store: _Path | None = None,
    reports: _Path = DEFAULT_REPORTS,
) -> dict[str, Any]:
    """Choose the config for production, within limits such as "latency_ms<=20".

    `confirm` decides on that many fresh seeds, and `runtime` times the finalists here. The last
    pick's `require`, `margin` and `runtime` hold until they are given anew, or `clear` drops them.
    """
    choice = _texts(require), margin, confirm, runtime, clear
    return _call(
        "pick",
        os.fspath(name),
        *choice,
        trust_code,
        store_or_default(store),
        Path(reports),
        address,
    )


def report(
    names: _Path | Sequence[_Path],
    *more: _Path,
    store: _Path | None = None,
    reports: _Path = DEFAULT_REPORTS,
) -> dict[str, Any]:
    """Build a study's report again from the store. Several names give one joint report."""
    given = [names] if isinstance(names, str | os.PathLike) else names
    if not (every := [os.fspath(each) for each in (*given, *more)]):
        raise InputError("a report needs the name of a study.")
    return _call("report", every, store_or_default(store), Path(reports))


def export(
    name: _Path,
    folder: _Path,
    *,
    config: str | None = None,
    format: Literal["pytorch", "onnx", "ctranslate2"] = "pytorch",
    int8: bool = False,
    trust_code: bool = False,
    store: _Path | None = None,
) -> dict[str, Any]:
    """Write the picked model, or `config`, as a folder that stands alone."""
    return _call(
        "export",
        os.fspath(name),
        Path(folder),
        config,
        format,
        int8,
        trust_code,
        store_or_default(store),
    )


def align(
    folder: _Path,
    source: _Path,
    target: _Path,
    *,
    reverse: _Path | None = None,
    symmetrize: str | None = None,
    read_out: Literal["aer", "aer_shifted", "aer_posterior"] = "aer_posterior",
    device: str = "cpu",
    trust_code: bool = False,
) -> list[str]:
    """An exported model's word links, as 0-based "i-j", for each pair of lines of two files."""
    paths = Path(folder), Path(source), Path(target), Path(reverse) if reverse else None
    return _call("align", *paths, symmetrize, read_out, device, trust_code)


def load_table(
    name: _Path, table: str = "trials", *, store: _Path | None = None
) -> "pyarrow.Table":
    """One of a study's tables, fresh from the store."""
    import pyarrow

    from study.analysis.loading import load_findings
    from study.analysis.tables.columns import SCHEMAS
    from study.analysis.tables.rows import table_parts
    from study.commands.naming import study_name
    from study.store.store import Store

    if table not in SCHEMAS:
        raise InputError(f"unknown table '{table}'. {suggest(table, SCHEMAS)}")
    opened = Store(store_or_default(store))
    findings = load_findings(opened, study_name(opened, os.fspath(name)))
    return pyarrow.concat_tables(table_parts(table, findings))
