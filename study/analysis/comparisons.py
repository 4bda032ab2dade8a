"""Verdicts on the comparisons that a design asks for."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from study.analysis.matching import Matched, matched_contrasts
from study.analysis.results import Config, Results
from study.analysis.statistics import Sample, SeedNoise, Verdict, judge
from study.designs.base import Pair, Side, all_pairs
from study.errors import InputError
from study.spec.measures import MEASURES

VERDICT_METRIC = "test_bleu"


class Comparison(NamedTuple):
    a: Config
    b: Config
    metric: str
    result: Verdict
    topic: str | None = None  # the axis or step that it tests


class Effect(NamedTuple):
    matched: Matched
    result: Verdict


def compare(
    a: Config, b: Config, metric: str, samples: tuple[Sample, Sample], noise: SeedNoise, count: int
) -> Comparison:
    result = judge([(1.0, samples[0]), (-1.0, samples[1])], noise, count, MEASURES[metric].better)
    if noise.freedom and (a.is_biased or b.is_biased):
        note = "One side has only the seed that it was tried on. Verdicts need other seeds."
        result = Verdict(result.difference, None, None, None, "inconclusive", count, None, note)
    elif a.diverged or b.diverged:
        result = replace(result, note=f"Seeds that diverged are left out. {result.note}".strip())
    return Comparison(a, b, metric, result)


class Comparisons:
    def __init__(self, results: Results) -> None:
        self.results = results

    @cached_property
    def planned(self) -> list[Comparison]:
        noise, comparisons = self.results.noise(VERDICT_METRIC), []
        for pair in self._pairs:
            a, b = self.config_of(pair.a), self.config_of(pair.b)
            comparison = self._compare(a, b, VERDICT_METRIC, self._corrected_for, noise)
            comparisons.append(comparison._replace(topic=pair.topic))
        return comparisons

    @cached_property
    def effects(self) -> list[Effect]:
        results, count = self.results, self._corrected_for
        if self._shares_alpha:
            count = 2 * len(self._matched)
        noise = results.noise(VERDICT_METRIC)
        return [
            Effect(
                m,
                judge([(w, results.sample(c, VERDICT_METRIC)) for w, c in m.weights], noise, count),
            )
            for m in self._matched
        ]

    def config_of(self, side: Side) -> Config:
        results = self.results
        config = results.configs[side.config_id]
        if side.arm is None:
            return config
        return replace(config, label=results.design.arm_label(results.study, side))

    def between(self, a: Config, b: Config, metric: str) -> Comparison:
        for config in (a, b):
            if not config.scores(metric) and not config.always_diverged:
                raise InputError(
                    f"{config.label} has no {metric}: it has no completed trial, or that metric "
                    "does not apply to it. Choose another config or metric."
                )
        planned = [{pair.a.config_id, pair.b.config_id} for pair in self._pairs]
        count = self._corrected_for
        if {a.config_id, b.config_id} not in planned:
            count = max(count, all_pairs(len(self.results.contenders)))
        return self._compare(a, b, metric, count, self.results.noise(metric))

    def with_the_first(self, configs: Sequence[Config], noise: SeedNoise) -> list[Comparison]:
        """On the objective, so that the test set has no part in finding ties."""
        metric, count = self.results.objective, all_pairs(len(configs))
        return [self._compare(config, configs[0], metric, count, noise) for config in configs[1:]]

    def _compare(
        self, a: Config, b: Config, metric: str, count: int, noise: SeedNoise
    ) -> Comparison:
        if diverged := [config.label for config in (a, b) if config.always_diverged]:
            note = f"Every seed of {' and '.join(diverged)} diverged, so there is no score."
            result = Verdict(None, None, None, None, "inconclusive", count, None, note)
            return Comparison(a, b, metric, result)
        samples = self.results.sample(a, metric), self.results.sample(b, metric)
        return compare(a, b, metric, samples, noise, count)

    @cached_property
    def _pairs(self) -> list[Pair]:
        results = self.results
        ranking, unranked = (
            [config.config_id for config in configs]
            for configs in (results.contenders, results.unranked)
        )
        return results.design.pairs(results.study, ranking, unranked)

    @cached_property
    def _matched(self) -> list[Matched]:
        results = self.results
        if not results.design.has_effects:
            return []
        standing = {*results.contenders, *results.unranked}
        in_plan_order = [c for c in results.configs.values() if c in standing and c.trials]
        return [*matched_contrasts(in_plan_order, results.spec.varied)]

    @property
    def _shares_alpha(self) -> bool:
        """Effects over several pairs are further chances of a false verdict, and take half."""
        return any(matched.pairs > 1 for matched in self._matched)

    @cached_property
    def _corrected_for(self) -> int:
        configs = self.results.configs
        tested = sum(
            bool(configs[a.config_id].trials and configs[b.config_id].trials)
            for a, b, _ in self._pairs
        )
        return self.results.design.corrected_for(tested) * (2 if self._shares_alpha else 1)
