"""Lines from a stream of bytes. Exports carry this file's text, so it imports nothing of ours."""

import codecs
import io
import queue
import sys
import threading
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TextIO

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


def marked_encoding(head: bytes) -> str | None:
    return next((name for boms, name in _BOMS.items() if head.startswith(boms)), None)


def decoded_lines(
    stream: "io.BufferedReader[Any]",
    name: str,
    encoding: str = "utf-8",
    advice: str = "Save it as UTF-8.",
) -> Iterator[str]:
    """Without their ends. A carriage return ends one only in text without line feeds."""
    encoding = marked_encoding(stream.peek(len(codecs.BOM_UTF32))) or encoding
    text = io.TextIOWrapper(stream, encoding, "nmt-study", "\n")
    for number, line in enumerate(_split(text), start=1):
        if "\0" in line:
            raise ValueError(f"{name}:{number}: this is not text in {encoding.upper()}. {advice}")
        if len(line.rstrip("\r\n")) > LONGEST_LINE:
            raise ValueError(
                f"{name}:{number}: the line is longer than the limit of {LONGEST_LINE:,} "
                "characters. Put each sentence on a line of its own."
            )
        yield line.rstrip("\r\n")


def _split(text: TextIO) -> Iterator[str]:
    rest = end = ""
    while piece := text.readline(HEAD_BYTES):
        rest += piece
        end = end or _line_end(rest)
        *lines, rest = rest.split(end) if end else [rest]
        yield from [*lines, rest] if len(rest) > LONGEST_LINE + 1 else lines  # to be refused
    *lines, rest = rest.split(end or "\r")
    yield from [*lines, rest] if rest.strip("\n") else lines


def _line_end(start: str) -> str:
    """Empty while it cannot be told. An editor may have added a last line feed."""
    if "\n" in start.rstrip("\n") or (start.endswith("\n") and start.count("\r") < 3):
        return "\n"
    return "\r" if len(start) >= HEAD_BYTES and "\r" in start[:-1] else ""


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
