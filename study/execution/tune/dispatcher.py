"""Giving a queue's trials to workers, and acting on what they report."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import ray

from study.errors import StudyError
from study.execution.gpu_health import Gpu, GpuHealth
from study.execution.tune.cluster import Placement, capacities
from study.execution.tune.tokenizing import tokenize
from study.execution.tune.worker import Fatal, Faulted, Job, Misplaced, Probed, Report, Stopped
from study.execution.watchdog import Watchdog
from study.planning.queue import TrialQueue
from study.store.records import ConfigData, Progress, Task
from study.wording import counted

log = logging.getLogger(__name__)
_RECOUNT_SECONDS = 5.0
_STOP_SECONDS = 240.0  # within the warning that recipes/slurm.sh asks Slurm for
_NEW_NODE_SECONDS = 600.0


@dataclass
class _Assignment:
    task: Task
    gpu: Gpu | None = None
    has_progress: bool = False
    worker: Any = None


class Dispatcher:
    """A `key` names one attempt at a trial. `tick` returns whether the study is to continue."""

    def __init__(self, queue: TrialQueue, placement: Placement, tick: Callable[[], bool]) -> None:
        self.queue, self._placement, self._tick = queue, placement, tick
        self._health = GpuHealth(queue, placement.gpus, placement.needs_gpu)
        self._watchdog = Watchdog()
        self._assigned: dict[str, _Assignment] = {}
        self._idle: dict[str, Gpu] = {}  # workers that hold a GPU and have no trial
        self._eager: set[str] = set()  # the configs whose graphs have failed
        self._tokenized: set[ConfigData] = set()
        self._nodes, self._counted = capacities(), time.monotonic()
        self._stopping_since: float | None = None
        self._without_gpus_since: float | None = None

    @property
    def is_stopping(self) -> bool:
        return self._stopping_since is not None or bool(self.queue.stop_reason)

    def next_job(self, key: str) -> Job | None:
        if self.is_stopping:
            return None
        if len(self.queue.running) >= self._placement.most_running(self._slots()):
            return None
        if not (task := self.queue.next_task()):
            return None
        plan = self.queue.plan
        # Only a search that draws vocabularies comes to one that is not ready.
        if (data := plan.study.configs[task.config_id].data) not in self._tokenized:
            try:
                for own in data.directions:
                    tokenize(plan.corpus, own, self._placement)
            except StudyError:
                self.queue.requeue(task)
                raise
            self._tokenized.add(data)
        self._assigned[key] = _Assignment(task)
        asked, resources = plan.spec.resources, self._placement.as_resources()
        if asked.cuda_graphs is None and (task.sources or task.config_id in self._eager):
            resources = resources.model_copy(update={"cuda_graphs": False})
        return Job(
            task,
            plan.study.corpus,
            data,
            self.queue.store.files.location,
            resources,
            plan.spec.checkpoint_seconds,
            has_guessed_share=asked.gpus is None and 0 < self._placement.gpus < 1,
            has_guessed_graphs=asked.cuda_graphs is None and bool(resources.cuda_graphs),
        )

    def on_report(self, key: str, worker: Any, report: Report) -> bool:
        """Whether the worker is to take another step. If not, it is free for another trial."""
        if key in self._idle:
            self._replace_unless_out_of_use(key, worker)
            return True
        if not (assignment := self._assigned.pop(key, None)):  # it hung, and is being killed
            return True
        assignment.worker, trial_id = worker, assignment.task.trial_id
        goes_on = self._act_on(key, assignment, report)
        if key not in self._assigned:
            self._watchdog.forget(trial_id)
        elif isinstance(report, Progress):
            is_training = report.running.share_done < 1
            self._watchdog.heard(trial_id, "training" if is_training else "evaluating")
        else:
            self._watchdog.heard(trial_id, "starting")
        return goes_on

    def _act_on(self, key: str, assignment: _Assignment, report: Report) -> bool:
        worker = assignment.worker
        match report:
            case Probed(gpu, problem) if not self._health.on_probe(gpu, problem):
                self.queue.requeue(assignment.task)
                self._make_idle(key, worker, gpu)
                return True
            case Probed(gpu, _):
                assignment.gpu = gpu
            case Progress() if not self._on_advanced(assignment, report):
                return False
            case Faulted(error) if assignment.gpu:
                self._health.on_fault(assignment.gpu, assignment.task, error)
                self._make_idle(key, worker, assignment.gpu)
                return True
            case Faulted():  # with no GPU to answer for it, this counts as a lost worker
                ray.kill(worker)
            case Misplaced():
                self._on_misplaced(assignment.task, report)
                ray.kill(worker)  # a failed capture may have left CUDA unusable there
                return True
            case Stopped(warning):
                if warning:
                    log.warning("%s", warning)
                return False
            case Fatal(error):
                self.queue.stop_reason = self.queue.stop_reason or error
                return False
        self._assigned[key] = assignment
        if self.is_stopping:
            worker.save_and_stop.remote()
        return True

    def on_lost(self, key: str) -> None:
        self._idle.pop(key, None)
        if assignment := self._assigned.pop(key, None):
            self._watchdog.forget(assignment.task.trial_id)
            if not self.is_stopping:
                self.queue.on_lost(assignment.task)
            elif assignment.has_progress:
                log.warning("Trial %s lost its worker as it stopped.", assignment.task.trial_id)

    def is_done(self) -> bool:
        """Called often. After a request to stop, it waits for the trials' checkpoints."""
        if self._tick() and not self.is_stopping:
            self._check_gpus_left()
            self._restart_hung()
            # Tune would wait for idle workers.
            return bool(self._idle) and not self.queue.running and not self.queue.has_work()
        unsaved = counted(count := sum(a.has_progress for a in self._assigned.values()), "trial")
        if self._stopping_since is None:
            self._stopping_since = time.monotonic()
            if count:
                log.info("Stopping, and saving a checkpoint of %s.", unsaved)
        if count and time.monotonic() - self._stopping_since > _STOP_SECONDS:
            log.warning("After %d s, %s had saved no last checkpoint.", _STOP_SECONDS, unsaved)
            self._assigned.clear()
            return True
        return not count

    def _restart_hung(self) -> None:
        for trial_id, seconds in self._watchdog.take_hung().items():
            key = next(key for key, a in self._assigned.items() if a.task.trial_id == trial_id)
            assignment = self._assigned.pop(key)
            ray.kill(assignment.worker)
            self.queue.on_hung(assignment.task, seconds)

    def _on_advanced(self, assignment: _Assignment, report: Progress) -> bool:
        """Whether the trial continues."""
        task = assignment.task
        assignment.has_progress, self._without_gpus_since = True, None
        for warning in report.warnings:
            log.warning("%s", warning)
        if report.record:
            self.queue.on_record(report.record)
        elif self.queue.on_progress(task, report.running, report.training):
            return True
        if assignment.gpu:
            self._health.on_record(assignment.gpu, self.queue.plan.results[task.trial_id])
        return False

    def _on_misplaced(self, task: Task, report: Misplaced) -> None:
        if report.key == "gpus":
            share = f"{self._placement.gpus:g} of a GPU"
            log.info("Trial %s ran out of memory in %s, and will get more.", task.trial_id, share)
            self.queue.set_aside(task)
            return
        if task.config_id not in self._eager:
            log.info("Config %s runs without CUDA graphs: %s.", task.config_id, report.cause)
        self._eager.add(task.config_id)
        self.queue.requeue(task)

    def _make_idle(self, key: str, worker: Any, gpu: Gpu) -> None:
        self._idle[key] = gpu
        worker.idle.remote()
        self._check_gpus_left()
        self._replace_unless_out_of_use(key, worker)

    def _replace_unless_out_of_use(self, key: str, worker: Any) -> None:
        """After a fault, only a new process can use CUDA."""
        if self._idle[key] not in self._health.out_of_use():
            ray.kill(worker)

    def _slots(self) -> int:
        """How many trials the nodes can run at once. An idle worker also keeps its CPUs."""
        if time.monotonic() - self._counted > _RECOUNT_SECONDS:
            self._nodes, self._counted = capacities(), time.monotonic()
        free = {node_id: dict(capacity) for node_id, capacity in self._nodes.items()}
        for gpu in self._health.out_of_use():
            if node := free.get(gpu.node_id):
                node["GPU"] -= 1
                node["CPU"] -= self._placement.cpus * [*self._idle.values()].count(gpu)
        return sum(map(self._placement.fitting, free.values()))

    def _check_gpus_left(self) -> None:
        if self.is_stopping or not self._health.out_of_use() or self._slots():
            return
        # A trial that still runs on a shared GPU may yet show that the GPU works.
        if any(assignment.gpu for assignment in self._assigned.values()):
            return
        if not self.queue.trials_left or self._health.try_other_configs():
            return
        if self._placement.autoscales:
            if self._without_gpus_since is None:
                self._without_gpus_since = time.monotonic()
                log.warning("No working GPU is left. Waiting for the cluster to add a node.")
            if time.monotonic() - self._without_gpus_since < _NEW_NODE_SECONDS:
                return
        self.queue.stop_reason = self._health.why_none_is_left()
