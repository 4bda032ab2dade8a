"""Trials' records, outputs, weights, checkpoints and kept states."""

import json
import logging
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple, get_args

from study.store import migrations
from study.store.files import DamagedFile, Entry, Files, MissingFile, StoreFull
from study.store.outputs import Outputs
from study.store.records import Status, Task, TrainingRecord, TrialRecord

log = logging.getLogger(__name__)
_RECORD, _TENSORS = "record.json", "safetensors"
Warn = Callable[[str], None]  # a worker's own log would not reach the user


class Snapshot(NamedTuple):
    """Weights, a checkpoint or a kept state, with the training that led to it."""

    path: str
    content: bytes
    training: TrainingRecord


class Trials:
    def __init__(self, files: Files) -> None:
        self.files = files

    def commit(self, record: TrialRecord, outputs: Outputs | None = None) -> None:
        """The record goes last: until it is there, the trial has not happened."""
        task, folder = record.task, f"trials/{record.task.trial_id}"
        if record.status in ("pruned", "diverged") and not record.reverse_training:
            self.files.write(f"stopped/{task.weights_id}/{task.trial_id}", b"")
        if outputs:
            record.outputs = self.files.put(folder, "outputs.parquet", outputs.to_bytes())
        self.files.put(folder, _RECORD, record.model_dump_json().encode())
        # A stopped trial leaves its checkpoint, since another study may be training from it.
        for weights_id in record.trainings if record.status == "completed" else ():
            self.drop_checkpoints(weights_id)

    def find(self, trial_id: str) -> TrialRecord | None:
        """Its record, if that can be reused."""
        record = self._standing_record(trial_id, repair=False)
        return None if record and record.training.known_fault else record

    def load(self, wanted: Collection[str] | None, repair: bool = False) -> dict[str, TrialRecord]:
        """The record that stands for each trial. `repair` clears damage, to be run again."""
        trial_ids = self.files.folders("trials") if wanted is None else sorted(wanted)
        with ThreadPoolExecutor(16) as pool:
            each = map if self.files.is_local else pool.map
            standing = each(partial(self._standing_record, repair=repair), trial_ids)
            return {record.task.trial_id: record for record in standing if record}

    def outputs(self, record: TrialRecord, texts: bool = True, numbers: bool = True) -> Outputs:
        return Outputs.from_bytes(self._part_of(record, record.outputs), texts, numbers)

    def stopped(self, weights_id: str) -> list[str]:
        """The trials in which this training was pruned or diverged."""
        return self.files.names(f"stopped/{weights_id}")

    def weights(self, record: TrialRecord) -> bytes:
        return self._part_of(record, record.weights)

    def has_weights(self, weights_id: str) -> bool:
        return any(entry.is_whole for entry in self.files.entries(f"weights/{weights_id}"))

    def has_own_weights(self, record: TrialRecord) -> bool:
        """Not after `study clean` has freed them."""
        entries = self.files.entries(f"weights/{record.task.weights_id}")
        return any(entry.path == record.weights for entry in entries)

    def save_weights(self, weights_id: str, content: bytes) -> str:
        try:
            return self.files.put(f"weights/{weights_id}", _TENSORS, content)
        except StoreFull:
            # They outdate the checkpoint, which is several times their size.
            if sum(entry.size for entry in self._checkpoints(weights_id)) < len(content):
                raise
        self.drop_checkpoints(weights_id)
        return self.files.put(f"weights/{weights_id}", _TENSORS, content)

    def find_weights(self, task: Task, warn: Warn = log.warning) -> Snapshot | None:
        return self._first_usable(task, self.files.entries(f"weights/{task.weights_id}"), warn)

    def save_checkpoint(self, weights_id: str, step: int, content: bytes) -> None:
        """Of two studies that train the same weights, the one that is behind replaces nothing."""
        others = self._checkpoints(weights_id)
        if not any(entry.is_whole and _step_of(entry) > step for entry in others):
            self.files.put(f"checkpoints/{weights_id}", f"{step}.{_TENSORS}", content)
            for entry in others:
                self.files.delete(entry.path)

    def find_checkpoint(self, task: Task, warn: Warn = log.warning) -> Snapshot | None:
        while entries := self._checkpoints(task.weights_id):  # again, if it was replaced meanwhile
            if furthest := self._first_usable(task, entries[-1:], warn):
                return furthest
            self.files.delete(entries[-1].path)
        return None

    def _checkpoints(self, weights_id: str) -> list[Entry]:
        return sorted(self.files.entries(f"checkpoints/{weights_id}"), key=_step_of)

    def keep_state(self, state_id: str, step: int, content: bytes) -> None:
        """A resumable training as it was before its decay."""
        if not any(entry.is_whole for entry in self.files.entries(f"states/{state_id}/{step}")):
            self.files.put(f"states/{state_id}/{step}", _TENSORS, content)

    def kept_steps(self, state_id: str) -> list[int]:
        """The latest first."""
        entries = self.files.entries(f"states/{state_id}", recursive=True)
        return sorted({int(entry.folder.rpartition("/")[2]) for entry in entries}, reverse=True)

    def find_state(self, task: Task, step: int, warn: Warn = log.warning) -> Snapshot | None:
        return self._first_usable(task, self.files.entries(f"states/{task.state_id}/{step}"), warn)

    def drop_checkpoints(self, weights_id: str) -> None:
        self.files.delete_folder(f"checkpoints/{weights_id}")

    def drop_stale_checkpoints(self, records: Iterable[TrialRecord]) -> None:
        """Those of workers that died between a commit and its clean-up."""
        done = {
            key for record in records if record.status == "completed" for key in record.trainings
        }
        for weights_id in done.intersection(self.files.folders("checkpoints")):
            self.drop_checkpoints(weights_id)

    def _part_of(self, record: TrialRecord, path: str | None) -> bytes:
        try:
            return self.files.get(path or "")
        except DamagedFile as error:
            raise DamagedFile(
                f"{error}. Remove {self.files.show(f'trials/{record.task.trial_id}')} and run the "
                "study again, which repeats that trial alone."
            ) from None

    def _first_usable(self, task: Task, entries: Iterable[Entry], warn: Warn) -> Snapshot | None:
        for entry in entries:
            try:
                content = self.files.get(entry.path)
            except MissingFile:
                continue
            except DamagedFile as error:
                warn(f"{error}. Trial {task.trial_id} repeats the training that it held.")
                self.files.delete(entry.path)
                continue
            header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
            note = migrations.read_training(header["__metadata__"]["note"], task.values)
            if not (training := TrainingRecord.model_validate(note)).known_fault:
                return Snapshot(entry.path, content, training)
        return None

    def _standing_record(self, trial_id: str, repair: bool) -> TrialRecord | None:
        entries = self.files.entries(f"trials/{trial_id}")
        whole = {entry.path for entry in entries if entry.is_whole}
        records = []
        for entry in (entry for entry in entries if entry.kind == _RECORD):
            try:
                record = TrialRecord.model_validate(
                    migrations.read_trial(self.files.get(entry.path))
                )
                weights = self.files.entries(f"weights/{record.task.weights_id}") if repair else []
                cut_short = {each.path for each in weights if not each.is_whole}
                for path in (record.outputs, record.weights):
                    if path in cut_short or (path and path == record.outputs and path not in whole):
                        raise DamagedFile(f"{self.files.show(path or '')} is damaged")
                records.append(record)
            except DamagedFile as error:
                then = "Its trial is run again." if repair else "The next `study run` repairs it."
                log.warning("%s. %s", error, then)
                if repair:
                    self.files.delete(entry.path)
        records = [record for record in records if not record.training.known_fault] or records
        # The first to complete stands for good. Of several failures, the last is the one to read.
        records = records if any(r.status != "failed" for r in records) else records[::-1]
        return min(records, key=lambda record: get_args(Status).index(record.status), default=None)


def _step_of(checkpoint: Entry) -> int:
    return migrations.checkpoint_step(checkpoint.kind)
