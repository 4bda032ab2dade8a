"""Sentence scores of the user's own metrics. They lie apart from trials, and change no id."""

import logging
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from study.data.pairs import Pairs
from study.metrics.aggregate import Array
from study.metrics.user_metrics import UserMetric
from study.spec.identity import digest_of
from study.store.files import DamagedFile, Files
from study.store.outputs import Outputs
from study.store.records import TrialRecord

log = logging.getLogger(__name__)
_KIND = "outputs.parquet"


class UserScores:
    """`origin` names some translations: it is a record's `outputs`, or a baseline's key."""

    def __init__(self, files: Files, metrics: Sequence[UserMetric]) -> None:
        self._files, self._metrics = files, metrics

    def add(
        self,
        origin: str,
        hypotheses: Callable[[], Mapping[str, Sequence[str]]],
        pairs_of: Callable[[str], Pairs],
    ) -> None:
        """Runs the metrics that have no stored scores yet."""
        for metric in (each for each in self._metrics if not self._find(each, origin)):
            scores = {
                name: metric.score(lines, pairs_of(name))[:, None]
                for name, lines in hypotheses().items()
            }
            self._files.put(_folder(metric, origin), _KIND, Outputs(statistics=scores).to_bytes())

    def statistics(self, origin: str) -> dict[str, Array]:
        """Named SET_METRIC: each sentence's score, and a 1 that counts it."""
        return {
            f"{name}_{metric.name}": np.column_stack([scores, np.ones(len(scores))])
            for metric in self._metrics
            for name, scores in self._find(metric, origin).items()
        }

    def missing(self, origins: Sequence[str]) -> set[str]:
        """The metrics that any of these has no scores for."""
        return {m.name for m in self._metrics if not all(self._find(m, each) for each in origins)}

    def with_means(self, record: TrialRecord) -> TrialRecord:
        """A copy with the stored scores' means, as if they were its own."""
        if not (self._metrics and record.outputs):
            return record
        metrics, further = dict(record.metrics), {k: dict(v) for k, v in record.set_scores.items()}
        for metric in self._metrics:
            for name, scores in self._find(metric, record.outputs).items():
                if name in further:
                    further[name][metric.name] = float(scores.mean())
                else:
                    metrics[f"{name}_{metric.name}"] = float(scores.mean())
        return record.model_copy(update={"metrics": metrics, "set_scores": further})

    def is_scored(self, record: TrialRecord) -> bool:
        """Of a record from `with_means`."""
        return not record.outputs or all(f"valid_{m.name}" in record.metrics for m in self._metrics)

    def _find(self, metric: UserMetric, origin: str) -> dict[str, Array]:
        for entry in self._files.entries(_folder(metric, origin), _KIND):
            try:
                return Outputs.from_bytes(self._files.get(entry.path), texts=False).statistics
            except DamagedFile as error:
                log.warning("%s. The next `study run` scores it again.", error)
        return {}


def _folder(metric: UserMetric, origin: str) -> str:
    return f"metrics/{metric.key}/{digest_of(origin)}"
