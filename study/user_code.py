"""The user's own Python files: naming what is in them, running them, and placing their errors."""

import hashlib
import re
import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path, PurePath
from types import ModuleType
from typing import Any, NamedTuple

from study.errors import InputError, suggest

Sources = dict[str, str]  # by the file's name
_MODULE_PREFIX = "study_user_code_"


class Reference(NamedTuple):
    """A class or a function, written as FILE.py:NAME."""

    path: str
    name: str

    @classmethod
    def parse(cls, value: object) -> "Reference | None":
        match = isinstance(value, str) and re.fullmatch(r"(.+\.py):(\w+)", value.strip())
        return cls(match[1], match[2]) if match else None

    @property
    def file(self) -> str:
        """Without its folder, so that ids do not depend on where it lies."""
        return PurePath(self.path).name

    def __str__(self) -> str:
        return f"{self.file}:{self.name}"


def files_named_in(values: Iterable[object]) -> list[str]:
    return [each.file for each in filter(None, map(Reference.parse, values))]


def sources_for(values: Iterable[object], known: Sources) -> Sources:
    return {file: known[file] for file in files_named_in(values)}


def read_source(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(
            f"cannot read {path}: {error.strerror}. Give its path from the study file's folder."
        ) from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8. Save it as that.") from None


def require_trust(sources: Sources, origin: str, is_trusted: bool) -> None:
    """For code that the user has not named in a study file of their own."""
    if sources and not is_trusted:
        raise InputError(
            f"this would run {' and '.join(sources)}, from {origin}. Such code can do anything "
            "that you can. If you trust it, add --trust-code, or trust_code=True in Python."
        )


def load(value: str, sources: Sources) -> Any:
    """This runs the file, once in a process."""
    reference = Reference.parse(value)
    assert reference is not None
    module = _run(reference.file, sources[reference.file])
    if not hasattr(module, reference.name):
        own = [n for n, thing in vars(module).items() if callable(thing) and is_users(thing)]
        advice = suggest(reference.name, own) if own else "Define it there."
        raise InputError(f"{reference.file} has no '{reference.name}'. {advice}")
    return getattr(module, reference.name)


@cache
def _run(file: str, source: str) -> ModuleType:
    module = ModuleType(_MODULE_PREFIX + hashlib.sha256(f"{file}\n{source}".encode()).hexdigest())
    sys.modules[module.__name__] = module  # dataclasses look their module up
    try:
        code = compile(source, file, "exec")
    except SyntaxError as error:
        raise InputError(f"{file}, line {error.lineno}: SyntaxError: {error.msg}") from None
    with placing_errors():
        exec(code, vars(module))
    return module


def is_users(thing: object) -> bool:
    return str(getattr(thing, "__module__", "")).startswith(_MODULE_PREFIX)


def place_of(function: Any) -> str:
    code = function.__code__
    return f"{code.co_filename}, line {code.co_firstlineno}"


def describe(error: BaseException) -> str | None:
    """With the last line of the user's that it passed through, if there is one."""
    places = [
        f"{frame.f_code.co_filename}, line {line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").startswith(_MODULE_PREFIX)
    ]
    return f"{places[-1]}: {type(error).__name__}: {error!s:.1000}" if places else None


@contextmanager
def placing_errors(otherwise: str = "") -> Iterator[None]:
    """`otherwise` leads the message of an error that arose outside the user's lines."""
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        outside = f"{otherwise}: {type(error).__name__}: {error!s:.1000}"
        raise InputError(describe(error) or outside) from None
