"""The Tune trainable: it runs one attempt after another in the same process."""

import math
import socket
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import ray
from ray import tune

from study.data.info import CorpusInfo
from study.errors import StudyError
from study.execution.gpu_health import Gpu
from study.execution.tune.cluster import SHARED_STORE_ADVICE
from study.prepare.corpus import PreparedCorpus
from study.prepare.inputs import TrialData
from study.spec.schema import Resources
from study.store.records import ConfigData, Progress, Task
from study.store.store import Store

if TYPE_CHECKING:
    from study.trial.attempt import Attempt

_IDLE_SECONDS = 1.0


@dataclass(frozen=True)
class Job:
    task: Task
    corpus: CorpusInfo
    data: ConfigData
    store: str
    resources: Resources  # as it was placed
    checkpoint_seconds: float
    has_guessed_share: bool  # which is less than a whole card
    has_guessed_graphs: bool

    def __repr__(self) -> str:
        return self.task.trial_id

    def __deepcopy__(self, _: object) -> "Job":
        return self


class Started:
    """The first report, sent before anything can hang."""


class Probed(NamedTuple):
    """From a trial that was given a GPU. The driver decides whether it may train."""

    gpu: Gpu
    problem: str | None


class Faulted(NamedTuple):
    error: str


class Misplaced(NamedTuple):
    """What `auto` chose for this key of `resources` does not suit the trial."""

    key: str
    cause: str


class Stopped(NamedTuple):
    warning: str | None = None


class Fatal(NamedTuple):
    error: str


# None is from an idle worker.
Report = Started | Probed | Progress | Faulted | Misplaced | Stopped | Fatal | None


class Worker(tune.Trainable):
    """It imports torch only in its methods, since the driver imports this class."""

    def setup(self, config: dict[str, Any]) -> None:
        self._store: Store | None = None
        self._loaded: dict[ConfigData, TrialData] = {}  # that of the last trial
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._job: Job = new_config["job"]
        self._attempt: Attempt | None = None
        self._next_step: Callable[[], Report] = self._report_start
        return True

    def step(self) -> dict[str, Report]:
        return {"report": self._next_step()}

    def save_and_stop(self) -> None:
        """In the next step, which Tune waits for. It would kill `cleanup` after 10 s."""
        self._next_step = self._save

    def idle(self) -> None:
        """Hold on to the GPU and run nothing, so that Ray cannot give it to another trial."""
        self._attempt, self._next_step = None, lambda: time.sleep(_IDLE_SECONDS)

    @cached_property
    def _probed(self) -> Probed:
        from study.nmt import devices

        node_id = ray.get_runtime_context().get_node_id()
        gpu = Gpu(node_id, socket.gethostname(), str(ray.get_gpu_ids()[0]))
        if not (problem := devices.probe_gpu()):
            devices.limit_gpu_share(self._job.resources.gpus or 1)
        return Probed(gpu, problem)

    def _report_start(self) -> Report:
        self._next_step = self._report_probe if self._job.resources.gpus else self._advance
        return Started()

    def _report_probe(self) -> Report:
        self._next_step = self._advance
        return self._probed

    def _advance(self) -> Report:
        from study.nmt import devices
        from study.trial.attempt import DeviceFault, WrongGuess

        try:
            self._attempt = self._attempt or self._begin()
            with devices.threads(math.ceil(self._job.resources.cpus)):
                return self._attempt.advance()
        except WrongGuess as wrong:
            self._attempt = None
            return Misplaced(wrong.key, wrong.cause)
        except DeviceFault as fault:
            return Faulted(str(fault))
        except StudyError as error:
            self._attempt = None
            return Fatal(str(error))

    def _save(self) -> Report:
        try:
            if self._attempt:
                self._attempt.save_checkpoint()
        except StudyError as error:
            return Stopped(f"Trial {self._job.task.trial_id} saved no last checkpoint. {error}")
        return Stopped()

    def _begin(self) -> "Attempt":
        from study.production.timing import timer_for
        from study.trial.attempt import Attempt, Guesses

        job = self._job
        try:
            self._store = self._store or Store(job.store)
        except StudyError as error:  # on a node that joined after the first check
            raise StudyError(
                f"A worker cannot use the store: {error} {SHARED_STORE_ADVICE}"
            ) from None
        device, note = "cuda" if job.resources.gpus else "cpu", ""
        if job.resources.gpus and self._probed.problem:
            device, note = (
                "cpu",
                f" (given GPU {self._probed.gpu.device_id}, which torch cannot use)",
            )
        if job.data not in self._loaded:
            context, corpus = (
                ray.get_runtime_context(),
                PreparedCorpus(self._store.files, job.corpus),
            )
            on_node = Path(context.get_temp_dir(), context.get_session_name(), "nmt-study")
            self._loaded = {job.data: corpus.load(job.data, node_folder=on_node)}
        return Attempt(
            job.task,
            self._loaded[job.data],
            self._store.trials,
            device,
            timer_for(job.task.runtime),
            job.checkpoint_seconds,
            bool(job.resources.cuda_graphs),
            note,
            Guesses(job.has_guessed_share, job.has_guessed_graphs),
        )
