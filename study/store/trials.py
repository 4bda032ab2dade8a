"""Trials' records, outputs, weights and checkpoints."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import get_args

from study.store.files import DamagedFile, Entry, Files
from study.store.outputs import Outputs
from study.store.records import Status, TrialRecord

log = logging.getLogger(__name__)
_RECORD, _TENSORS = "record.json", "safetensors"


class Trials:
    def __init__(self, files: Files) -> None:
        self.files = files

    def commit(self, record: TrialRecord, outputs: Outputs | None = None) -> None:
        """The record goes last: until it is there, the trial has not happened."""
        folder = f"trials/{record.task.trial_id}"
        if outputs:
            record.outputs = self.files.put(folder, "outputs.parquet", outputs.to_bytes())
        self.files.put(folder, _RECORD, record.model_dump_json().encode())
        if record.status != "failed":
            self.drop_checkpoints(record.task.weights_id)

    def find(self, trial_id: str) -> TrialRecord | None:
        return self._standing_record(self.files.entries(f"trials/{trial_id}"), set(), mend=False)

    def load(self, wanted: Collection[str] | None, mend: bool = False) -> dict[str, TrialRecord]:
        """The record that stands for each trial. `mend` clears damage, so that it is run again."""
        by_trial = defaultdict(list)
        for entry in self.files.entries("trials", recursive=True):
            if wanted is None or entry.folder.removeprefix("trials/") in wanted:
                by_trial[entry.folder].append(entry)
        weights = self.files.entries("weights", recursive=True) if mend else []
        cut_short = {entry.path for entry in weights if not entry.is_whole}
        with ThreadPoolExecutor(1 if self.files.is_local else 16) as pool:
            found = pool.map(
                lambda own: self._standing_record(own, cut_short, mend), by_trial.values()
            )
        return {record.task.trial_id: record for record in found if record}

    def outputs(self, record: TrialRecord, texts: bool = True, numbers: bool = True) -> Outputs:
        return Outputs.from_bytes(self._part_of(record, record.outputs), texts, numbers)

    def weights(self, record: TrialRecord) -> bytes:
        return self._part_of(record, record.weights)

    def save_weights(self, weights_id: str, content: bytes) -> str:
        return self.files.put(f"weights/{weights_id}", _TENSORS, content)

    def find_weights(self, weights_id: str) -> tuple[str, bytes] | None:
        return self._first_readable(self.files.entries(f"weights/{weights_id}"))

    def save_checkpoint(self, weights_id: str, content: bytes) -> None:
        self.files.replace(f"checkpoints/{weights_id}", _TENSORS, content)

    def find_checkpoint(self, weights_id: str) -> bytes | None:
        found = self._first_readable(reversed(self.files.entries(f"checkpoints/{weights_id}")))
        return found[1] if found else None

    def drop_checkpoints(self, weights_id: str) -> None:
        self.files.delete_folder(f"checkpoints/{weights_id}")

    def drop_stale_checkpoints(self, records: Iterable[TrialRecord]) -> None:
        """Those of workers that died between a commit and its clean-up."""
        done = {record.task.weights_id for record in records if record.status == "completed"}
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

    def _first_readable(self, entries: Iterable[Entry]) -> tuple[str, bytes] | None:
        for entry in entries:
            try:
                return entry.path, self.files.get(entry.path)
            except DamagedFile:
                self.files.delete(entry.path)
        return None

    def _standing_record(
        self, entries: list[Entry], cut_short: set[str], mend: bool
    ) -> TrialRecord | None:
        whole = {entry.path for entry in entries if entry.is_whole}
        records = []
        for entry in (entry for entry in entries if entry.kind == _RECORD):
            try:
                record = TrialRecord.model_validate_json(self.files.get(entry.path))
                for path in (record.outputs, record.weights):
                    if path in cut_short or (path and path == record.outputs and path not in whole):
                        raise DamagedFile(f"{self.files.show(path or '')} is damaged")
                records.append(record)
            except DamagedFile as error:
                then = "Its trial is run again." if mend else "The next `study run` mends it."
                log.warning("%s. %s", error, then)
                if mend:
                    self.files.delete(entry.path)
        # The first to complete stands for good. Of several failures, the last is the one to read.
        records = records if any(r.status != "failed" for r in records) else records[::-1]
        return min(records, key=lambda record: get_args(Status).index(record.status), default=None)
