"""Text as it was read. Each side of a set lies under its digest, and a large text in shards."""

import gzip
from collections.abc import Iterable, Iterator
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel

from study.data.mixture import TextId
from study.data.pairs import Pairs, text_digest
from study.progress import Meter
from study.spec.identity import digest_of
from study.store.files import DamagedFile, Files

SAMPLE_PAIRS = 5000
_INDEX = "shards.json"


class Shard(BaseModel):
    name: str  # which follows from its text
    pairs: int


class Sharded(BaseModel):
    shards: list[Shard]
    sample: TextId  # evenly spaced, so that planning need not read them


class Texts:
    def __init__(self, files: Files) -> None:
        self.files = files
        self._lines: dict[str, list[str]] = {}
        self._unsaved: set[str] = set()
        self._sharded: dict[TextId, Sharded | None] = {}

    def add(self, lines: list[str]) -> str:
        """Its digest. The store gets it with `save`."""
        self._lines[digest := text_digest(lines)] = lines
        self._unsaved.add(digest)
        return digest

    def add_pairs(self, pairs: Pairs) -> TextId:
        return self.add(pairs.source), self.add(pairs.target)

    def save(self) -> None:
        """This also replaces a damaged copy."""
        for digest in sorted(self._unsaved):
            self.files.cached(f"texts/{digest}", "txt.gz", partial(pack_lines, self._lines[digest]))
        self._unsaved.clear()

    def path(self, digest: str) -> str:
        return self.files.first_path(f"texts/{digest}")

    def lines(self, digest: str) -> list[str]:
        if digest not in self._lines:
            self._lines[digest] = unpack_lines(self.files.first_in(f"texts/{digest}"))
        return self._lines[digest]

    def pairs(self, sides: Iterable[str]) -> Pairs:
        """Of a text that is not in shards."""
        return Pairs.from_sides(map(self.lines, sides))

    # Training text, of any size

    def sharded(self, text: TextId) -> Sharded | None:
        if text not in self._sharded:
            entries = self.files.entries(f"texts/{digest_of(*text)}", _INDEX)
            index = self.get_or_forget(entries[-1].path) if entries else None
            self._sharded[text] = Sharded.model_validate_json(index) if index else None
        return self._sharded[text]

    def size(self, text: TextId) -> int:
        sharded = self.sharded(text)
        return sum(shard.pairs for shard in sharded.shards) if sharded else len(self.pairs(text))

    def sample(self, text: TextId) -> Pairs:
        sharded = self.sharded(text)
        return self.pairs(sharded.sample) if sharded else self.pairs(text).spread(SAMPLE_PAIRS)

    def whole_or_sample(self, text: TextId) -> Pairs:
        return self.sample(text) if self.sharded(text) else self.pairs(text)

    def parts(self, text: TextId, purpose: str) -> Iterator[Pairs]:
        sharded = self.sharded(text)
        return self.read_shards(sharded.shards, purpose) if sharded else iter([self.pairs(text)])

    def read_shards(self, shards: list[Shard], purpose: str) -> Iterator[Pairs]:
        meter = Meter(purpose, "pairs", sum(shard.pairs for shard in shards))
        for shard in shards:
            yield Pairs(*(column.to_pylist() for column in self.table(shard).columns))
            meter.add(shard.pairs)

    def table(self, shard: Shard) -> pa.Table:
        content = self.get_or_forget(self.shard_path(shard))
        return pq.ParquetFile(pa.BufferReader(content)).read(use_threads=False)

    def shard_path(self, shard: Shard) -> str:
        return self.files.first_path(f"shards/{shard.name}")

    def has_shards(self, shards: Iterable[Shard]) -> bool:
        found = (self.files.entries(f"shards/{shard.name}") for shard in shards)
        return all(entries and entries[0].is_whole for entries in found)

    def shards_in_use(self) -> set[str]:
        """Those of training texts. Others only save reading a corpus again."""
        indices = (self.files.get(e.path) for e in self.files.entries("texts", _INDEX, True))
        return {
            shard.name for each in indices for shard in Sharded.model_validate_json(each).shards
        }

    def save_shard(self, pairs: Pairs) -> Shard:
        def write() -> bytes:
            sink = pa.BufferOutputStream()
            pq.write_table(pa.table(pairs.sides), sink, compression="zstd", use_dictionary=False)
            return bytes(sink.getvalue())

        name = digest_of(*map(text_digest, pairs.sides.values()), length=24)
        self.files.cached(f"shards/{name}", "parquet", write)
        return Shard(name=name, pairs=len(pairs))

    def save_index(self, text: TextId, sharded: Sharded) -> None:
        self.save()
        self.files.replace(f"texts/{digest_of(*text)}", _INDEX, sharded.model_dump_json().encode())
        self._sharded[text] = sharded

    def add_reversed(self, text: TextId) -> None:
        """As a study of the opposite direction would store it. Only shards have a direction."""
        if not (sharded := self.sharded(text)):
            return
        if not ((there := self.sharded(text[::-1])) and self.has_shards(there.shards)):
            parts = self.read_shards(sharded.shards, "Reversing the corpus")
            shards = [self.save_shard(part.reversed()) for part in parts]
            self.save_index(text[::-1], Sharded(shards=shards, sample=sharded.sample[::-1]))

    def get_or_forget(self, path: str) -> bytes:
        """Without the damaged file, the next command reads the corpus again."""
        try:
            return self.files.get(path)
        except DamagedFile as error:
            if not path.endswith("/"):
                self.files.delete(path)
            raise error.with_advice() from None


def pack_lines(lines: Iterable[str]) -> bytes:
    return gzip.compress("".join(f"{line}\n" for line in lines).encode(), 3, mtime=0)


def unpack_lines(content: bytes) -> list[str]:
    return gzip.decompress(content).decode().split("\n")[:-1]
