"""Which untried config to train next, by Optuna's Gaussian process."""

import math
import random
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from optuna.trial import TrialState, create_trial
from scipy.special import ndtri
from scipy.stats import rankdata

from study.metrics.aggregate import Array
from study.spec.space import Axes, Range

Point = Mapping[str, Any]  # None, or no entry, for an axis that does not apply
# One value for each objective, higher being better. None for a trial that did not finish.
Outcome = Sequence[float] | None
_RANDOM_STARTS = 5
_MOST_OBSERVATIONS = 300  # a Gaussian process costs their cube


def _log_prior(process: Any) -> Any:
    """A log prior of trends that span a whole axis, and of some noise, as seeds give.

    With a dozen results, a vaguer one explains their noise as structure.
    """
    lengths = -((process.inverse_squared_lengthscales * 4).log() ** 2).sum() / 2
    scale, noise = process.kernel_scale, process.noise_var
    return lengths + scale.log() - scale / 2 + noise.log() - 30 * noise


class _AmongCandidates(optuna.samplers.GPSampler):
    """Left to itself it proposes known configs, and points that a conditional space lacks."""

    candidates: list[dict[str, Any]]
    chosen: int

    def __init__(self, seed: int) -> None:
        super().__init__(seed=seed, n_startup_trials=1)
        self._log_prior = _log_prior

    def _optimize_acqf(self, acqf: Any, best_params: Any) -> Any:
        points = acqf.search_space.get_normalized_params(self.candidates, self.candidates)
        self.chosen = int(np.argmax(acqf.eval_acqf_no_grad(points)))
        return points[self.chosen]


def _impute_worst(outcomes: Sequence[Outcome]) -> Array:
    """A pruned trial's partial score is never used: it counts as the worst that finished."""
    worst = np.min([outcome for outcome in outcomes if outcome], axis=0)
    return np.array([outcome or worst for outcome in outcomes], dtype=float)


def _warp_by_rank(scores: Array) -> Array:
    """The worse half by rank alone, so that a ruinous config cannot flatten the good ones."""
    middle = np.median(scores)
    spread = np.sqrt(np.mean((scores[scores >= middle] - middle) ** 2)) or scores.std()
    by_rank = middle + spread * ndtri((rankdata(scores) - 0.5) / len(scores))
    return np.where(scores < middle, by_rank, scores)


def _is_unordered(values: Sequence[object]) -> bool:
    return any(isinstance(value, str | bool) for value in values)


class Suggester:
    def __init__(self, axes: Axes, objectives: int, seed: int) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._axes = {name: a for name, a in axes.items() if isinstance(a, Range) or len(a) > 1}
        self._objectives = objectives
        self._random = random.Random(seed)
        self._sampler = _AmongCandidates(seed)
        self._distributions: dict[str, BaseDistribution] = {
            name: CategoricalDistribution(axis)
            if isinstance(axis, list) and _is_unordered(axis)
            else FloatDistribution(0, 1)
            for name, axis in self._axes.items()
        }

    def choose(
        self,
        candidates: Sequence[Point],
        observed: Sequence[tuple[Point, Outcome]],
        running: Sequence[Point] = (),
        excesses: Sequence[Mapping[str, float]] = (),
    ) -> int:
        """The place of the most promising candidate.

        `excesses` says of each observation how far it lies beyond each limit. Each limit gets a
        Gaussian process too, and improvement counts as far as a candidate is likely to meet them.
        """
        finished = sum(outcome is not None for _, outcome in observed)
        if len(observed) < _RANDOM_STARTS or finished < 2 or len(candidates) == 1:
            return self._start(candidates, [*running, *(point for point, _ in observed)])
        scores = np.apply_along_axis(
            _warp_by_rank, 0, _impute_worst([outcome for _, outcome in observed])
        )
        best = np.argsort(-scores.max(1), kind="stable")[: _MOST_OBSERVATIONS // 2].tolist()
        recent = range(len(observed))[-_MOST_OBSERVATIONS // 2 :]
        study = optuna.create_study(
            directions=["maximize"] * self._objectives, sampler=self._sampler
        )
        for row in sorted({*best, *recent}):
            limits = dict(excesses[row]) if excesses else None
            trial = self._trial(observed[row][0], values=scores[row].tolist(), constraints=limits)
            study.add_trial(trial)
        for point in running:
            study.add_trial(self._trial(point, state=TrialState.RUNNING))
        self._sampler.candidates = [self._encode(point) for point in candidates]
        study.ask(self._distributions)
        return self._sampler.chosen

    def _start(self, candidates: Sequence[Point], tried: Sequence[Point]) -> int:
        """At random among those with the most untried choices.

        Local attention has a config for each window, so plain draws can miss global altogether.
        """
        choices = [
            n for n, d in self._distributions.items() if isinstance(d, CategoricalDistribution)
        ]
        seen = {(name, point.get(name)) for point in tried for name in choices}
        untried = [
            sum(name in point and (name, point[name]) not in seen for name in choices)
            for point in candidates
        ]
        most = max(untried)
        places = [place for place, count in enumerate(untried) if count == most]
        return places[self._random.randrange(len(places))]

    def _trial(self, point: Point, **outcome: Any) -> optuna.trial.FrozenTrial:
        return create_trial(
            params=self._encode(point), distributions=self._distributions, **outcome
        )

    def _encode(self, point: Point) -> dict[str, Any]:
        """Numbers keep their order, on a scale from 0 to 1."""
        encoded: dict[str, Any] = {}
        for name, axis in self._axes.items():
            value = point.get(name)
            if isinstance(axis, Range):
                scale = math.log if axis.log else float
                span = scale(axis.high) - scale(axis.low)
                encoded[name] = 0.5 if value is None else (scale(value) - scale(axis.low)) / span
            elif _is_unordered(axis):
                encoded[name] = axis[0] if value is None else value
            else:
                encoded[name] = (
                    0.5 if value is None else sorted(axis).index(value) / (len(axis) - 1)
                )
        return encoded
