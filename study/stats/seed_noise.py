"""How much a config's score varies between seeds, estimated with the help of its neighbours.

For normal scores, sample means are independent of sample variances, so choosing neighbours by their
means leaves the estimate unbiased.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from study.metrics.aggregate import Array
from study.stats.samples import Sample

_MOST_NEIGHBOURS = 30
_FOR_AN_OUTLIER = 3  # the nearest configs stand in for the neighbours of one that has none
_RELATIVE_RADIUS = 0.2
_LARGE_POOL = 5  # configs, among which a noisy one stands out


class Component(NamedTuple):
    """One family's sample variance, as a term of an estimate."""

    family: str
    weight: float
    variance: float
    degrees_of_freedom: float
    is_in_large_pool: bool = False


@dataclass(frozen=True)
class _Summary:
    family: str
    mean: float
    variance: float
    screening_variance: float
    degrees_of_freedom: int


def variance(scores: Array) -> float:
    return float(np.var(scores, ddof=1)) if len(scores) > 1 else 0.0


def _summarize(sample: Sample) -> _Summary:
    scores, other = sample.scores, sample.validation_scores
    screened = scores if other is None or len(other) != len(scores) else (scores + other) / 2
    return _Summary(
        sample.family, float(scores.mean()), variance(scores), variance(screened), len(scores) - 1
    )


class SeedNoise:
    def __init__(
        self, samples: Iterable[Sample], radius: float | None, reference: str | None = None
    ) -> None:
        """Neighbours have a mean within `radius`, or without one within a fifth of the score.

        `reference` is the family that several others are compared with.
        """
        self._radius, self._reference = radius, reference
        self._summaries = [_summarize(sample) for sample in samples if len(sample.scores) > 1]
        self._means = np.array([summary.mean for summary in self._summaries])

    def components(self, sample: Sample) -> list[Component] | None:
        """The terms that sum to one seed's variance. None if there is nothing to go by."""
        own = _summarize(sample)
        alone = Component(own.family, 1.0, own.variance, own.degrees_of_freedom)
        if sample.is_external:  # a single output is taken as it is
            return [alone] if own.degrees_of_freedom else []
        nearest = self._nearest(own)
        radius = self._radius or _RELATIVE_RADIUS * abs(own.mean)
        near = [summary for summary in nearest if abs(summary.mean - own.mean) <= radius]
        neighbours = near or nearest[:_FOR_AN_OUTLIER]
        pool = [*neighbours, own] if own.degrees_of_freedom else neighbours
        if not (total := sum(summary.degrees_of_freedom for summary in pool)):
            return None
        if neighbours and own.degrees_of_freedom:
            pooled, screening = np.average(
                [(s.variance, s.screening_variance) for s in neighbours],
                axis=0,
                weights=[summary.degrees_of_freedom for summary in neighbours],
            )
            if own.degrees_of_freedom == 1:  # two seeds cannot show which config is noisy
                if own.variance > pooled:
                    return [alone]
            elif own.screening_variance > self._limit(own) * screening:
                scaled = pooled * own.screening_variance / screening if screening else 0.0
                return [alone._replace(variance=max(own.variance, float(scaled)))]
            elif not near and own.variance > pooled:  # distant configs may not lower it
                return [alone._replace(degrees_of_freedom=total)]
        is_large = len(pool) >= _LARGE_POOL and own.degrees_of_freedom > 1
        return [
            Component(
                s.family, s.degrees_of_freedom / total, s.variance, s.degrees_of_freedom, is_large
            )
            for s in pool
        ]

    def _nearest(self, own: _Summary) -> list[_Summary]:
        """One for each other family, since shared weights are no further seeds."""
        nearest: dict[str, _Summary] = {}
        for place in np.argsort(np.abs(self._means - own.mean), kind="stable"):
            if len(nearest) == _MOST_NEIGHBOURS:
                break
            if (summary := self._summaries[place]).family != own.family:
                nearest.setdefault(summary.family, summary)
        return [*nearest.values()]

    def _limit(self, own: _Summary) -> float:
        """The ratio to its neighbours' variance from which pooling would hide a config's noise.

        With three seeds it is 5. For the reference it is 3, since its noise is in every comparison.
        """
        return 1 + (4 if own.family == self._reference else 8) / own.degrees_of_freedom


def combine(components: Sequence[Component]) -> tuple[float, float]:
    """Their sum, and its degrees of freedom by Satterthwaite's approximation."""
    sums: dict[str, Array] = defaultdict(lambda: np.zeros(2))
    degrees: dict[str, float] = {}
    for family, weight, sample_variance, degrees_of_freedom, _ in components:
        sums[family] += weight, weight * sample_variance
        degrees[family] = max(degrees_of_freedom, degrees.get(family, 0))
    weights, parts = np.array([*sums.values()]).reshape(-1, 2).T
    each = np.array([*degrees.values()])
    if not parts.any():
        return 0.0, float(each.sum()) or 1.0
    if_alike = weights.sum() ** 2 / (weights**2 / each).sum()
    if all(component.is_in_large_pool for component in components):
        return float(parts.sum()), float(if_alike)
    as_observed = parts.sum() ** 2 / (parts**2 / (each + 2)).sum() - 2
    # The approximation is too bold at a few seeds, which one degree fewer makes up for.
    return float(parts.sum()), float(max(min(if_alike, as_observed) - 1, each[parts.argmax()]))
