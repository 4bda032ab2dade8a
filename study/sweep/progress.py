"""Progress on standard error: a live table on a terminal, and plain lines elsewhere."""

import logging
import sys
import time
from collections import defaultdict
from statistics import fmean
from typing import Self

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from study.analysis.labels import config_labels, show_duration
from study.spec.measures import MEASURES, show_measure
from study.sweep.schedule import Schedule

log = logging.getLogger(__name__)
_REFRESH_SECONDS = 0.5
_QUIET_SECONDS = 60.0
_MOST_ROWS = 16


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
            self._labels = config_labels(self._plan.study)
        return self._labels[config_id]

    def _table(self) -> Table:
        table = Table("Running", "Seed", "", box=None, caption_justify="left", expand=True)
        table.caption = Text(self._summary())
        for trial_id, share in list(self._schedule.running.items())[:_MOST_ROWS]:
            task = self._plan.tasks[trial_id]
            bar = ProgressBar(total=1, completed=share, width=20)
            table.add_row(Text(self._label(task.config_id)), str(task.seed), bar)
        return table

    def _summary(self) -> str:
        schedule, done = self._schedule, len(self._plan.results)
        parts = [f"{done} of {done + schedule.trials_left} trials done"]
        scores = defaultdict(list)
        for record in self._plan.results.values():
            if self._objective in record.metrics:
                scores[record.task.config_id].append(record.metrics[self._objective])
        if scores:
            best = max(scores, key=lambda c: MEASURES[self._objective].better * fmean(scores[c]))
            score = show_measure(self._objective, fmean(scores[best]))
            parts.append(f"best so far {score} ({self._label(best)})")
        under_way = sum(schedule.running.values())
        if schedule.trials_left and (progress := len(schedule.finished) + under_way) > 0.05:
            left = (schedule.trials_left - under_way) / progress
            parts.append(f"about {show_duration(left * (time.monotonic() - self._started))} left")
        return "; ".join(parts)
