"""Lines of text from any system's files. Corpora, links and study files all come through here."""

import bz2
import codecs
import gzip
import lzma
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path

from study.errors import InputError

LONGEST_LINE = 1_000_000
COMPRESSED = (".gz", ".bz2", ".xz")
_BLOCK = 1 << 18
_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_ENCODING_ADVICE = (
    "Save it as UTF-8, or name its encoding under data, such as `encoding: latin-1`, "
    "`encoding: gbk` or `encoding: utf-16-le`."
)


def tidy(text: str) -> str:
    """One spelling for a sentence: composed accents, and single spaces between words."""
    return " ".join(unicodedata.normalize("NFC", text.replace("\ufeff", "")).split())


def read_lines(path: Path, encoding: str | None = None) -> Iterator[str]:
    with opened(path) as file:
        yield from split_lines(iter(lambda: file.read(_BLOCK), b""), str(path), encoding)


@contextmanager
def opened(path: Path) -> Iterator[BufferedIOBase]:
    """Its bytes, unpacked if it is compressed."""
    try:
        with _open(path) as file:
            yield file
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or f"{error}. It may be cut short or damaged"
        raise InputError(f"{path} cannot be read: {reason}. Check the file.") from None


def split_lines(blocks: Iterator[bytes], path: str, encoding: str | None = None) -> Iterator[str]:
    """Lines without their ends. A carriage return ends one only in text without line feeds."""
    rest, number, end = "", 0, None
    for text in _decode(blocks, path, encoding):
        rest += text
        end = end or _line_end(rest)
        *lines, rest = rest.split(end) if end else [rest]
        for line in lines:
            number += 1
            yield _checked(line, path, number)
        _check_length(rest, path, number + 1)
    *lines, rest = rest.split(end or "\r")
    for line in [*lines, rest] if rest.strip("\n") else lines:
        number += 1
        yield _checked(line, path, number)


def _line_end(start: str) -> str | None:
    if "\n" in start.rstrip("\n") or (start.endswith("\n") and start.count("\r") < 3):
        return "\n"
    return "\r" if len(start) > _BLOCK // 2 and "\r" in start else None


def _checked(line: str, path: str, number: int) -> str:
    _check_length(line, path, number)
    if "\0" in line:
        raise InputError(f"{path}:{number}: this is not text in UTF-8. {_ENCODING_ADVICE}")
    return line.rstrip("\r\n")


def _check_length(line: str, path: str, number: int) -> None:
    if len(line) > LONGEST_LINE:
        raise InputError(
            f"{path}:{number}: the line is longer than the limit of {LONGEST_LINE:,} characters. "
            "Put each sentence on a line of its own."
        )


def _open(path: Path) -> BufferedIOBase:
    with path.open("rb") as file:
        magic = file.read(6)
    if magic.startswith(b"\x1f\x8b"):
        return gzip.open(path)
    if magic.startswith(b"BZh") and magic[4:] in (b"1A", b"\x17r"):
        return bz2.open(path)
    if magic == b"\xfd7zXZ\0":
        return lzma.open(path)
    if magic.startswith(b"PK\x03\x04"):
        raise InputError(f"{path} is a zip archive. Unpack it, or name it .xlsx if it is one.")
    return path.open("rb")


def _decode(blocks: Iterator[bytes], path: str, encoding: str | None) -> Iterator[str]:
    block = next(blocks, b"")
    marked = next((name for bom, name in _BOMS.items() if block.startswith(bom)), None)
    # One option serves all of a corpus' files, and some of them may be UTF-8 all the same.
    name = marked or ("utf-8" if not encoding or _is_plainly_utf8(block) else encoding)
    decoder, lines_before = codecs.getincrementaldecoder(name)(), 0
    while True:
        try:
            text = decoder.decode(block, final=not block)
        except UnicodeError as error:
            good = getattr(error, "object", b"")[: getattr(error, "start", 0)]
            line = lines_before + 1 + (good.count(b"\n") or good.count(b"\r"))
            raise InputError(
                f"{path}:{line}: this is not text in {name.upper()}. {_ENCODING_ADVICE}"
            ) from None
        yield text
        if not block:
            return
        lines_before += text.count("\n")
        block = next(blocks, b"")


def _is_plainly_utf8(block: bytes) -> bool:
    try:
        text = codecs.getincrementaldecoder("utf-8")().decode(block, final=len(block) < _BLOCK)
    except UnicodeError:
        return False
    return not text.isascii() and "\0" not in text
