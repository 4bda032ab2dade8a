"""What each command does. Each imports only what it needs."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Outcome:
    data: dict[str, Any]  # for --json
    text: str
    problem: str | None = None  # with one, the command still has a result but does not succeed
    interrupted: bool = False
