"""A `Card` in a process of its own, since trials share a card as processes.

A capture that fails can also leave CUDA unusable in its process, and this one can be discarded.
"""

import os
import pickle
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any, Self

_MOST_SECONDS = 300  # for one measurement


class ProbeFailed(Exception):
    pass


class CardProcess:
    def __init__(self, workload: Any) -> None:
        # From the package's own folder, since Ray may have shipped it, and not installed it.
        self._process = subprocess.Popen(
            [sys.executable, "-m", __name__],
            cwd=Path(__file__).parents[3],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self._unsent = [workload]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.communicate()

    def ask(self, method: str, *arguments: object) -> Self:
        """It starts at once, so that several processes can work at the same time."""
        assert self._process.stdin is not None
        messages, self._unsent = [*self._unsent, (method, arguments)], []
        try:
            self._process.stdin.writelines(map(pickle.dumps, messages))
            self._process.stdin.flush()
        except OSError:
            raise ProbeFailed("its process died") from None
        return self

    def answer(self) -> Any:
        assert self._process.stdout is not None
        (timer := threading.Timer(_MOST_SECONDS, self._process.kill)).start()
        try:
            error, result = pickle.load(self._process.stdout)
        except (EOFError, pickle.UnpicklingError):
            raise ProbeFailed("its process died, or hung") from None
        finally:
            timer.cancel()
        if error:
            raise ProbeFailed(error)
        return result


def _serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a user's module may print
    from study.nmt.checks.card import Card

    card = Card(pickle.load(sys.stdin.buffer))
    while True:  # until it is killed, or its input ends
        method, arguments = pickle.load(sys.stdin.buffer)
        reply: tuple[str | None, object]
        try:
            reply = None, getattr(card, method)(*arguments)
        except Exception as error:
            reply = f"{type(error).__name__}: {error}".strip().partition("\n")[0][:300], None
        pickle.dump(reply, replies)
        replies.flush()


if __name__ == "__main__":
    _serve()
