"""Progress: a live table on a terminal or in a notebook, and plain lines elsewhere."""

import logging
import time
from collections import defaultdict
from itertools import chain
from statistics import fmean
from typing import Self

from study.analysis.findings import Findings
from study.analysis.labels import labels_of
from study.planning.queue import TrialQueue
from study.render.document import Table
from study.render.formats.live import live_view
from study.render.formats.terminal import show_table
from study.render.sections.running import running_table
from study.spec.measures import measure_title, show_measure
from study.store.records import PickRequest, Task, TrialRecord
from study.wording import show_duration

log = logging.getLogger(__name__)
_REFRESH_SECONDS = 0.5
_QUIET_SECONDS = 60.0
_OVERRUN = 2
_RANKING_SHARE = 0.02  # of the driver's time, which a large study's ranking would otherwise fill


class ProgressDisplay:
    def __init__(self, queue: TrialQueue) -> None:
        self._queue, self._plan = queue, queue.plan
        self._objective = self._plan.spec.objective[0]
        self._live = live_view() if log.isEnabledFor(logging.INFO) else None
        self._started = self._shown = time.monotonic()
        self._announced = 0
        self._labels: dict[str, str] = {}
        self._request = queue.store.last_readable_pick(self._plan.spec.name) or PickRequest()
        self._best, self._ranked, self._next_ranking = "", 0, 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._announce()
        if self._live:
            self._live.close()

    def update(self) -> None:
        waited = time.monotonic() - self._shown
        if waited < _REFRESH_SECONDS:
            return
        if self._announce() or self._live or waited > _QUIET_SECONDS:
            self._shown = time.monotonic()
            if self._live:
                self._live.show(self._table(), self._summary())
            elif waited > _QUIET_SECONDS and self._queue.running:
                log.info("%s\n%s", show_table(self._table()), self._summary())
            else:
                log.info("%s", self._summary())

    def _announce(self) -> bool:
        new = self._queue.finished[self._announced :]
        self._announced += len(new)
        for record in new:
            name = f"{self._label(record.task.config_id)}, seed {record.task.seed}"
            if record.error:
                log.info("%s: %s. %s", name, record.status, record.error)
            elif not self._live:
                score = show_measure(self._objective, record.metrics.get(self._objective))
                log.info("%s: %s %s", name, measure_title(self._objective), score)
        return bool(new)

    def _label(self, config_id: str) -> str:
        if config_id not in self._labels:
            self._labels = labels_of(self._plan.study)
        return self._labels[config_id]

    def _table(self) -> Table:
        running, study = self._queue.running, self._plan.study
        configs = (study.trials[trial_id].config_id for trial_id in running)
        return running_table(study, {key: self._label(key) for key in configs}, running)

    def _best_so_far(self) -> str:
        plan, started = self._plan, time.monotonic()
        if len(plan.results) != self._ranked and started >= self._next_ranking:
            results = self._queue.planner.results()
            pick, self._best = Findings(results, self._request).pick, ""
            if pick:
                mean = results.configs[pick.config.config_id].mean(self._objective)
                score = show_measure(self._objective, mean)
                self._best = f"best so far {score} ({pick.config.label})"
            self._ranked = len(plan.results)
            self._next_ranking = started + (time.monotonic() - started) / _RANKING_SHARE
        return self._best

    def _summary(self) -> str:
        queue, done = self._queue, len(self._plan.results)
        parts = [f"{done} of {done + queue.trials_left} trials done"]
        if best := self._best_so_far():
            parts.append(best)
        if left := time_left(queue, time.monotonic() - self._started):
            parts.append(f"about {show_duration(left)} left")
        return "; ".join(parts)


def time_left(queue: TrialQueue, elapsed: float) -> float | None:
    """For the trials planned so far.

    One with `epochs: auto` should end where its config's other seeds did, or else where all did.
    If it runs far past that, its end is unknown.
    """
    by_config = defaultdict(list)
    for record in filter(_ended_by_itself, queue.finished):
        by_config[record.task.config_id].append(_last_step(record))
    usual = fmean(chain(*by_config.values())) if by_config else 0.0
    # A config's work, in trials of the usual length.
    work = defaultdict(lambda: 1.0, {key: fmean(own) / usual for key, own in by_config.items()})
    done = sum(
        work[record.task.config_id] * _share_of_this_run(queue, record.task, _last_step(record))
        for record in queue.finished
    )
    left = queue.trials_left + sum(work[task.config_id] - 1 for task in queue.trials_to_start)
    for trial_id, running in queue.running.items():
        task, share = queue.plan.tasks[trial_id], running.share_done
        if task.values.get("epochs") == "auto":
            if running.step >= _OVERRUN * usual * work[task.config_id]:
                return None
            share = max(share, min(running.step / (usual * work[task.config_id]), 0.95))
        under_way = work[task.config_id] * (share + running.is_reverse) / len(task.directions)
        done += under_way * _share_of_this_run(queue, task, running.step)
        left += work[task.config_id] - 1 - under_way
    return elapsed * left / done if done > 0.05 else None


def _share_of_this_run(queue: TrialQueue, task: Task, step: int) -> float:
    """Of a trial's updates so far. Those before its checkpoint took none of this run's time."""
    return max(0.0, 1 - queue.earlier_steps.get(task.trial_id, 0) / max(step, 1))


def _last_step(record: TrialRecord) -> int:
    return record.training.curve[-1].step if record.training.curve else 0


def _ended_by_itself(record: TrialRecord) -> bool:
    return record.status == "completed" and record.training.converged is not None
