"""Text as it was read, each side of each set under its digest."""

import gzip
from collections.abc import Iterable
from functools import partial

from study.data.pairs import Pairs
from study.store.files import Files


class Texts:
    def __init__(self, files: Files, unsaved: dict[str, list[str]] | None = None) -> None:
        """`unsaved` is text that was just read, which the store may lack."""
        self._files, self._lines = files, dict(unsaved or {})

    def save(self) -> None:
        """This also replaces a damaged copy."""
        for digest, lines in self._lines.items():
            self._files.cached(f"texts/{digest}", "txt.gz", partial(pack_lines, lines))

    def path(self, digest: str) -> str:
        return self._files.first_path(f"texts/{digest}")

    def lines(self, digest: str) -> list[str]:
        if digest not in self._lines:
            self._lines[digest] = unpack_lines(self._files.first_in(f"texts/{digest}"))
        return self._lines[digest]

    def pairs(self, sides: Iterable[str]) -> Pairs:
        return Pairs.from_sides(map(self.lines, sides))


def pack_lines(lines: Iterable[str]) -> bytes:
    return gzip.compress("".join(f"{line}\n" for line in lines).encode(), 3, mtime=0)


def unpack_lines(content: bytes) -> list[str]:
    return gzip.decompress(content).decode().split("\n")[:-1]
