"""The comparisons that a design asks for, each as a weighted sum of systems' means."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from study.analysis.comparing.matching import Match, matched_configs
from study.analysis.comparing.samples import Scope
from study.analysis.results import Config, Results, System
from study.spec.settings import show_value
from study.stats.corrections import ALPHA, level_against_a_base
from study.stats.verdicts import Verdict

Key = tuple[tuple[tuple[float, str], ...], int]


@dataclass(frozen=True, eq=False)
class Question:
    """Whether A is better than B. For an axis' effect, each side is a mean over matched configs."""

    terms: tuple[tuple[float, System], ...]
    scope: Scope
    comparisons: int  # how many share the 5%, at one look
    names: tuple[str, str] | None = None  # of two arms, or of two values of `axis`
    axis: str | None = None
    pairs: int = 1
    shares_base: bool = False  # with all those comparisons
    condition: str | None = None  # of an effect at one value of another axis

    @classmethod
    def between(cls, a: System, b: System, scope: Scope, comparisons: int) -> Self:
        return cls(((1.0, a), (-1.0, b)), scope, comparisons)

    @property
    def level(self) -> float:
        """Its share of the 5%."""
        if self.shares_base:
            return level_against_a_base(self.comparisons)
        return ALPHA / self.comparisons

    @property
    def a(self) -> System:
        return self.terms[0][1]

    @property
    def b(self) -> System:
        return self.terms[-1][1]

    @property
    def name(self) -> str | None:
        """Of the change that it tests. It is the same in every study that makes this change."""
        prefix = f"{self.axis}=" if self.axis else ""
        return prefix + " against ".join(self.names) if self.names else None

    @property
    def sides(self) -> tuple[str, str]:
        if self.axis and self.names:
            return f"{self.axis}={self.names[0]}", f"{self.axis}={self.names[1]}"
        return self.a.label, self.b.label

    @property
    def description(self) -> str:
        """With the values that were tuned."""
        return (self.axis and self.name) or f"{self.a.label} against {self.b.label}"

    @property
    def key(self) -> Key:
        """The same whichever seeds its configs have."""
        return tuple((weight, system.config_id) for weight, system in self.terms), self.comparisons

    def reversed(self) -> Self:
        return replace(self, terms=tuple((-w, system) for w, system in self.terms[::-1]))


Verdicts = dict[Question, Verdict]


def all_pairs(configs: int) -> int:
    """What to correct for when the best is compared with the rest.

    Any config could have come first by luck, so any pair could have been the one compared.
    """
    return max(1, math.comb(configs, 2))


class Questions:
    def __init__(self, results: Results) -> None:
        kind = results.spec.kind
        scope = Scope.of_verdicts(results.spec)
        sides = _named_arms(results) if kind.reference else _against_the_best(results)
        against = Counter(b.config_id for _, b, _ in sides).most_common(1)
        # The config that several others are compared with.
        self.reference = next((results.configs[key] for key, count in against if count > 1), None)
        standing = {*results.contenders, *results.unranked} if kind.has_effects else ()
        self.in_plan_order = [c for c in results.configs.values() if c in standing and c.trials]
        matches = [*matched_configs(self.in_plan_order, results.spec.varied)]
        tested = sum(bool(a.trials and b.trials) for a, b, _ in sides)
        self.comparisons = for_effects = max(1, tested) if kind.reference else all_pairs(tested + 1)
        # Effects over several pairs are further chances of a false verdict, and take half.
        if any(len(pairs) > 1 for *_, pairs in matches):
            self.comparisons, for_effects = 2 * self.comparisons, 2 * len(matches)
        shares_base = kind.reference == "base"
        self.pairs = [
            Question(((1.0, a), (-1.0, b)), scope, self.comparisons, names, shares_base=shares_base)
            for a, b, names in sides
        ]
        self.matches = {effect_of(match, scope, for_effects): match for match in matches}
        self.effects = [*self.matches]


def mean_difference(pairs: Sequence[tuple[Config, Config]]) -> tuple[tuple[float, Config], ...]:
    counts = Counter(first for first, _ in pairs)
    counts.subtract(second for _, second in pairs)
    return tuple((count / len(pairs), config) for config, count in counts.items() if count)


def effect_of(match: Match, scope: Scope, comparisons: int) -> Question:
    axis, value, reference, pairs = match
    names = show_value(value), show_value(reference)
    return Question(mean_difference(pairs), scope, comparisons, names, axis, len(pairs))


_Sides = list[tuple[Config, Config, tuple[str, str] | None]]


def _named_arms(results: Results) -> _Sides:
    ended, arms = {*results.contenders, *results.unranked}, results.study.arms
    sides = {
        arm.name: results.of_arm(arm)
        for arm in arms
        if results.configs[arm.representative] in (ended if arm.chosen else results.unranked)
    }
    return [
        (sides[arm.name], sides[arm.reference], (arm.name, arm.reference))
        for arm in arms
        if arm.name and arm.reference and arm.name in sides and arm.reference in sides
    ]


def _against_the_best(results: Results) -> _Sides:
    ranking, unranked = results.contenders, results.unranked
    if results.spec.kind.is_adaptive:  # only a search's contenders have verdicts
        unranked = [config for config in unranked if config.config_id in results.study.contenders]
    return [(config, ranking[0], None) for config in [*ranking[1:], *unranked] if ranking]
