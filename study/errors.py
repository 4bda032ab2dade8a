"""Failures that are shown as a message, not as a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec


class StudyError(Exception):
    """Something went wrong, and the message says what to do about it."""


class InputError(StudyError):
    """A file, an option or a value cannot be used as it was given."""


def require_extra(extra: str, *packages: str) -> None:
    for package in (package for package in packages if not find_spec(package)):
        raise InputError(f"this needs {package}. Install it with: pip install 'nmt-study[{extra}]'")


def suggest(word: object, choices: Iterable[str]) -> str:
    """The end of an error message: the choice that was probably meant, or all of them."""
    options = list(choices)
    if close := get_close_matches(str(word)[:100].lower(), options, n=1, cutoff=0.7):
        return f"Did you mean '{close[0]}'?"
    return f"Choose from: {', '.join(options)}."
