"""A system's stored sentence statistics, as a sample for a verdict."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from study.analysis.results import Baseline, Config, Reader, System
from study.metrics.aggregate import Array, from_sentences
from study.spec.identity import digest_of, shared_training
from study.spec.schema import StudySpec
from study.stats.samples import Sample, jackknife
from study.store.records import TrialRecord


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
        return cls(metric, source[:1] if (source := from_sentences(metric)) else ())

    @classmethod
    def of_verdicts(cls, spec: StudySpec) -> Self:
        return cls.of(spec.verdict_metric, spec.verdict_sets)

    @property
    def statistics_names(self) -> list[str]:
        if is_on_any_set(self.metric):
            return [self.metric.replace("test", name, 1) for name in self.sets]
        return [self.metric]


class SampleReader:
    """Reads each trial's sentence statistics once, for all the `usual` scopes together."""

    def __init__(self, reader: Reader, spec: StudySpec, usual: Sequence[Scope] = ()) -> None:
        self._reader, self.spec, self._usual = reader, spec, usual
        self._jackknifed: dict[tuple[str, Scope], tuple[float, Array]] = {}

    def sample(self, system: System, scope: Scope) -> Sample:
        if isinstance(system, Baseline):
            runs = [_pooled(self._reader.statistics(key), scope) for key in system.runs]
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

    def _family(self, config: Config) -> str:
        training = shared_training(config.values), config.data.model_dump()
        return digest_of(*training, config.role == "confirm")

    def _of_trial(self, record: TrialRecord, scope: Scope) -> tuple[float, Array]:
        trial_id = record.task.trial_id
        if (trial_id, scope) not in self._jackknifed:
            statistics = self._reader.statistics(record)
            for each in {scope, *self._usual}:
                is_there = each.sets and statistics.keys() >= set(each.statistics_names)
                if is_there and (trial_id, each) not in self._jackknifed:
                    self._jackknifed[trial_id, each] = _pooled(statistics, each)
        return self._jackknifed[trial_id, scope]


def _pooled(statistics: Mapping[str, Array], scope: Scope) -> tuple[float, Array]:
    joined = np.concatenate([statistics[name] for name in scope.statistics_names])
    source = from_sentences(scope.metric)
    assert source is not None
    return jackknife(joined, source[1])
