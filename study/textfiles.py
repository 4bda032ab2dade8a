"""Lines of text from any system's files. Corpora, links and study files all come through here."""

import bz2
import codecs
import gzip
import lzma
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path
from typing import Any

from study.errors import InputError
from study.lines import HEAD_BYTES, decoded_lines, marked_encoding

COMPRESSED = (".gz", ".bz2", ".xz")
# A declaration that can be read as ASCII is not in UTF-16, whatever it says.
_XML_ENCODING = re.compile(rb"""(?i)\s*<\?xml[^>]*encoding=["'](?!utf)([\w.-]+)""")
_ENCODING_ADVICE = (
    "Save it as UTF-8, or name its encoding under data, such as `encoding: latin-1`, "
    "`encoding: gbk` or `encoding: utf-16-le`."
)


def read_lines(path: Path, encoding: str | None = None) -> Iterator[str]:
    with opened(path) as file:
        encoding = encoding_of(file.peek(HEAD_BYTES), encoding)
        try:
            yield from decoded_lines(file, str(path), encoding, _ENCODING_ADVICE)
        except (
            UnicodeError,
            LookupError,
        ) as error:  # of the whole file, as for UTF-16 without a BOM
            raise InputError(f"{path}:1: {error}. {_ENCODING_ADVICE}") from None
        except ValueError as error:
            raise InputError(str(error)) from None


def encoding_of(head: bytes, given: str | None) -> str:
    if declared := _XML_ENCODING.match(head):
        given = declared[1].decode()
    # One option serves all of a corpus' files, and some of them may be UTF-8 all the same.
    return marked_encoding(head) or (given if given and not _is_plainly_utf8(head) else "utf-8")


@contextmanager
def opened(path: Path) -> Iterator[BufferedReader]:
    """Its bytes, unpacked if it is compressed."""
    try:
        with BufferedReader(_open(path), HEAD_BYTES) as file:
            yield file
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or f"{error}. It may be cut short or damaged"
        raise InputError(f"{path} cannot be read: {reason}. Check the file.") from None


def _open(path: Path) -> Any:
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


def _is_plainly_utf8(head: bytes) -> bool:
    try:
        text = codecs.getincrementaldecoder("utf-8")().decode(head)
    except UnicodeError:
        return False
    return not text.isascii() and "\0" not in text
