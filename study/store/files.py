"""Files that are written once, whole, and checked when they are read.

A name is `SEQUENCE-SIZE-DIGEST.KIND`. No writer can replace another's file, a listing shows which
files were cut short, and any other damage shows on reading.
"""

import errno
import hashlib
import logging
import os
import random
import re
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from pyarrow import fs

from study.errors import StudyError
from study.store.location import S3_ATTEMPTS, open_location

log = logging.getLogger(__name__)
_NAME = re.compile(r"(\d+)-(\d+)-([0-9a-f]{16})\.(.+)")
_PARTIAL = ".partial-"
_RUN_AGAIN = ", and run the same command again"


class StoreError(StudyError):
    """The store cannot be read or written."""

    @property
    def cause(self) -> str:
        """The message for a command that goes on."""
        return str(self).replace(_RUN_AGAIN, "")


class StoreFull(StoreError):
    """Its disk or quota has no room."""


class DamagedFile(StoreError):
    """A file is missing, or is not what was written."""

    def with_advice(self) -> "DamagedFile":
        return DamagedFile(f"{self}. Run the study again, which repairs it.")


class MissingFile(DamagedFile):
    """It may only have been replaced by a newer one."""


class Entry(NamedTuple):
    folder: str
    sequence: int
    path: str
    kind: str
    is_whole: bool
    modified: float
    size: int


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


class Files:
    """Paths are relative to the store, so that it can be moved."""

    def __init__(self, location: str) -> None:
        self.location = location
        self.is_local = "://" not in location
        with self._trying("open", ""):
            self._system, self._root = open_location(location)

    def show(self, path: str) -> str:
        return f"{self.location.split('?')[0]}/{path}"

    def put(self, folder: str, kind: str, content: bytes) -> str:
        sequence = max((entry.sequence for entry in self.entries(folder)), default=0) + 1
        path = f"{folder}/{sequence:04d}-{len(content)}-{_digest(content)}.{kind}"
        self.write(path, content)
        return path

    def replace(self, folder: str, kind: str, content: bytes, keep: int = 1) -> str:
        """Add a file, and only then remove the older ones of its kind."""
        path = self.put(folder, kind, content)
        for entry in self.entries(folder, kind)[:-keep]:
            if entry.path != path:
                self.delete(entry.path)
        return path

    def get(self, path: str) -> bytes:
        content = self.read(path)
        name = _NAME.fullmatch(path.rpartition("/")[2])
        if content is None:
            raise MissingFile(f"{self.show(path)} is missing")
        if not name or _digest(content) != name[3]:
            raise DamagedFile(f"{self.show(path)} is damaged")
        return content

    def first_path(self, folder: str) -> str:
        return next((entry.path for entry in self.entries(folder)), f"{folder}/")

    def first_in(self, folder: str) -> bytes:
        try:
            return self.get(self.first_path(folder))
        except DamagedFile as error:
            raise error.with_advice() from None

    def cached(self, folder: str, kind: str, make: Callable[[], bytes]) -> bytes:
        """The folder's file of this kind, which is made if it is missing or damaged."""
        for entry in self.entries(folder, kind):
            try:
                return self.get(entry.path)
            except DamagedFile as error:
                log.warning("%s. It is made again.", error)
                self.delete(entry.path)
        self.put(folder, kind, make())
        # Where two drivers made it at once, both use the same one.
        return self.get(self.entries(folder, kind)[0].path)

    def entries(self, folder: str, kind: str | None = None, recursive: bool = False) -> list[Entry]:
        """Oldest first within each folder."""
        entries = []
        for info in self._list(folder, recursive):
            if (
                (name := _NAME.fullmatch(info.base_name))
                and info.is_file
                and kind in (None, name[4])
            ):
                path = info.path[len(self._root) :].lstrip("/")
                home, is_whole = path.rpartition("/")[0], info.size == int(name[2])
                facts = name[4], is_whole, info.mtime_ns / 1e9, info.size
                entries.append(Entry(home, int(name[1]), path, *facts))
        return sorted(entries)

    def partial_writes(self) -> Iterator[Entry]:
        """Those in progress, and what kills have left of others."""
        every = self.plain_entries("") if self.is_local else ()
        return (entry for entry in every if entry.kind.startswith(_PARTIAL))

    def plain_entries(self, folder: str) -> Iterator[Entry]:
        """What `write` has put under it, each with its whole name as its kind."""
        for info in self._list(folder, recursive=True):
            if info.is_file and not _NAME.fullmatch(info.base_name):
                path = info.path[len(self._root) :].lstrip("/")
                facts = info.base_name, False, info.mtime_ns / 1e9, info.size
                yield Entry(path.rpartition("/")[0], 0, path, *facts)

    def folders(self, folder: str) -> list[str]:
        return sorted(i.base_name for i in self._list(folder) if i.type == fs.FileType.Directory)

    def names(self, folder: str) -> list[str]:
        """Of the files that `write` has put there."""
        names = (info.base_name for info in self._list(folder) if info.is_file)
        return sorted(name for name in names if name[0] != ".")

    def _list(self, folder: str, recursive: bool = False) -> list[fs.FileInfo]:
        selector = fs.FileSelector(f"{self._root}/{folder}".rstrip("/"), True, recursive)

        def listing() -> list[fs.FileInfo]:
            # pyarrow fails if another process makes the folder just after it was found missing.
            with suppress(FileNotFoundError):
                return list(self._system.get_file_info(selector))
            return list(self._system.get_file_info(selector))

        with self._trying("list", folder):
            if (found := listing()) or not self.is_local:
                return found
            self._revalidate(folder)
            return listing()

    def read(self, path: str) -> bytes | None:
        with self._trying("read", path):
            with suppress(FileNotFoundError):
                return self._read(f"{self._root}/{path}")
            if self.is_local:
                self._revalidate(path)
                with suppress(FileNotFoundError):
                    return self._read(f"{self._root}/{path}")
        return None

    def _revalidate(self, path: str) -> None:
        """NFS remembers that a name was missing, for a minute or until its folder is opened."""
        folders = [Path(self._root).parent, *(self._root / f for f in Path(path).parents[::-1])]
        for folder in folders:
            with suppress(OSError):
                os.scandir(folder).close()

    def write(self, path: str, content: bytes) -> None:
        with self._trying("write", path):
            if self.is_local:
                _write_atomically(Path(self._root, path), content)
            else:
                with self._system.open_output_stream(f"{self._root}/{path}", None) as stream:
                    stream.write(content)

    def delete(self, path: str) -> None:
        with self._trying("delete", path), suppress(FileNotFoundError):
            self._system.delete_file(f"{self._root}/{path}")

    def delete_folder(self, folder: str) -> None:
        """For scratch only: whatever cannot be removed now is removed by a later run."""
        with suppress(OSError):
            self._system.delete_dir(f"{self._root}/{folder}")

    def _read(self, path: str, attempt: int = 1) -> bytes:
        try:
            with self._system.open_input_file(path) as file:
                return bytes(file.read())
        except OSError as error:
            # pyarrow reads S3's error into a buffer of the file's size, and does not retry if the
            # file is the shorter.
            if "Failed to flush response stream" not in str(error) or attempt == S3_ATTEMPTS:
                raise
        time.sleep(random.uniform(0, 2 ** (attempt - 1)))
        return self._read(path, attempt + 1)

    @contextmanager
    def _trying(self, action: str, path: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            kind, advice = StoreError, "Check the folder and its permissions"
            if not self.is_local:
                advice = "Check that the bucket exists, the endpoint and the credentials"
            elif error.errno in (errno.ENOSPC, errno.EDQUOT):
                kind, advice = StoreFull, "Free some space, as with `study clean`"
            raise kind(
                f"Cannot {action} {self.show(path)}: {error.strerror or error}. "
                f"{advice}{_RUN_AGAIN}."
            ) from None


def _write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{_PARTIAL}{uuid.uuid4().hex}")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
