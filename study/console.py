"""How a command speaks: results on standard output, all else on standard error, and a status."""

import json
import logging
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, NoReturn

from study.commands import Outcome
from study.errors import InputError, StudyError

BAD_INPUT, FAILURE, INTERRUPTED = 2, 1, 130


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, since a live table puts its own stream there.
        lead = "Warning: " if record.levelno >= logging.WARNING else ""
        print(lead + record.getMessage(), file=sys.stderr, flush=True)


@contextmanager
def showing_progress() -> Iterator[None]:
    """For calls from Python, unless the program has set up logging of its own."""
    logger, notices = logging.getLogger("study"), _Notices()
    if logger.hasHandlers() or logger.level:
        yield
        return
    logger.addHandler(notices)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(notices)
        logger.setLevel(logging.NOTSET)


def _leave(status: int, message: str) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(status)


def speaking(command: Callable[..., Outcome | Iterator[str] | None]) -> Callable[..., None]:
    @wraps(command)
    def speak(as_json: bool = False, **options: Any) -> None:
        logger = logging.getLogger("study")
        logger.handlers, logger.propagate = [_Notices()], False
        logger.setLevel(logging.INFO)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            outcome = command(**options)
            if isinstance(outcome, Iterator):
                sys.stdout.writelines(f"{line}\n" for line in outcome)
                sys.stdout.flush()
                return
            if outcome and outcome.data:
                text = json.dumps(outcome.data) if as_json else outcome.text
                encoding = sys.stdout.encoding or "utf-8"
                print(text.encode(encoding, "replace").decode(encoding), flush=True)
        except KeyboardInterrupt:
            _leave(INTERRUPTED, "Stopped.")
        except BrokenPipeError:  # the reader, such as `head`, has seen enough
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(FAILURE)
        except (StudyError, OSError) as error:
            _leave(BAD_INPUT if isinstance(error, InputError) else FAILURE, f"Error: {error}")
        if outcome and outcome.problem:
            _leave(INTERRUPTED if outcome.interrupted else FAILURE, outcome.problem)

    return speak
