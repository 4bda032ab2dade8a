"""Choosing a config for production, on validation alone."""

import math
from functools import cached_property
from itertools import takewhile

from study.analysis.comparing.comparisons import Comparisons
from study.analysis.results import Config, Results
from study.errors import StudyError
from study.spec.measures import deciding_metric, higher_is_better, show_measure
from study.spec.requirements import Requirement
from study.spec.schema import StudySpec
from study.stats.verdicts import Verdict
from study.store.records import PickRequest, TrialRecord

FINALISTS = 4
_DEFAULT_MARGINS = {"valid_bleu": 0.5, "valid_chrf": 0.5}
_CLEARLY = 0.1  # the share by which a cost must differ to count


class NothingToPick(StudyError):
    """No config has a score, or none meets the requirements."""


class Requirements:
    """The limits that a config must meet: the study file's, and the last pick's."""

    def __init__(self, spec: StudySpec, request: PickRequest) -> None:
        self.all = [*map(Requirement.parse, [*spec.require, *request.requirements])]
        self._request, self.has_runtime = request, bool(request.runtime)

    def value(self, config: Config, metric: str) -> float | None:
        """After `pick --runtime`, the latency is that runtime's, where it was measured."""
        if metric == "latency_ms" and self._request.runtime:
            return self._request.latencies.get(config.config_id)
        return config.mean(metric)

    def shortfall(self, config: Config) -> float:
        return sum(each.shortfall(self.value(config, each.metric)) for each in self.all)

    def misses(self, config: Config, apart_from: str | None = None) -> str:
        """Those that it does not meet, in words. Empty if it meets them all."""
        values = ((each, self.value(config, each.metric)) for each in self.all)
        return ", and ".join(
            f"{r.metric} was not measured"
            if value is None
            else f"{r.metric} is {show_measure(r.metric, value)}, not {r.sign} {r.limit:g}"
            for r, value in values
            if r.metric != apart_from and r.shortfall(value)
        )


def best_trial(config: Config, results: Results) -> TrialRecord:
    metric = deciding_metric(results.objective, (record.metrics for record in config.trials))
    measure = results.measures[metric]
    return max(
        config.trials,
        key=lambda r: (higher_is_better(measure, r.metrics.get(metric)), -r.task.seed),
    )


def outscores(results: Results, config: Config, contender: Config) -> bool:
    """On the seed that both were tried on, where neither is luckier. A limit then kept it out."""
    own, other = (results.on_seeds(each.config_id, "selection") for each in (config, contender))
    return bool(own.trials and other.trials) and results.ranked([other, own])[0] is own


class Pick:
    """The best eligible config. If all the finalists have been confirmed, their fresh seeds decide.

    Ties need every trial's sentence statistics, so they are worked out only when asked for.
    """

    def __init__(
        self, comparisons: Comparisons, requirements: Requirements, margin: float | None
    ) -> None:
        self._comparisons, self._requirements = comparisons, requirements
        results = self._results = comparisons.results
        self.margin = _DEFAULT_MARGINS.get(results.objective) if margin is None else margin
        self._qualified, standing = _qualified(results, requirements), set(results.contenders)
        contending = [config for config in self._qualified if config in standing]
        if requirements.has_runtime and contending:  # the search chose them on other times
            others = (config for config in self._qualified if config not in standing)
            ahead = [c for c in others if all(outscores(results, c, each) for each in contending)]
            contending = ahead + contending
        self._eligible = _without_diverged(contending or self._qualified)
        self._ranking = self._eligible
        if self._confirmed:
            completed = [config for config in self._confirmed if config.trials]
            self._ranking = results.ranked(_without_diverged(completed))
        self.config = self._ranking[0]
        self.trial = best_trial(self.config, results)

    @cached_property
    def comparisons(self) -> dict[Config, Verdict]:
        """Each config that it was chosen over, against it."""
        if not self._confirmed:
            return self._in_the_sweep
        return self._comparisons.with_the_first(self._ranking)

    @cached_property
    def finalists(self) -> list[Config]:
        """Those that `--confirm` trains on fresh seeds."""
        leaders = [self._eligible[0], *self._ahead_on_one_seed[:2], *_ties(self._in_the_sweep)]
        return leaders[:FINALISTS]

    @property
    def tied(self) -> list[Config]:
        unconfirmed = [c for c in _ties(self._in_the_sweep) if c not in self.finalists]
        return _ties(self.comparisons) + (unconfirmed if self._confirmed else [])

    @property
    def overlooked(self) -> list[Config]:
        return [] if self._confirmed else self._ahead_on_one_seed

    @property
    def cheaper(self) -> Config | None:
        close = [
            config
            for config, result in self.comparisons.items()
            if self.margin is not None and _is_within(result, self._results, self.margin)
        ]
        value = self._requirements.value
        cheaper = (c for c in self._results.ranked(close, "parameters") if self._is_cheaper(c))
        return min(cheaper, key=lambda c: value(c, "latency_ms") or math.inf, default=None)

    def _is_cheaper(self, config: Config) -> bool:
        value = self._requirements.value
        costs = [(value(config, n), value(self.config, n)) for n in ("latency_ms", "parameters")]
        ratios = [own / other for own, other in costs if own is not None and other]
        return bool(ratios) and min(ratios) <= 1 - _CLEARLY and max(ratios) < 1 + _CLEARLY

    @property
    def excluded_ahead(self) -> list[tuple[Config, str]]:
        """Contenders that score higher than it and were never compared with it, each with why."""
        eligible, ranking = set(self._eligible), set(self._ranking)
        excluded = [
            (config, self._requirements.misses(config) or "a seed diverged")
            for config in self._results.contenders
            if config not in eligible
        ] + [(c, "a fresh seed diverged") for c in self._confirmed if c not in ranking]
        return [(c, why) for c, why in excluded if self._results.ranked([self.config, c])[0] is c]

    @property
    def overturned(self) -> Config | None:
        """The sweep's best eligible config, if fresh seeds chose another."""
        return self._eligible[0] if self._eligible[0].config_id != self.config.config_id else None

    @cached_property
    def _in_the_sweep(self) -> dict[Config, Verdict]:
        return self._comparisons.with_the_first(self._eligible)

    @cached_property
    def _ahead_on_one_seed(self) -> list[Config]:
        """A search chose its contenders without those of the pick, so others may suit better."""
        results = self._results
        if not (self._requirements.all and results.spec.kind.is_adaptive):
            return []
        ranking, standing = results.ranked(self._qualified), set(results.contenders)
        ahead = takewhile(lambda config: config is not self._eligible[0], ranking)
        return [config for config in ahead if config not in standing]

    @cached_property
    def _confirmed(self) -> list[Config]:
        """The finalists on their fresh seeds, if they all have equally many."""
        results = self._results
        if not any(planned.role == "confirm" for planned in results.study.trials.values()):
            return []
        confirmed = [results.on_seeds(config.config_id, "confirm") for config in self.finalists]
        counts = {len(config.trials) + config.diverged for config in confirmed}
        return confirmed if len(counts) == 1 and any(c.trials for c in confirmed) else []


def _ties(comparisons: dict[Config, Verdict]) -> list[Config]:
    return [config for config, result in comparisons.items() if not result.is_significant]


def _without_diverged(configs: list[Config]) -> list[Config]:
    """The mean of the seeds that survived is biased upward for a config that sometimes diverges."""
    return [config for config in configs if not config.diverged] or configs


def _qualified(results: Results, requirements: Requirements) -> list[Config]:
    scored = [config for config in results.leaderboard if config.scores(results.objective)]
    if not scored:
        raise NothingToPick(
            f"{results.name} has no completed trial with {results.objective} to pick. "
            "Run it, or see its report."
        )
    if qualified := [config for config in scored if not requirements.misses(config)]:
        return qualified
    nearest = min(scored, key=requirements.shortfall)
    raise NothingToPick(
        f"No config meets the requirements. The nearest miss is "
        f"{nearest.config_id} ({nearest.label}): {requirements.misses(nearest)}. "
        "Change the limits, or widen the study."
    )


def _is_within(result: Verdict, results: Results, margin: float) -> bool:
    """Inconclusive is not equal: the whole interval must rule out a loss beyond the margin."""
    low, high = result.low, result.high
    if low is None or high is None:
        return False
    return (low if results.measures[results.objective].better > 0 else -high) >= -margin
