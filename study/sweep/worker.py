"""The Tune trainable: it runs one attempt after another in the same process."""

import math
import os
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import ray
from ray import tune

from study.errors import StudyError
from study.store.files import StoreError
from study.store.records import Task
from study.store.store import Store
from study.sweep.cluster import SHARED_STORE_ADVICE

if TYPE_CHECKING:
    from study.trial.attempt import Attempt


@dataclass(frozen=True)
class Job:
    task: Task
    data: Any  # a reference in Ray's object store, where a node's trials share one copy
    store: str
    cpus: float
    gpus: float
    checkpoint_seconds: float

    def __repr__(self) -> str:
        return self.task.trial_id

    def __deepcopy__(self, _: object) -> "Job":
        return self


class Worker(tune.Trainable):
    def setup(self, config: dict[str, Any]) -> None:
        self._store: Store | None = None
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._job: Job = new_config["job"]
        self._attempt: Attempt | None = None
        return True

    def step(self) -> dict[str, Any]:
        from study.nmt import devices  # the driver needs no torch

        try:
            self._attempt = self._attempt or self._begin()
            with devices.threads(math.ceil(self._job.cpus)):
                progress = self._attempt.advance()
        except StudyError as error:
            self._attempt = None
            return {"done": True, "fatal": str(error)}
        return {
            "done": progress.record is not None,
            "share_done": progress.share_done,
            "training": progress.training.model_dump_json(),
            "record": progress.record.model_dump_json() if progress.record else None,
        }

    def cleanup(self) -> None:
        """A trial that is interrupted keeps its progress. One that was pruned needs none."""
        with suppress(StoreError):
            if self._attempt and self._store:
                record = self._store.trials.find(self._job.task.trial_id)
                if record is None or record.status != "pruned":
                    self._attempt.save_checkpoint()

    def _begin(self) -> "Attempt":
        from study.nmt import devices
        from study.trial.attempt import Attempt

        job = self._job
        try:
            self._store = self._store or Store(job.store)
        except StudyError as error:  # on a node that joined after the first check
            raise StudyError(
                f"A worker cannot use the store: {error} {SHARED_STORE_ADVICE}"
            ) from None
        device, note = "cpu", ""
        if ray.get_gpu_ids():
            device = devices.device_for(job.gpus)
            if device == "cuda":
                devices.limit_gpu_share(job.gpus)
            else:
                note = f" (given GPU {os.getenv('CUDA_VISIBLE_DEVICES')}, which torch cannot use)"
        trials = self._store.trials
        return Attempt(job.task, ray.get(job.data), trials, device, job.checkpoint_seconds, note)
