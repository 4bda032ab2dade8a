"""Which GPUs to train on, and whether a fault is a GPU's or a config's.

A CUDA error does not say which it is. So a GPU that keeps failing is taken out of use, and its
trial moves. If that trial then trains, the GPU stays out. If it also fails on a GPU that has just
trained another trial, it is recorded as failed, and the first GPU goes back into use.
"""

import logging
import math
from collections import Counter
from typing import NamedTuple

from study.planning.queue import TrialQueue
from study.store.records import Task, TrialRecord
from study.wording import counted, some_of

log = logging.getLogger(__name__)
_FAULTS_OF_A_TRIAL = 3  # before its config can be taken for the cause
_FAILING_CONFIGS = 3  # on the last GPUs, before those are taken for the cause
_ADVICE = "Check with `study check --device cuda` and nvidia-smi there, and run the study again."


class Gpu(NamedTuple):
    node_id: str
    host: str
    device_id: str  # as in CUDA_VISIBLE_DEVICES

    def __str__(self) -> str:
        return f"GPU {self.device_id} on {self.host}"


class _Fault(NamedTuple):
    gpu: Gpu
    task: Task
    error: str


class GpuHealth:
    def __init__(self, queue: TrialQueue, share: float, needs_gpu: bool = False) -> None:
        self._queue, self._needs_gpu = queue, needs_gpu
        # One passing error can hit every trial that shares the GPU.
        self._faults_allowed = math.floor(1 / share + 1e-6) if share else 1
        self._faults: list[_Fault] = []  # on each GPU, since it last trained a trial
        self._trial_faults: Counter[str] = Counter()
        self._passed_probe: set[Gpu] = set()
        self._proven: set[Gpu] = set()  # have trained a trial, and not failed since
        self._broken: dict[Gpu, str] = {}  # out of use for the rest of the run, and why
        self._faulty_configs: set[str] = set()
        self._postponed_configs: set[str] = set()
        self._warned: set[tuple[str, str]] = set()

    def out_of_use(self) -> dict[Gpu, str]:
        """Each with its last error."""
        counts = Counter(fault.gpu for fault in self._faults)
        failing = {f.gpu: f.error for f in self._faults if counts[f.gpu] > self._faults_allowed}
        return failing | self._broken

    def on_probe(self, gpu: Gpu, problem: str | None) -> bool:
        """Whether a worker on this GPU may run a trial. With a problem, it would use the CPU."""
        if gpu in self.out_of_use():
            return False
        if not problem:
            self._passed_probe.add(gpu)
        elif gpu in self._passed_probe:
            self._broken[gpu] = problem
            log.warning("%s no longer works, and is taken out of use. %s", gpu, problem)
            return False
        elif self._needs_gpu:
            self._queue.stop_reason = (
                f"The study requires a GPU, and was stopped at {gpu}. {problem} "
                "To use the CPU, add --set resources.gpus=0."
            )
            return False
        elif (gpu.node_id, problem) not in self._warned:
            self._warned.add((gpu.node_id, problem))
            log.warning(
                "Trials train on the CPU in place of %s, and of any there that fail alike. %s "
                "With `resources: {require_gpu: true}`, this stops the study.",
                gpu,
                problem,
            )
        return True

    def on_fault(self, gpu: Gpu, task: Task, error: str) -> None:
        self._trial_faults[task.trial_id] += 1
        if task.config_id in self._faulty_configs or (
            gpu in self._proven and self._trial_faults[task.trial_id] >= _FAULTS_OF_A_TRIAL
        ):
            self._blame_config(task, error)
            return
        was_in_use = gpu not in self.out_of_use()
        self._proven.discard(gpu)
        self._faults.append(_Fault(gpu, task, error))
        self._queue.requeue(task)
        log.warning(
            "%s failed: %s. Trial %s resumes from its checkpoint.", gpu, error, task.trial_id
        )
        if was_in_use and gpu in self.out_of_use():
            log.warning("%s keeps failing, and is taken out of use.", gpu)

    def on_record(self, gpu: Gpu, record: TrialRecord) -> None:
        if record.status not in ("completed", "pruned") or record.reused_weights:
            return
        out = self.out_of_use()
        for fault in self._faults:
            if fault.task == record.task and fault.gpu != gpu and fault.gpu in out:
                self._broken[fault.gpu] = fault.error
        self._proven.add(gpu)
        self._faulty_configs.discard(record.task.config_id)
        self._keep_faults([fault for fault in self._faults if fault.gpu != gpu])
        self._postponed_configs.clear()
        self._queue.resume_postponed()

    def try_other_configs(self) -> bool:
        """With no GPU left, only another config can show that one works. Whether one is tried."""
        out = self.out_of_use().keys() - self._broken.keys()
        faults = [fault for fault in self._faults if fault.gpu in out]
        configs = self._postponed_configs | {fault.task.config_id for fault in faults}
        if not faults or len(configs) >= _FAILING_CONFIGS:
            return False
        self._postponed_configs = configs
        for gpu, task, error in faults:
            cause = f"{gpu} kept failing, and no other GPU is left: {error}. {_ADVICE}"
            self._queue.postpone(task, cause)
        log.info("No GPU is left. Other trials go first, in case a config is the cause.")
        self._faults = [fault for fault in self._faults if fault.gpu not in out]
        return True

    def why_none_is_left(self) -> str:
        out = some_of([f"{gpu} ({error})" for gpu, error in self.out_of_use().items()])
        return (
            f"No working GPU is left for a trial, so the study stopped. Out of use: {out}. "
            f"{_ADVICE} CUDA_VISIBLE_DEVICES can hide a bad GPU from Ray."
        )

    def _blame_config(self, task: Task, error: str) -> None:
        self._faulty_configs.add(task.config_id)
        self._keep_faults([f for f in self._faults if f.task.config_id != task.config_id])
        faults = counted(self._trial_faults[task.trial_id], "time")
        self._queue.fail(
            task,
            f"It caused a CUDA error {faults}, and its config fails on a GPU that trains others: "
            f"{error}. Run it with `study train` and CUDA_LAUNCH_BLOCKING=1 to find the cause.",
        )

    def _keep_faults(self, faults: list[_Fault]) -> None:
        before, self._faults = self.out_of_use(), faults
        for gpu in before.keys() - self.out_of_use().keys():
            log.info("%s is back in use.", gpu)
