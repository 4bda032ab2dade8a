"""One system's scores on each seed, with each sentence's part in them."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from study.analysis.results import Baseline, Config, System
from study.metrics.aggregate import Array, from_sentences
from study.spec.identity import digest_of, shared_training
from study.store.datasets import Dataset
from study.store.records import TrialRecord
from study.store.trials import Trials
from study.store.user_scores import UserScores


def is_on_any_set(metric: str) -> bool:
    return metric.startswith("test_")


class Scope(NamedTuple):
    """What a verdict is on: a metric, and the sets of sentences that are pooled for it."""

    metric: str
    sets: tuple[str, ...] = ()  # none for a metric such as latency

    @classmethod
    def of(cls, metric: str, test_sets: Sequence[str] = ("test",)) -> Self:
        if is_on_any_set(metric):
            return cls(metric, tuple(test_sets))
        return cls(metric, found[:1] if (found := from_sentences(metric)) else ())

    @property
    def statistics_names(self) -> list[str]:
        if is_on_any_set(self.metric):
            return [self.metric.replace("test", name, 1) for name in self.sets]
        return [self.metric]


@dataclass(frozen=True, eq=False)
class Sample:
    family: str  # samples of one family share their weights, seed by seed
    seeds: Sequence[int]
    scores: Array
    influences: Array | None = None  # by seed and sentence: see `jackknife`
    # The same seeds on other sentences, which help to tell a noisy config from an unlucky one.
    validation_scores: Array | None = None
    is_external: bool = False  # another toolkit's, so that our seed noise says nothing of it

    @property
    def arrays(self) -> dict[str, Any]:
        """The fields that have a row for each seed."""
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}

    def on(self, seeds: Collection[int]) -> Self:
        rows = [row for row, seed in enumerate(self.seeds) if seed in seeds]
        arrays = {name: array[rows] for name, array in self.arrays.items()}
        return replace(self, seeds=[self.seeds[row] for row in rows], **arrays)


def jackknife(statistics: Array, score: Callable[[Array], Array]) -> tuple[float, Array]:
    """The corpus score, and each sentence's influence. Their squares sum to its variance."""
    sums = statistics.sum(0)
    left_out = score(sums - statistics)
    return float(score(sums)), (left_out - left_out.mean()) * math.sqrt(1 - 1 / len(statistics))


class SampleReader:
    """Reads each trial's sentence statistics once, for all the `usual` scopes together."""

    def __init__(
        self, trials: Trials, dataset: Dataset, user_scores: UserScores, usual: Sequence[Scope]
    ) -> None:
        self._trials, self._dataset, self._usual = trials, dataset, usual
        self._user_scores = user_scores
        self._jackknifed: dict[tuple[str, Scope], tuple[float, Array]] = {}

    def sample(self, system: System, scope: Scope) -> Sample:
        if isinstance(system, Baseline):
            runs = [_pooled(self._of_baseline(key), scope) for key in system.runs]
            scores, influences = map(np.array, zip(*runs, strict=True))
            return Sample(system.label, range(len(runs)), scores, influences, is_external=True)
        records = [record for record in system.trials if scope.metric in record.metrics]
        family, seeds = self._family(system), [record.task.seed for record in records]
        if not scope.sets or not records:
            return Sample(family, seeds, np.array(system.scores(scope.metric)))
        jackknifed = (self._of_trial(record, scope) for record in records)
        scores, influences = map(np.array, zip(*jackknifed, strict=True))
        validation = None
        if is_on_any_set(scope.metric):
            validation = np.array(system.scores(scope.metric.replace("test", "valid", 1)))
        return Sample(family, seeds, scores, influences, validation)

    def _of_baseline(self, key: str) -> dict[str, Array]:
        return self._dataset.baseline(key).statistics | self._user_scores.statistics(key)

    def _family(self, config: Config) -> str:
        return digest_of(shared_training(config.values), config.role == "confirm")

    def _of_trial(self, record: TrialRecord, scope: Scope) -> tuple[float, Array]:
        trial_id = record.task.trial_id
        if (trial_id, scope) not in self._jackknifed:
            statistics = self._trials.outputs(record, texts=False).statistics
            statistics |= self._user_scores.statistics(record.outputs or "")
            for each in {scope, *self._usual}:
                is_there = each.sets and statistics.keys() >= set(each.statistics_names)
                if is_there and (trial_id, each) not in self._jackknifed:
                    self._jackknifed[trial_id, each] = _pooled(statistics, each)
        return self._jackknifed[trial_id, scope]


def _pooled(statistics: Mapping[str, Array], scope: Scope) -> tuple[float, Array]:
    joined = np.concatenate([statistics[name] for name in scope.statistics_names])
    found = from_sentences(scope.metric)
    assert found is not None
    return jackknife(joined, found[1])
