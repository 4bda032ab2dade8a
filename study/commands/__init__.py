"""What each command does. Each imports only what it needs."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from study.errors import InputError, suggest

DEFAULT_STORE, STORE_VARIABLE = "runs", "STUDY_STORE"
DEFAULT_REPORTS = "reports"
RUNTIME_NAMES = ("onnx", "ctranslate2")
FORMATS = ("pytorch", *RUNTIME_NAMES)


@dataclass(frozen=True)
class Outcome:
    data: dict[str, Any]  # for --json
    text: str
    problem: str | None = None  # with one, the command still has a result but does not succeed
    interrupted: bool = False


def store_or_default(store: str | os.PathLike[str] | None) -> str:
    return os.fspath(store or os.getenv(STORE_VARIABLE) or DEFAULT_STORE)


def check_choice(what: str, value: str | None, choices: Sequence[str | None]) -> None:
    if value not in choices:
        raise InputError(f"unknown {what} '{value}'. {suggest(value, [*filter(None, choices)])}")
