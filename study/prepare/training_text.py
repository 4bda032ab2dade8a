"""From a corpus' training files to clean text in the store, one shard at a time, and only once."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from study.data import splits
from study.data.inspection import TrainingFacts, inspect_training
from study.data.mixture import TextId
from study.data.pairs import Pairs, regrouped
from study.errors import InputError
from study.prepare.fingerprint import Fingerprint, Notes
from study.progress import Meter
from study.spec.identity import digest_of
from study.spec.schema import DataSpec
from study.store.files import DamagedFile
from study.store.texts import SAMPLE_PAIRS, Shard, Sharded, Texts

SHARD_PAIRS = 100_000
_Record = TypeVar("_Record", bound=BaseModel)


class _Cleaned(BaseModel):
    """Of some rows of the files, or of all."""

    shards: list[Shard] = []
    dropped: dict[str, int]
    notes: Notes = []


class TrainingText(BaseModel):
    facts: TrainingFacts
    held_out: dict[str, TextId]
    dropped: dict[str, int]
    notes: Notes


class Excluded(NamedTuple):
    """Validation and test sentences, which must not be trained on."""

    side: str
    held_out: frozenset[str]  # of another corpus, and case-folded as they were chosen
    given: frozenset[str]  # of the sets that have files of their own


class _Stream:
    """Pairs that can be read again and again: in memory if they are few, and else in shards."""

    def __init__(self, texts: Texts, few: Pairs | None, shards: list[Shard]) -> None:
        self._texts, self.few, self.shards = texts, few, shards

    @classmethod
    def of(cls, texts: Texts, parts: Iterable[Pairs]) -> Self:
        shards: list[Shard] = []
        for part in regrouped(parts, SHARD_PAIRS):
            if not shards and len(part) < SHARD_PAIRS:
                return cls(texts, part, [])
            shards.append(texts.save_shard(part))
        return cls(texts, None, shards)

    def __len__(self) -> int:
        return len(self.few) if self.few else sum(shard.pairs for shard in self.shards)

    def parts(self, purpose: str) -> Iterator[Pairs]:
        return iter([self.few]) if self.few else self._texts.read_shards(self.shards, purpose)

    def select(self, is_kept: NDArray[np.bool_], purpose: str) -> Iterator[Pairs]:
        for part in self.parts(purpose):
            yield part.select(np.flatnonzero(is_kept[: len(part)]).tolist())
            is_kept = is_kept[len(part) :]


class TrainingReader:
    def __init__(
        self, texts: Texts, spec: DataSpec, files: list[list[Path]], only_side: str | None = None
    ) -> None:
        self._texts, self._spec, self._fingerprint = texts, spec, Fingerprint(files, spec)
        self._folder = f"readings/{self._fingerprint.key}" + (f"-{only_side}" if only_side else "")
        self._unsaved: dict[str, BaseModel] = {}

    def read(
        self, parts: Callable[[], Iterable[Pairs]], held_out: list[str], excluded: Excluded
    ) -> TrainingText:
        """`parts` parses the files, and is called only if the store has no record of them."""
        lines = sorted(excluded.held_out), sorted(excluded.given)
        name = f"text-{digest_of(held_out, self._spec.limit, excluded.side, lines)}"
        if (text := self._find(name, TrainingText)) and self._is_whole(text):
            self._fingerprint.repeat(text.notes)
            return text
        stream, cleaned = self._clean(parts)
        dropped, is_kept = cleaned.dropped, np.ones(len(stream), bool)
        if excluded.held_out:
            is_kept = _not_held_out(excluded, stream)
            dropped = dropped | {"held_out": len(stream) - int(is_kept.sum())}
        taken = self._choose(stream, is_kept, held_out)
        # After `limit`, so that a test set does not change which pairs are sampled.
        if excluded.given and (count := _drop_overlap(excluded, stream, is_kept)):
            dropped = dropped | {"overlap": count}
        if not is_kept.all():
            stream = _Stream.of(self._texts, stream.select(is_kept, "Storing the chosen pairs"))
        facts, sample = inspect_training(stream.parts("Counting"), len(stream), SAMPLE_PAIRS)
        if stream.few:
            self._texts.add_pairs(stream.few)
        else:
            index = Sharded(shards=stream.shards, sample=self._texts.add_pairs(sample))
            self._texts.save_index(facts.text, index)
        ids = {split: self._texts.add_pairs(pairs) for split, pairs in taken.items()}
        text = TrainingText(facts=facts, held_out=ids, dropped=dropped, notes=cleaned.notes)
        self._unsaved[name] = text
        return text

    def save(self) -> None:
        """Only shards are stored unasked, so that a small study that is refused leaves nothing."""
        self._texts.save()
        for name, record in self._unsaved.items():
            self._keep(name, record)
        self._unsaved.clear()

    def _clean(self, parts: Callable[[], Iterable[Pairs]]) -> tuple[_Stream, _Cleaned]:
        if whole := self._find_cleaned("whole"):
            self._fingerprint.repeat(whole.notes)
            return _Stream(self._texts, None, whole.shards), whole
        few, shards, dropped = None, [], Counter({"empty": 0, "too_long": 0})
        meter = Meter("Reading the training text", "pairs")
        with self._fingerprint.noting() as notes:
            for number, rows in enumerate(regrouped(parts(), SHARD_PAIRS)):
                if not number and len(rows) < SHARD_PAIRS:
                    few, counts = splits.usable(rows.tidied(), self._spec.max_length)
                    cleaned = _Cleaned(dropped=counts)
                else:
                    cleaned = self._find_cleaned(str(number)) or self._clean_shard(number, rows)
                shards += cleaned.shards
                dropped.update(cleaned.dropped)
                meter.add(len(rows))
        self._fingerprint.check_unchanged()
        if not (stream := _Stream(self._texts, few, shards)):
            raise InputError(
                f"no training pair is left: {dropped['empty']} have an empty side, and "
                f"{dropped['too_long']} have over {self._spec.max_length} words. Check the files, "
                "or raise `max_length` under data."
            )
        whole = _Cleaned(shards=shards, dropped=dropped, notes=notes)
        if shards:
            self._keep("whole", whole)
        return stream, whole

    def _clean_shard(self, number: int, rows: Pairs) -> _Cleaned:
        pairs, dropped = splits.usable(rows.tidied(), self._spec.max_length)
        cleaned = _Cleaned(shards=[self._texts.save_shard(pairs)] if pairs else [], dropped=dropped)
        self._fingerprint.check_unchanged()
        self._keep(str(number), cleaned)
        return cleaned

    def _choose(
        self, stream: _Stream, is_kept: NDArray[np.bool_], held_out: list[str]
    ) -> dict[str, Pairs]:
        """Narrows `is_kept` to the pairs for training, and returns the sets that it takes out."""
        kept, taken = partial(stream.select, is_kept), dict[str, Pairs]()
        if held_out:
            taken, rows = splits.hold_out(stream.parts("Choosing the held-out pairs"), held_out)
            is_kept[rows] = False
        if (limit := self._spec.limit) and limit < is_kept.sum():
            chosen = np.flatnonzero(is_kept)[splits.sample(kept("Drawing a sample"), limit)]
            is_kept[:], is_kept[chosen] = False, True
        return taken

    def _is_whole(self, text: TrainingText) -> bool:
        with suppress(DamagedFile):
            self._texts.sample(text.facts.text)
            for sides in text.held_out.values():
                self._texts.pairs(sides)
            sharded = self._texts.sharded(text.facts.text)
            return not sharded or self._texts.has_shards(sharded.shards)
        return False

    def _find_cleaned(self, name: str) -> _Cleaned | None:
        cleaned = self._find(name, _Cleaned)
        return cleaned if cleaned and self._texts.has_shards(cleaned.shards) else None

    def _find(self, name: str, kind: type[_Record]) -> _Record | None:
        for entry in self._texts.files.entries(f"{self._folder}/{name}"):
            with suppress(DamagedFile):
                return kind.model_validate_json(self._texts.files.get(entry.path))
        return None

    def _keep(self, name: str, record: BaseModel) -> None:
        self._texts.files.replace(
            f"{self._folder}/{name}", "json", record.model_dump_json().encode()
        )


def _not_held_out(excluded: Excluded, stream: _Stream) -> NDArray[np.bool_]:
    parts = (part.sides[excluded.side] for part in stream.parts("Looking for held-out sentences"))
    others = (line.casefold() not in excluded.held_out for lines in parts for line in lines)
    if not (is_kept := np.fromiter(others, bool)).any():
        raise InputError(
            "all its sentences were held out of `train` for validation or test. Give other text."
        )
    return is_kept


def _drop_overlap(excluded: Excluded, stream: _Stream, is_kept: NDArray[np.bool_]) -> int:
    """Narrows `is_kept`, and returns by how many."""
    parts = stream.parts("Looking for test sentences in the training text")
    found = (line in excluded.given for part in parts for line in part.sides[excluded.side])
    is_dropped = is_kept & np.fromiter(found, bool)
    is_kept[is_dropped] = False
    if not is_kept.any():
        raise InputError(
            "all its sentences are also in a validation or test set. Give sets of other "
            "sentences, or to train on them anyway, write `keep_overlap: true` under data."
        )
    return int(is_dropped.sum())
