"""Choosing a config for production, on validation alone."""

import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Self

from study.analysis.comparisons import Comparison, Comparisons
from study.analysis.results import Config, Results, ranked
from study.analysis.statistics import SeedNoise
from study.errors import InputError, StudyError
from study.spec.measures import MEASURES, check_may_choose, show_measure
from study.store.records import PickRequest, TrialRecord

_FINALISTS = 4
_DEFAULT_MARGINS = {"valid_bleu": 0.5, "valid_chrf": 0.5}
_CLEARLY = 0.1  # the share by which a cost must differ to count
_OPERATORS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}


@dataclass(frozen=True)
class Requirement:
    metric: str
    sign: str
    limit: float

    @classmethod
    def parse(cls, text: str) -> Self:
        number = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
        if not (match := re.fullmatch(rf"\s*(\w+)\s*([<>]=?)\s*({number})\s*", text)):
            raise InputError(f"cannot read the requirement '{text}'. Write it as 'latency_ms<=20'.")
        check_may_choose(match[1])
        return cls(match[1], match[2], float(match[3]))

    def shortfall(self, config: Config) -> float:
        """0 if it is met, and else by what share of the limit it is missed."""
        if (mean := config.mean(self.metric)) is None:
            return float("inf")
        if _OPERATORS[self.sign](mean, self.limit):
            return 0.0
        return max(1e-12, abs(mean - self.limit) / (abs(self.limit) or 1))


@dataclass(frozen=True)
class Pick:
    config: Config
    against_it: list[Comparison]
    finalists: list[Config]
    margin: float | None
    cheaper: Config | None
    unconfirmed: list[Config]  # ties that had no place among the finalists
    overlooked: list[Config]  # tried on one seed only, where they scored higher

    @property
    def tied(self) -> list[Config]:
        return _ties(self.against_it) + self.unconfirmed


def _ties(comparisons: list[Comparison]) -> list[Config]:
    return [found.a for found in comparisons if found.result.verdict == "inconclusive"]


def best_trial(config: Config, objective: str) -> TrialRecord:
    sign = MEASURES[objective].better
    return min(config.judged, key=lambda r: (-sign * r.metrics.get(objective, 0.0), r.task.seed))


def pick(results: Results, request: PickRequest) -> Pick:
    """If all the finalists have been confirmed on fresh seeds, those decide."""
    comparisons, objective = Comparisons(results), results.objective
    qualified = _qualified(results, [*map(Requirement.parse, request.requirements)])
    standing = set(results.contenders)
    configs = _steady([config for config in qualified if config in standing] or qualified)
    # A search's contenders were chosen without these requirements, and may not suit them best.
    ahead = [*takewhile(lambda config: config is not configs[0], ranked(qualified, objective))]
    is_open = request.requirements and results.spec.design == "search"
    overlooked = [config for config in ahead if is_open and config not in standing]
    margin = _DEFAULT_MARGINS.get(objective) if request.margin is None else request.margin
    against = comparisons.with_the_first(configs, results.noise(objective))
    finalists = [configs[0], *overlooked[:2], *_ties(against)][:_FINALISTS]
    unconfirmed = []
    confirmed = [results.on_seeds(config.config_id, "confirm") for config in finalists]
    settled = {len(config.judged) + config.diverged for config in confirmed}
    if len(settled) == 1 and any(config.judged for config in confirmed):
        unconfirmed, overlooked = [c for c in _ties(against) if c not in finalists], []
        configs = ranked(_steady([config for config in confirmed if config.judged]), objective)
        groups = (config.scores(objective) for config in (*results.configs.values(), *confirmed))
        against = comparisons.with_the_first(configs, SeedNoise.pooled(groups))
    cheaper = [
        found.a
        for found in against
        if margin is not None and _within(found, margin) and _is_cheaper(found.a, configs[0])
    ]
    cheapest = ranked(cheaper, "latency_ms")[0] if cheaper else None
    return Pick(configs[0], against, finalists, margin, cheapest, unconfirmed, overlooked)


def _steady(configs: list[Config]) -> list[Config]:
    """The mean of the seeds that survived flatters a config that sometimes diverges."""
    return [config for config in configs if not config.diverged] or configs


def _qualified(results: Results, requirements: Sequence[Requirement]) -> list[Config]:
    if not results.leaderboard:
        raise StudyError(
            f"{results.name} has no completed trial to pick. Run it, or see its report."
        )

    def shortfall(config: Config) -> float:
        return sum(requirement.shortfall(config) for requirement in requirements)

    if met := [c for c in results.leaderboard if not shortfall(c) and c.scores(results.objective)]:
        return met
    nearest = min(results.leaderboard, key=shortfall)
    misses = [
        f"{r.metric} is {show_measure(r.metric, nearest.mean(r.metric))}, not {r.sign} {r.limit:g}"
        for r in requirements
        if r.shortfall(nearest)
    ]
    raise StudyError(
        f"No config meets the requirements. The nearest miss is {nearest.config_id} "
        f"({nearest.label}): {'; '.join(misses)}. Relax a limit, or widen the study."
    )


def _within(comparison: Comparison, margin: float) -> bool:
    """Inconclusive is not equal: the whole interval must rule out a loss beyond the margin."""
    low, high = comparison.result.low, comparison.result.high
    if low is None or high is None:
        return False
    return (low if MEASURES[comparison.metric].better > 0 else -high) >= -margin


def _is_cheaper(config: Config, best: Config) -> bool:
    ratios = [
        (config.mean(cost) or 0) / (best.mean(cost) or 1) for cost in ("latency_ms", "parameters")
    ]
    return min(ratios) <= 1 - _CLEARLY and max(ratios) < 1 + _CLEARLY
