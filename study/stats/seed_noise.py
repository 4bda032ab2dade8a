"""How much a config's score varies between seeds: a moderated variance, with seeds as blocks.

For normal scores, sample means are independent of sample variances, so choosing neighbours by their
means leaves the estimate unbiased.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc, fdtri

from study.metrics.aggregate import Array
from study.stats.samples import Sample

_MOST_NEIGHBOURS = 30
_FOR_AN_OUTLIER = 3  # the nearest configs stand in for the neighbours of one that has none
_RELATIVE_RADIUS = 0.2
_PRIOR_SHARE = 0.5  # of the neighbours' degrees of freedom, since they are only similar
# The prior fades once a variance is among the highest so many that the neighbours' would give.
# It does so sooner for a reference, whose noise is in every comparison.
_UNUSUAL, _UNUSUAL_FOR_A_REFERENCE = 0.15, 0.4
_FOR_CHANCE = 3  # so a variance that falls by a third with validation gains a degree of freedom
_CONFIDENCE = 0.9  # with which seeds must be shown to go together


class Spread(NamedTuple):
    variance: float
    with_validation: float  # of the mean of both scores, which tells noise from luck better
    degrees_of_freedom: int


class Component(NamedTuple):
    """One family's sample variance, as a term of an estimate."""

    family: str
    weight: float
    spread: Spread
    expected: float  # the best guess at its true variance


def variance(scores: Array) -> float:
    centred = scores - scores.mean()
    return float(centred @ centred) / max(1, len(scores) - 1)


class SeedNoise:
    def __init__(
        self, samples: Iterable[Sample], radius: float | None, reference: str | None = None
    ) -> None:
        """Neighbours have a mean within `radius`, or without one within a fifth of the score.

        `reference` is the family that several others are compared with.
        """
        self._radius, self._reference = radius, reference
        self._samples = [sample for sample in samples if len(sample.scores) > 1]
        self._means = np.array([sample.scores.mean() for sample in self._samples])
        self._neighbours, self._spread = cache(self._find_neighbours), cache(spread_of)
        self._unblocked = cache(lambda sample: self._moderated(sample, self._spread))

    def components(self, sides: Sequence[Sample]) -> list[list[Component]] | None:
        """For each side of a comparison, the terms that sum to one seed's variance.

        None if one of ours has a single seed.
        """
        if any(len(side.scores) < 2 and not side.is_external for side in sides):
            return None
        blocked = self._without_seed_effects([side for side in sides if not side.is_external])
        return [
            self._moderated(side, blocked.get) if side in blocked else self._unblocked(side)
            for side in sides
        ]

    def _moderated(
        self, sample: Sample, look_up: Callable[[Sample], Spread | None]
    ) -> list[Component]:
        """Its own variance, shrunk toward its neighbours' (Smyth 2004)."""
        own = look_up(sample)
        assert own is not None
        near = () if sample.is_external else self._neighbours(sample)
        pool = {each.family: spread for each in near if (spread := look_up(each))}
        total = sum(spread.degrees_of_freedom for spread in pool.values())
        prior = total * _PRIOR_SHARE * self._likeness(sample, own, [*pool.values()]) if pool else 0
        if not (degrees := prior + own.degrees_of_freedom):  # another system's only output
            return []
        usual = sum(s.degrees_of_freedom * s.variance for s in pool.values()) / (total or 1)
        moderated = (prior * usual + own.degrees_of_freedom * own.variance) / degrees
        # A base that looks quiet by chance must not gain the other side's degrees of freedom.
        expected = max(moderated, usual) if self._is_reference_on_two(sample, own) else moderated
        return [
            Component(sample.family, own.degrees_of_freedom / degrees, own, expected),
            *(
                Component(name, prior / degrees * each.degrees_of_freedom / total, each, usual)
                for name, each in pool.items()
            ),
        ]

    def _is_reference_on_two(self, sample: Sample, own: Spread) -> bool:
        """A noisy config too often looks quiet on two seeds."""
        return sample.family == self._reference and own.degrees_of_freedom == 1

    def _likeness(self, sample: Sample, own: Spread, pool: list[Spread]) -> float:
        if self._is_reference_on_two(sample, own):
            return 0.0
        total = sum(each.degrees_of_freedom for each in pool)
        usual = sum(each.degrees_of_freedom * each.with_validation for each in pool) / total
        unusual = _UNUSUAL_FOR_A_REFERENCE if sample.family == self._reference else _UNUSUAL
        return likeness((own.with_validation, own.degrees_of_freedom), (usual, total), unusual)

    def _without_seed_effects(self, sides: list[Sample]) -> dict[Sample, Spread]:
        """What all configs gain on one seed is in no difference between them.

        It is taken out as far as it exceeds chance, so that configs which do not go together lose
        no degrees of freedom. The result is empty if it does not.
        """
        if len(sides) < 2 or not have_the_same_seeds(sides):
            return {}
        seeds = sides[0].seeds
        near = (each for side in sides for each in self._neighbours(side))
        members = [each for each in dict.fromkeys(near) if set(seeds) <= set(each.seeds)]
        members += [side for side in sides if side not in members]
        scores = np.array([_both_scores(each)[:, _places(each, seeds)] for each in members])
        scores -= scores.mean(2, keepdims=True)
        # Shared weights are no further configs.
        rows = [*{each.family: row for row, each in enumerate(members)}.values()]
        effects, degrees = scores[rows].mean(0), len(seeds) - 1
        between = len(rows) * variance(effects[0])
        within = np.square(scores[rows, 0] - effects[0]).sum() / degrees / max(1, len(rows) - 1)
        by_chance = within * fdtri(degrees, degrees * (len(rows) - 1), _CONFIDENCE)
        if not between > by_chance:
            return {}
        scores -= (1 - math.sqrt(by_chance / between)) * effects
        variances = (np.square(scores).sum(2) / degrees).tolist()
        pairs = zip(members, variances, strict=True)
        return {each: Spread(own, with_valid, degrees) for each, (own, with_valid) in pairs}

    def _find_neighbours(self, sample: Sample) -> list[Sample]:
        """One for each other family, since shared weights are no further seeds."""
        distances = np.abs(self._means - (mean := sample.scores.mean()))
        nearest: dict[str, int] = {}
        for place in np.argsort(distances, kind="stable"):
            if len(nearest) == _MOST_NEIGHBOURS:
                break
            if (family := self._samples[place].family) != sample.family:
                nearest.setdefault(family, place)
        radius = self._radius or _RELATIVE_RADIUS * abs(mean)
        near = [place for place in nearest.values() if distances[place] <= radius]
        return [self._samples[place] for place in near or [*nearest.values()][:_FOR_AN_OUTLIER]]


def likeness(
    own: tuple[float, float], usual: tuple[float, float], unusual: float = _UNUSUAL
) -> float:
    """Of two variances, each with its degrees of freedom.

    It falls from 1 to 0 for an outlier, which then keeps its own (Phipson et al. 2016).
    """
    if not own[0] or not usual[0]:
        return float(not own[0])
    return min(1.0, float(fdtrc(own[1], usual[1], own[0] / usual[0])) / unusual) ** 3


def have_the_same_seeds(samples: Sequence[Sample]) -> bool:
    seeds = {frozenset(sample.seeds) for sample in samples}
    return len(seeds) == 1 and not any(sample.is_external for sample in samples)


def _places(sample: Sample, seeds: Sequence[int]) -> list[int]:
    return [sample.seeds.index(seed) for seed in seeds]


def _both_scores(sample: Sample) -> Array:
    scores, other = sample.scores, sample.validation_scores
    if other is None or len(other) != len(scores):
        other = scores
    return np.array([scores, (scores + other) / 2])


def spread_of(sample: Sample) -> Spread:
    own, with_validation = map(variance, _both_scores(sample))
    return Spread(own, with_validation, len(sample.scores) - 1)


def combine(components: Sequence[Component]) -> tuple[float, float]:
    """Their sum, and its degrees of freedom by Satterthwaite's approximation."""
    shares: dict[str, float] = defaultdict(float)
    degrees: dict[str, int] = defaultdict(int)
    for part in components:
        shares[part.family] += part.weight * part.expected
        degrees[part.family] = max(degrees[part.family], part.spread.degrees_of_freedom)
    parts, each = np.array([*shares.values()]), np.array([*degrees.values()])
    if not parts.any():
        return 0.0, float(each.sum()) or 1.0
    total, with_validation = np.sum([np.multiply(c.weight, c.spread[:2]) for c in components], 0)
    own = each[parts.argmax()]
    # The approximation is too bold at a few seeds.
    approximate = parts.sum() ** 2 / (parts**2 / each).sum() - min(1, own / 2)
    # A high variance that validation does not confirm is chance, and no sign of a noisy config.
    unconfirmed = min(1, _FOR_CHANCE * (1 - with_validation / total), each.sum() - own)
    return float(total), float(max(approximate, own + max(0, unconfirmed)))
