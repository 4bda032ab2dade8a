"""Studies of attention in neural machine translation. Only the names in `__all__` are public."""

from typing import TYPE_CHECKING

from study.api import align, compare, export, load_table, pick, plan, report, run
from study.errors import InputError, StudyError

if TYPE_CHECKING:
    from study.production.translator import Translator

__all__ = [
    "InputError",
    "StudyError",
    "Translator",
    "align",
    "compare",
    "export",
    "load_table",
    "pick",
    "plan",
    "report",
    "run",
]


def __getattr__(name: str) -> object:
    if name == "Translator":  # it needs torch, which takes seconds to import
        from study.production.translator import Translator

        return Translator
    raise AttributeError(f"module 'study' has no attribute '{name}'")
