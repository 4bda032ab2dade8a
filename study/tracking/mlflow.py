"""An MLflow experiment for the study, with a run for each trial."""

import logging
import os
import time
from functools import cached_property
from itertools import count
from typing import Any

from study.spec.identity import digest_of
from study.tracking.runs import Points, Run, Tracker

log = logging.getLogger(__name__)
_DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",  # its own retries take minutes
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
}
_ENDS = {"completed": "FINISHED", "pruned": "KILLED", "stopped": "KILLED"}
_CONTENT = "nmt-study.content"  # of a run that has ended, to skip it without reading its curves


class MLflow(Tracker):
    def __init__(self, address: str, study: str) -> None:
        for name, value in _DEFAULTS.items():
            os.environ.setdefault(name, value)
        from mlflow import MlflowClient

        self._client, self._study = MlflowClient(address), study
        self._open: dict[str, tuple[str, Points]] = {}  # the id, and what it has

    @cached_property
    def _experiment(self) -> str:
        """A deleted experiment keeps its name, and takes no runs."""
        name, numbers = self._study, count(2)
        while known := self._client.get_experiment_by_name(name):
            if known.lifecycle_stage == "active":
                return str(known.experiment_id)
            name = f"{self._study} ({next(numbers)})"
        if name != self._study:
            log.info("MLflow's experiment '%s' was deleted, so runs go to '%s'.", self._study, name)
        return str(self._client.create_experiment(name))

    def send(self, run: Run) -> None:
        from mlflow.entities import Metric, Param

        client, task, points = self._client, run.task, run.points
        content = digest_of(run.status, sorted(points.items()))
        # Taken out, so that after an error it is read again.
        if not (known := self._open.pop(task.trial_id, None)):
            stored = self._stored(run)
            if stored.data.tags.get(_CONTENT) == content:
                return
            known = run_id, _ = stored.info.run_id, self._points_of(stored)
            client.update_run(run_id, "RUNNING")
            settings = task.values | {"seed": task.seed}
            client.log_batch(run_id, params=[Param(n, str(v)) for n, v in settings.items()])
        (run_id, sent), now = known, int(1000 * time.time())
        new = [Metric(n, v, now, step) for (n, step), v in run.missing_from(sent).items()]
        if new:
            client.log_batch(run_id, metrics=new)
        if run.status == "running":
            self._open[task.trial_id] = run_id, sent | points
            return
        client.set_terminated(run_id, _ENDS.get(run.status, "FAILED"))
        client.set_tag(run_id, "status", run.status)
        client.set_tag(run_id, _CONTENT, content)

    def _stored(self, run: Run) -> Any:
        tags = {"trial_id": run.task.trial_id, "config_id": run.task.config_id}
        runs = self._client.search_runs([self._experiment], f"tags.trial_id = '{tags['trial_id']}'")
        return runs[0] if runs else self._client.create_run(self._experiment, None, tags, run.name)

    def _points_of(self, stored: Any) -> Points:
        history = self._client.get_metric_history
        metrics = (m for name in stored.data.metrics for m in history(stored.info.run_id, name))
        return {(m.key, m.step): m.value for m in sorted(metrics, key=lambda m: m.timestamp)}
