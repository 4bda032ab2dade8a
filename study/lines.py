"""Lines from a stream of bytes. Exports carry this file's text, so it imports nothing of ours."""

import codecs
import io
import queue
import sys
import threading
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from typing import Any

LONGEST_LINE = 1_000_000
LINES_AT_ONCE = 1024
HEAD_BYTES = 1 << 18
_BOMS = {
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): "utf-32",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "utf-16",
    (codecs.BOM_UTF8,): "utf-8-sig",
}
# Bad bytes become a NUL, so that they are noticed on their own line.
codecs.register_error("nmt-study", lambda error: ("\0", getattr(error, "end", 0)))


def tidy(text: str) -> str:
    """One spelling for a sentence: composed accents, and single spaces between words."""
    return " ".join(unicodedata.normalize("NFC", text.replace("\ufeff", "")).split())


def decoded_lines(
    stream: "io.BufferedReader[Any]",
    name: str,
    encoding: str = "utf-8",
    advice: str = "Save it as UTF-8.",
) -> Iterator[str]:
    """Without their ends. A carriage return ends one only in text without line feeds."""
    head = stream.peek(HEAD_BYTES)
    encoding = next((named for boms, named in _BOMS.items() if head.startswith(boms)), encoding)
    start = head.decode(encoding, "ignore")
    inner, least = start.rstrip("\r\n"), 3 if start.endswith("\n") else 1
    end = "\r" if "\n" not in inner and "\r" in inner and start.count("\r") >= least else "\n"
    text = io.TextIOWrapper(stream, encoding, "nmt-study", end)
    for number, line in enumerate(iter(lambda: text.readline(LONGEST_LINE + 2), ""), start=1):
        if "\0" in line:
            raise ValueError(f"{name}:{number}: this is not text in {encoding.upper()}. {advice}")
        if len(line.rstrip("\r\n")) > LONGEST_LINE:
            raise ValueError(
                f"{name}:{number}: the line is longer than the limit of {LONGEST_LINE:,} "
                "characters. Put each sentence on a line of its own."
            )
        if line.endswith(end) or line.strip("\n"):
            yield line.rstrip("\r\n")


def answer_input(translate: Callable[[list[str]], Iterable[str]], pause: float) -> None:
    """Standard input to standard output. It answers at each pause, so that it can be a dialogue."""
    arrived: queue.Queue[str | Exception | None] = queue.Queue(LINES_AT_ONCE)

    def read() -> None:
        try:
            stream = io.BufferedReader(io.FileIO(sys.stdin.fileno(), closefd=False), HEAD_BYTES)
            for line in decoded_lines(stream, "standard input"):
                arrived.put(line)
            arrived.put(None)
        except Exception as error:
            arrived.put(error)

    if sys.stdin is None:
        raise ValueError("standard input is closed. Give the text with < FILE.")
    threading.Thread(target=read, daemon=True).start()
    while True:
        waiting: list[str] = []
        try:
            while isinstance(last := arrived.get(timeout=pause if waiting else None), str):
                waiting.append(last)
                if len(waiting) == LINES_AT_ONCE:
                    break
        except queue.Empty:
            last = ""
        sys.stdout.buffer.writelines(f"{line}\n".encode() for line in translate(waiting))
        sys.stdout.buffer.flush()
        if isinstance(last, Exception):
            raise last
        if last is None:
            return
