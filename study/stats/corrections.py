"""How several comparisons, and several looks at each, share a 5% chance of a false verdict."""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple, Self

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.optimize import brentq
from scipy.special import ndtr

from study.metrics.aggregate import Array

ALPHA = 0.05
_GRID = 201


class Correction(NamedTuple):
    comparisons: int  # times looks
    level: float  # the chance that one of them may be wrong
    last_level: float  # the same at the last look

    @classmethod
    def even(cls, count: int) -> Self:
        """Bonferroni's."""
        return cls(count, ALPHA / count, ALPHA / count)


@cache
def level_against_a_base(arms: int) -> float:
    """Dunnett's (1955): differences from one base go together, so fewer of them are chances."""
    base, weights = hermegauss(64)

    def any_false(limit: float) -> float:
        inside = ndtr(base + limit * math.sqrt(2)) - ndtr(base - limit * math.sqrt(2))
        return float(1 - weights @ inside**arms / weights.sum())

    return ALPHA if arms == 1 else _level(brentq(lambda limit: any_false(limit) - ALPHA, 1, 10))


def at_each_look(comparisons: int, level: float, seeds: Sequence[int]) -> list[Correction]:
    """`level` is one comparison's, for all its looks together."""
    levels = _spent_evenly(level, tuple(seeds))
    return [Correction(comparisons * len(seeds), each, levels[-1]) for each in levels]


@cache
def _spent_evenly(level: float, seeds: tuple[int, ...]) -> list[float]:
    """Lan and DeMets (1983), with an equal share for each seed.

    A look sees the seeds of those before it, so the levels sum to more than the whole.
    """
    levels, sums, chances = [], np.zeros(1), np.ones(1)  # of the paths that have no verdict yet
    for before, count in zip((0, *seeds), seeds, strict=False):
        step = math.sqrt(count - before)
        share = level * (count - before) / seeds[-1]
        edge = brentq(_crossing, 0, 40 * math.sqrt(count), args=(sums, chances, step, share))
        levels.append(_level(edge / math.sqrt(count)))
        borders = np.linspace(-edge, edge, _GRID + 1)
        chances = np.diff(ndtr((borders[:, None] - sums) / step), axis=0) @ chances
        sums = (borders[1:] + borders[:-1]) / 2
    return levels


def _crossing(edge: float, sums: Array, chances: Array, step: float, share: float) -> float:
    return float(chances @ (ndtr((sums - edge) / step) + ndtr((-edge - sums) / step))) - share


def _level(limit: float) -> float:
    return 2 * float(ndtr(-limit))
