"""Long work on data, which says how far it is and can be stopped between two of its parts."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from study.errors import StudyError

log = logging.getLogger(__name__)
FIRST_SECONDS, _LATER_SECONDS = 2.0, 5.0  # before each line
_should_stop: ContextVar[Callable[[], bool]] = ContextVar("should_stop", default=bool)


class Interrupted(StudyError):
    pass


@contextmanager
def stopping_when(should_stop: Callable[[], bool]) -> Iterator[None]:
    """For a caller that catches Ctrl-C, which would otherwise end the work by itself."""
    token = _should_stop.set(should_stop)
    try:
        yield
    finally:
        _should_stop.reset(token)


class Meter:
    """Short work says nothing, and nor does work without a title."""

    def __init__(self, title: str, unit: str = "", total: int | None = None) -> None:
        self._title, self._unit, self._total, self._done = title, unit, total, 0
        self._next_line = time.monotonic() + FIRST_SECONDS

    def add(self, count: int = 0) -> None:
        if _should_stop.get()():
            raise Interrupted("Stopped. Run the same command to resume.")
        self._done += count
        if self._title and time.monotonic() >= self._next_line:
            self._next_line = time.monotonic() + _LATER_SECONDS
            of_total = f" of {self._total:,}" if self._total else ""
            amount = f": {self._done:,}{of_total} {self._unit}" if self._unit else ""
            log.info("%s%s.", self._title, amount)
