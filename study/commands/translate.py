"""`study translate`"""

import select
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from study.errors import InputError
from study.nmt.decoding.translation import LINES_AT_ONCE
from study.production.translator import Translator
from study.textfiles import split_lines

_PAUSE_SECONDS = 0.2


def translate(
    folders: Sequence[Path], beam_size: int | None, device: str, trust_code: bool
) -> None:
    if sys.stdin is None:
        raise InputError(
            "standard input is closed. Give the text as in: study translate DIR < FILE"
        )
    translator = Translator(*folders, beam_size=beam_size, device=device, trust_code=trust_code)
    waiting: list[str] = []

    def flush() -> None:
        sys.stdout.buffer.writelines(f"{line}\n".encode() for line in translator.translate(waiting))
        sys.stdout.buffer.flush()
        waiting.clear()

    def blocks() -> Iterator[bytes]:
        """Answers what has come so far whenever the input pauses, so that it can be a dialogue."""
        stream = sys.stdin.buffer.raw  # type: ignore[union-attr]
        while True:
            if waiting and not select.select([stream], [], [], _PAUSE_SECONDS)[0]:
                flush()
            if not (block := stream.read(1 << 16)):
                return
            yield block

    try:
        for line in split_lines(blocks(), "standard input"):
            waiting.append(line)
            if len(waiting) == LINES_AT_ONCE:
                flush()
    except InputError:
        flush()
        raise
    flush()
