"""Training text as tokens: in Arrow shards in the store, and in one mapped file on each node."""

import logging
import shutil
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import repeat
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from filelock import FileLock

from study.data.mixture import Mixture, TextId, is_in_sample
from study.data.tokenizer import END, Vocabulary
from study.data.tokens import MOST_TOKENS, Sentences, TokenPairs
from study.errors import StudyError
from study.progress import Meter
from study.spec.identity import digest_of
from study.store.files import DamagedFile, StoreError
from study.store.texts import Shard, Texts

log = logging.getLogger(__name__)
_KIND, _SIDES = "tokens.arrow", ("source", "target")
_MOST_THREADS = 4  # each of which holds a shard
_KEPT_ON_A_NODE = 4  # different sets of training tokens, of which `symmetrize` takes two


class TokenShards:
    def __init__(self, texts: Texts, mixture: Mixture, vocabulary: Vocabulary, folder: str) -> None:
        """`folder` is the vocabulary's. All mixtures of a text share its shards there."""
        self._texts, self._files, self._mixture = texts, texts.files, mixture
        self._vocabulary, self._folder = vocabulary, folder
        self._whole: dict[
            str, TextId
        ] = {}  # the texts that are not in shards, each as if it were one
        self._times: list[tuple[Shard, int]] = []
        for text, times in zip(mixture.texts, mixture.times, strict=True):
            if not (sharded := texts.sharded(text)):
                self._whole[digest_of(*text)] = text
            shards = sharded.shards if sharded else [Shard(name=digest_of(*text), pairs=0)]
            self._times += [(shard, times) for shard in shards]
        self.shards = [*{shard.name: shard for shard, _ in self._times}.values()]
        self._type = pa.uint16() if len(vocabulary) <= 1 << 16 else pa.int32()

    def missing(self) -> list[Shard]:
        whole = {e.folder for e in self._files.entries(self._folder, _KIND, True) if e.is_whole}
        return [shard for shard in self.shards if self._home(shard) not in whole]

    def save(self, shard: Shard) -> int:
        """The number of its pairs."""

        def write() -> bytes:
            table, sink = self._encode(shard), pa.BufferOutputStream()
            with pa.ipc.new_file(sink, table.schema) as writer:
                writer.write_table(table)
            return bytes(sink.getvalue())

        self._files.cached(self._home(shard), _KIND, write)
        return shard.pairs

    def meter(self, shards: list[Shard]) -> Meter:
        return Meter("Tokenizing", "pairs", sum(shard.pairs for shard in shards))

    def save_all(self, threads: int) -> None:
        meter = self.meter(missing := self.missing())
        pool = ThreadPoolExecutor(min(threads, _MOST_THREADS))
        try:
            for pairs in pool.map(self.save, missing):
                meter.add(pairs)
        finally:
            pool.shutdown(cancel_futures=True)

    def load(self, node_folder: Path | None = None) -> TokenPairs:
        """Processes that give the same folder share one copy of a large text."""
        if self._whole and self._mixture.times == (1,):
            return TokenPairs(*next(self._read()))
        if not node_folder:  # a mapped file outlasts its name
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as own:
                return self.load(Path(own))
        try:
            return self._load_through(node_folder)
        except OSError as error:
            raise StudyError(
                f"Cannot copy the training tokens to {node_folder}: {error.strerror}. Free some "
                "space there, or set TMPDIR and RAY_TMPDIR to a folder on a larger disk."
            ) from None

    def _load_through(self, node_folder: Path) -> TokenPairs:
        node_folder.mkdir(0o700, parents=True, exist_ok=True)
        with FileLock(node_folder / "lock"):
            folder = node_folder / digest_of(
                self._vocabulary.pieces, self._folder, self._mixture.id
            )
            if not folder.exists():
                others = sorted(node_folder.glob("*/"), key=lambda path: -path.stat().st_mtime)
                for stale in others[_KEPT_ON_A_NODE - 1 :]:
                    shutil.rmtree(stale, ignore_errors=True)
                self._join_into(node_folder / "partial").rename(folder)
            folder.touch()
            return TokenPairs(*(self._map(folder, side) for side in _SIDES))

    def _map(self, folder: Path, side: str) -> Sentences:
        tokens = np.memmap(folder / f"{side}.tokens", self._type.to_pandas_dtype(), "r")
        return Sentences(np.asarray(tokens), np.asarray(np.memmap(folder / side, np.int64, "r")))

    def _join_into(self, folder: Path) -> Path:
        shutil.rmtree(folder, ignore_errors=True)  # what a kill left
        folder.mkdir()
        counts = dict.fromkeys(_SIDES, 0)
        for sides in self._read():
            for side, sentences in zip(_SIDES, sides, strict=True):
                with (folder / f"{side}.tokens").open("ab") as tokens:
                    tokens.write(sentences.tokens.data)
                with (folder / side).open("ab") as starts:
                    starts.write((sentences.starts[bool(counts[side]) :] + counts[side]).data)
                counts[side] += len(sentences.tokens)
        return folder

    def _read(self) -> Iterator[list[Sentences]]:
        """An epoch's pairs, some at a time."""
        sample, before = self._mixture.sample, 0
        total = sum(map(self._texts.size, self._mixture.texts)) if sample else 0
        for shard, times in self._times:
            sides = self._read_shard(shard)
            if sample:
                rows = np.arange(before, before := before + len(sides[0]))
                sides = [side.select(is_in_sample(rows, total, sample)) for side in sides]
            yield from repeat(sides, times if len(sides[0]) else 0)

    def _read_shard(self, shard: Shard) -> list[Sentences]:
        """One that the store lacks is tokenized, and not saved: the store may be read-only."""
        table = None
        for entry in self._files.entries(self._home(shard), _KIND)[:1]:
            try:
                table = pa.ipc.open_file(pa.py_buffer(self._files.get(entry.path))).read_all()
            except DamagedFile as error:
                log.warning("%s. It is made again.", error)
                with suppress(StoreError):
                    self._files.delete(entry.path)
        sides = (column.chunk(0) for column in (table or self._encode(shard)).columns)
        return [Sentences(side.values.to_numpy(), side.offsets.to_numpy()) for side in sides]

    def _home(self, shard: Shard) -> str:
        return f"{self._folder}/{shard.name}"

    def _encode(self, shard: Shard) -> pa.Table:
        whole = self._whole.get(shard.name)
        text = pa.table(self._texts.pairs(whole).sides) if whole else self._texts.table(shard)
        return pa.table({side: self._encode_side(text[side]) for side in _SIDES})

    def _encode_side(self, lines: pa.ChunkedArray) -> pa.LargeListArray:
        """No token spans a space, so each different word is tokenized only once."""
        words = pc.split_pattern(lines.cast(pa.large_string()).combine_chunks(), " ")
        coded = words.values.dictionary_encode()
        different = self._vocabulary.encode(coded.dictionary.to_pylist())
        by_word = pa.array(different, pa.large_list(self._type)).take(coded.indices)
        by_line = pa.LargeListArray.from_arrays(by_word.offsets.take(words.offsets), by_word.values)
        if pc.max(by_line.value_lengths()).as_py() >= MOST_TOKENS:
            by_line = pc.list_slice(by_line, 0, MOST_TOKENS - 1)
        starts = by_line.offsets.to_numpy()
        tokens = np.insert(by_line.values.to_numpy(), starts[1:], END)
        return pa.LargeListArray.from_arrays(starts + np.arange(len(starts)), tokens)
