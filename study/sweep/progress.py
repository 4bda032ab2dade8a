"""Progress on standard error: a live table on a terminal, and plain lines elsewhere."""

import logging
import sys
import time
from typing import Self

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from study.analysis.findings import Findings
from study.analysis.results import Results
from study.designs import design_of
from study.spec.measures import show_measure
from study.store.records import PickRequest
from study.sweep.schedule import Schedule
from study.wording import show_duration

log = logging.getLogger(__name__)
_REFRESH_SECONDS = 0.5
_QUIET_SECONDS = 60.0
_MOST_ROWS = 16
_RANKING_SHARE = 0.02  # of the driver's time, which a large study's ranking would otherwise fill


class ProgressDisplay:
    def __init__(self, schedule: Schedule) -> None:
        self._schedule, self._plan = schedule, schedule.plan
        self._objective = self._plan.spec.objective[0]
        is_live = sys.stderr.isatty() and log.isEnabledFor(logging.INFO)
        console = Console(stderr=True)
        self._live = (
            Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False)
            if is_live
            else None
        )
        self._started = self._shown = time.monotonic()
        self._announced = 0
        self._labels: dict[str, str] = {}
        self._request = schedule.store.last_readable_pick(self._plan.spec.name) or PickRequest()
        self._best, self._ranked, self._next_ranking = "", 0, 0.0

    def __enter__(self) -> Self:
        if self._live:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._announce()
        if self._live:
            self._live.stop()

    def update(self) -> None:
        waited = time.monotonic() - self._shown
        if waited < _REFRESH_SECONDS:
            return
        if self._announce() or self._live or waited > _QUIET_SECONDS:
            self._shown = time.monotonic()
            if self._live:
                self._live.update(self._table(), refresh=True)
            else:
                log.info("%s", self._summary())

    def _announce(self) -> bool:
        new = self._schedule.finished[self._announced :]
        self._announced += len(new)
        for record in new:
            name = f"{self._label(record.task.config_id)}, seed {record.task.seed}"
            if record.error:
                log.info("%s: %s. %s", name, record.status, record.error)
            elif not self._live:
                score = show_measure(self._objective, record.metrics.get(self._objective))
                log.info("%s: %s %s", name, self._objective, score)
        return bool(new)

    def _label(self, config_id: str) -> str:
        if config_id not in self._labels:
            self._labels = design_of(self._plan.spec).labels(self._plan.study)
        return self._labels[config_id]

    def _table(self) -> Table:
        table = Table("Running", "Seed", "", box=None, caption_justify="left", expand=True)
        table.caption = Text(self._summary())
        for trial_id, share in list(self._schedule.running.items())[:_MOST_ROWS]:
            task = self._plan.tasks[trial_id]
            bar = ProgressBar(total=1, completed=share, width=20)
            table.add_row(Text(self._label(task.config_id)), str(task.seed), bar)
        return table

    def _best_so_far(self) -> str:
        plan, started = self._plan, time.monotonic()
        if len(plan.results) != self._ranked and started >= self._next_ranking:
            pick = Findings(
                Results(self._schedule.store, plan.study, plan.results), self._request
            ).pick
            self._best = ""
            if pick:
                score = show_measure(self._objective, pick.config.mean(self._objective))
                self._best = f"best so far {score} ({pick.config.label})"
            self._ranked = len(plan.results)
            self._next_ranking = started + (time.monotonic() - started) / _RANKING_SHARE
        return self._best

    def _summary(self) -> str:
        schedule, done = self._schedule, len(self._plan.results)
        parts = [f"{done} of {done + schedule.trials_left} trials done"]
        if best := self._best_so_far():
            parts.append(best)
        under_way = sum(schedule.running.values())
        if schedule.trials_left and (progress := len(schedule.finished) + under_way) > 0.05:
            left = (schedule.trials_left - under_way) / progress
            parts.append(f"about {show_duration(left * (time.monotonic() - self._started))} left")
        return "; ".join(parts)
