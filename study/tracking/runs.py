"""A trial as a tracker sees it, and what a tracker must do."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from study.store.records import Task, TrainingRecord, TrialRecord

Points = dict[tuple[str, int], float]  # by name and step
_OF_VALIDATION = ("valid_perplexity", "valid_accuracy", "valid_greedy_bleu", "valid_greedy_cut")
_CURVES = ("epoch", "loss", *_OF_VALIDATION)


@dataclass(frozen=True)
class Run:
    task: Task
    name: str
    status: str  # a record's, or running, or stopped
    curves: Points
    scores: dict[str, float] = field(default_factory=dict)

    @property
    def last_step(self) -> int:
        return max((step for _, step in self.curves), default=0)

    @property
    def points(self) -> Points:
        return self.curves | {(f"final/{n}", self.last_step): v for n, v in self.scores.items()}

    def missing_from(self, sent: Points) -> Points:
        """A final score changes when a user's metric is edited. Trackers may round to fp32."""
        return {
            key: value
            for key, value in self.points.items()
            if key not in sent
            or (key not in self.curves and not math.isclose(value, sent[key], rel_tol=1e-6))
        }


def curves_of(training: TrainingRecord) -> Points:
    values = ((name, point) for point in training.curve for name in _CURVES)
    return {(n, p.step): getattr(p, n) for n, p in values if getattr(p, n) is not None}


def scores_of(record: TrialRecord) -> dict[str, float]:
    of_sets = record.set_scores.items()
    return record.metrics | {f"{s}/{n}": v for s, scores in of_sets for n, v in scores.items()}


class Tracker(ABC):
    @abstractmethod
    def send(self, run: Run) -> None:
        """Add what the trial's own run lacks. So sending it twice, or after a kill, is harmless."""
