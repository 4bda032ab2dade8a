"""Trackers are served by threads of their own, so that one that is slow or down stops nothing."""

import logging
import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Self

from study.analysis.labels import labels_of
from study.errors import require_extra
from study.spec.schema import StudySpec, Track
from study.store.records import Running, StudyRecord, Task, TrainingRecord, TrialRecord
from study.tracking.runs import Run, Tracker, curves_of, scores_of

log = logging.getLogger(__name__)
_RETRY_SECONDS = 60.0
_SILENCE_SECONDS = 30.0  # at the end, after which a tracker is left behind
_TITLES = {"tensorboard": "TensorBoard", "mlflow": "MLflow"}


def require_trackers(spec: StudySpec) -> None:
    for name in spec.track.model_dump(exclude_none=True):
        require_extra(name, name)


class Tracking:
    """Of one study, as a context. Without `track` it does nothing."""

    def __init__(self, study: StudyRecord, folder: Path) -> None:
        self._study, track, name = study, study.spec.track, study.spec.name
        self._labels: dict[str, str] = {}
        self._running: dict[str, Run] = {}
        kinds = track.model_dump(exclude_none=True)
        self._senders = [_Sender(k, partial(_connect, k, track, folder, name)) for k in kinds]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for run in [*self._running.values()]:
            self._send(replace(run, status="stopped"))
        for sender in self._senders:
            sender.close()

    def on_progress(self, task: Task, running: Running, training: TrainingRecord) -> None:
        if self._senders:
            curves = curves_of(training)
            if running.loss is not None:
                curves["recent_loss", running.step] = running.loss
            self._send(Run(task, self._name(task), "running", curves))

    def on_record(self, record: TrialRecord) -> None:
        if self._senders:
            curves, scores = curves_of(record.training), scores_of(record)
            self._send(Run(record.task, self._name(record.task), record.status, curves, scores))

    def _name(self, task: Task) -> str:
        if task.config_id not in self._labels:
            self._labels = labels_of(self._study)
        return f"{self._labels.get(task.config_id, 'base')}, seed {task.seed}"

    def _send(self, run: Run) -> None:
        self._running.pop(run.task.trial_id, None)
        if run.status == "running":
            self._running[run.task.trial_id] = run
        for sender in self._senders:
            sender.put(run)


def _connect(kind: str, track: Track, folder: Path, study: str) -> Tracker:
    if kind == "mlflow":
        from study.tracking.mlflow import MLflow

        return MLflow(track.mlflow or "", study)
    from study.tracking.tensorboard import TensorBoard

    return TensorBoard(folder / Path(track.tensorboard or "").expanduser() / study)


class _Sender:
    """Only each trial's latest state waits, so a backlog cannot outgrow the study."""

    def __init__(self, name: str, connect: Callable[[], Tracker]) -> None:
        self._title, self._connect = _TITLES[name], connect
        self._waiting: dict[str, Run] = {}
        self._changed = threading.Condition()
        self._closing, self._has_warned, self._sent = threading.Event(), False, 0
        self._thread = threading.Thread(target=self._keep_sending, daemon=True)
        self._thread.start()

    def put(self, run: Run) -> None:
        with self._changed:
            self._waiting[run.task.trial_id] = run
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closing.set()
            self._changed.notify()
        before = -1
        while self._thread.is_alive() and self._sent != before:
            before = self._sent
            self._thread.join(_SILENCE_SECONDS)
        if self._thread.is_alive():
            self._warn("it does not answer")

    def _keep_sending(self) -> None:
        tracker = None
        while run := self._next():
            was_closing = self._closing.is_set()
            try:
                tracker = tracker or self._connect()
                tracker.send(run)
                self._sent += 1
            except Exception as error:  # whatever its client raises
                self._warn(" ".join(str(error).split())[:200])
                tracker = None  # what it knows of the server may no longer hold
                if was_closing:
                    return
                with self._changed:
                    self._waiting.setdefault(run.task.trial_id, run)
                self._closing.wait(_RETRY_SECONDS)

    def _next(self) -> Run | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closing.is_set())
            return self._waiting.pop(next(iter(self._waiting))) if self._waiting else None

    def _warn(self, cause: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            log.warning(
                "Cannot send to %s (%s). No trial is affected, and the next run fills in what it "
                "misses.",
                *(self._title, cause),
            )
