"""Which comparisons a design asks for, and how strictly each must be judged."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from study.analysis.matching import Matched, matched_contrasts
from study.analysis.results import Config, Results
from study.analysis.statistics import Sample, SeedNoise, Verdict, judge
from study.errors import InputError
from study.spec.measures import MEASURES

VERDICT_METRIC = "test_bleu"


class Comparison(NamedTuple):
    a: Config
    b: Config
    metric: str
    result: Verdict


class Effect(NamedTuple):
    matched: Matched
    result: Verdict


def all_pairs(configs: int) -> int:
    """What to correct for when the best is compared with the rest.

    Any config could have come first by luck, so any pair could have been the one compared.
    """
    return max(1, math.comb(configs, 2))


def compare(
    a: Config, b: Config, metric: str, samples: tuple[Sample, Sample], noise: SeedNoise, count: int
) -> Comparison:
    result = judge([(1.0, samples[0]), (-1.0, samples[1])], noise, count, MEASURES[metric].better)
    if noise.freedom and "selection" in (a.role, b.role):
        note = "One side has only the seed that it was tried on. Verdicts need other seeds."
        result = Verdict(result.difference, None, None, None, "inconclusive", count, None, note)
    elif a.diverged or b.diverged:
        result = replace(result, note=f"Seeds that diverged are left out. {result.note}".strip())
    return Comparison(a, b, metric, result)


class Comparisons:
    def __init__(self, results: Results) -> None:
        self.results = results
        self.has_named_arms = results.spec.design in ("ablation", "ladder")

    @cached_property
    def planned(self) -> list[Comparison]:
        noise = self.results.noise(VERDICT_METRIC)
        return [
            self._compare(a, b, VERDICT_METRIC, self._strictness, noise) for a, b in self._pairs
        ]

    @cached_property
    def effects(self) -> list[Effect]:
        results, count = self.results, self._strictness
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

    def between(self, a: Config, b: Config, metric: str) -> Comparison:
        for config in (a, b):
            if not config.scores(metric):
                raise InputError(
                    f"{config.label} has no {metric}: it has no completed trial, or that metric "
                    "does not apply to it. Choose another config or metric."
                )
        is_planned = (a, b) in self._pairs or (b, a) in self._pairs
        count = max(self._strictness, 1 if is_planned else all_pairs(len(self.results.contenders)))
        return self._compare(a, b, metric, count, self.results.noise(metric))

    def with_the_first(self, configs: Sequence[Config], noise: SeedNoise) -> list[Comparison]:
        """On the objective, so that the test set has no part in finding ties."""
        metric, count = self.results.objective, all_pairs(len(configs))
        return [self._compare(config, configs[0], metric, count, noise) for config in configs[1:]]

    def _compare(
        self, a: Config, b: Config, metric: str, count: int, noise: SeedNoise
    ) -> Comparison:
        samples = self.results.sample(a, metric), self.results.sample(b, metric)
        return compare(a, b, metric, samples, noise, count)

    @cached_property
    def _pairs(self) -> list[tuple[Config, Config]]:
        contenders = self.results.contenders
        if not self.has_named_arms:
            return [(config, contenders[0]) for config in contenders[1:]]
        arms = self.results.study.arms
        by_id = {config.config_id: config for config in contenders}
        stands = {arm.name: by_id[arm.chosen] for arm in arms if arm.chosen in by_id}
        return [
            (stands[arm.name], stands[arm.reference])
            for arm in arms
            if arm.name in stands and arm.reference in stands
        ]

    @cached_property
    def _matched(self) -> list[Matched]:
        """A search chooses configs by their scores, so its matches would not be a fair sample."""
        results = self.results
        if results.spec.design not in ("grid", "random"):
            return []
        standing = set(results.contenders)
        in_plan_order = [config for config in results.configs.values() if config in standing]
        return [*matched_contrasts(in_plan_order, results.spec.varied)]

    @property
    def _shares_alpha(self) -> bool:
        """Effects over several pairs are further chances of a false verdict, and take half."""
        return any(matched.pairs > 1 for matched in self._matched)

    @cached_property
    def _strictness(self) -> int:
        if self.has_named_arms:
            return max(1, len(self._pairs))
        return all_pairs(len(self.results.contenders)) * (2 if self._shares_alpha else 1)
