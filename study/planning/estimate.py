"""The time that a plan's remaining trials will take on this machine."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from statistics import fmean
from typing import NamedTuple

import numpy as np

from study.data.tokens import batch_boundaries
from study.nmt.training.schedules import decay_start, total_with_decay
from study.planning.designs import design_of
from study.planning.plan import Plan
from study.spec.settings import LENGTHS, Settings
from study.spec.sizes import multiplications
from study.store.records import ConfigData
from study.store.trials import Trials
from study.trial.convergence import FEWEST_UPDATES, VALIDATIONS, validation_steps

USUAL_EPOCHS = 10, 60  # until a trial converges
_MOST_PROBES = 5
_PROBING_SECONDS = 16.0
_STARTUP_SECONDS = 15.0  # Ray, its workers' imports, and the report
_WITHOUT_COST = {"learning_rate", "dropout", "label_smoothing", "clip_norm", "window"}
_WITHOUT_COST |= {
    "weight_decay",
    "schedule",
    "position_warmup",
    "position_loss",
    "sampling_warmup",
    "length_penalty",
}
_WITHOUT_COST |= {*LENGTHS, "train_on", "train_pairs", "start_from"}  # for one update
_SIZES = {"hidden_size", "embedding_size", "vocab_size", "layers"}
_SIZES |= {"decoder_layers", "feedforward_size"}


# The seconds of a config's update, validation and evaluation, measured in about so many seconds.
Probe = Callable[[Settings, float], tuple[float, float, float]]


class Estimate(NamedTuple):
    seconds: float
    trial_seconds: float
    most_seconds: float  # if `settle` adds all that it may, and `epochs: auto` takes long
    most_trial_seconds: float

    def plus(self, seconds: float, slots: int) -> "Estimate":
        """With further work, which all slots share."""
        more = seconds / slots, seconds, seconds / slots, seconds
        return Estimate(*(own + each for own, each in zip(self, more, strict=True)))


def _distance(one: Settings, other: Settings) -> float:
    sizes = abs(math.log(multiplications(one) / multiplications(other)))
    names = vars(one).keys() - _WITHOUT_COST - _SIZES
    return 3 * sizes + sum(getattr(one, name) != getattr(other, name) for name in names)


_Trial = tuple[Settings, str | None]  # with the id of its kept states


def _remaining(plan: Plan, to_come: int) -> list[_Trial]:
    """Trials that wait on results are taken to be like the others in their design."""
    known = [(task.settings, task.state_id) for task in plan.trainings_left()]
    likely = [*map(plan.resolve, design_of(plan.spec, plan.study.defaults).likely_configs(plan))]
    return known + [(likely[n % len(likely)], None) for n in range(to_come)]


def _lengths(
    plan: Plan, stored: Trials, trials: list[_Trial], at_most: bool
) -> Iterator[tuple[float, int]]:
    """The updates and validations that each has before it, less those of a kept state."""
    kept: dict[str, list[int]] = {}
    steps: dict[tuple[ConfigData, int], int] = {}  # in an epoch
    for settings, state_id in trials:
        if (key := (plan.corpus.data_for(settings), settings.batch_tokens)) not in steps:
            sample, times = plan.corpus.sample_tokens(key[0])
            cuts = batch_boundaries(np.sort(sample.target.lengths), settings.batch_tokens)
            steps[key] = max(1, round((len(cuts) - 1) * times))
        epoch, first = steps[key], 0
        total = settings.most_updates(epoch)
        if settings.schedule == "standard":
            yield total, VALIDATIONS
            continue
        if 2 * settings.warmup_updates > total:  # its warm-up is cut, so it shares nothing
            state_id = None
        if state_id:
            if state_id not in kept:
                kept[state_id] = stored.kept_steps(state_id)
            first = max((s for s in kept[state_id] if s <= decay_start(total)), default=0)
        if settings.epochs == "auto":
            fewest = max(first, settings.warmup_updates, FEWEST_UPDATES)
            total = min(total, max(total_with_decay(fewest), USUAL_EPOCHS[at_most] * epoch))
        if state_id:
            kept[state_id].append(decay_start(total))
        validations = sum(step > first for step in validation_steps(epoch, decay_start(total)))
        yield total - first, validations + 1


def estimate(plan: Plan, stored: Trials, to_settle: int, probe: Probe, slots: int) -> Estimate:
    directions = 2 if plan.study.corpus.symmetrize else 1  # which cost about the same
    to_settle *= directions
    remaining = _remaining(plan, directions * plan.study.trials_to_come + to_settle)
    if not remaining:
        return Estimate(0.0, 0.0, 0.0, 0.0)
    distinct = list(dict.fromkeys(settings for settings, _ in remaining))
    probed = distinct[:1]
    while len(probed) < _MOST_PROBES:
        gaps = {one: min(_distance(one, other) for other in probed) for one in distinct}
        if not any(gaps.values()):
            break
        probed.append(max(gaps, key=gaps.__getitem__))
    each = min(8.0, _PROBING_SECONDS / len(probed))
    times = {one: probe(one, each) for one in probed}
    nearest = {one: min(probed, key=partial(_distance, one)) for one in distinct}

    def wall_and_trial_seconds(trials: list[_Trial], at_most: bool) -> tuple[float, float]:
        costs = []
        for (one, _), (updates, validations) in zip(
            trials, _lengths(plan, stored, trials, at_most), strict=True
        ):
            update, validation, evaluation = times[nearest[one]]
            updates *= one.batch_tokens / nearest[one].batch_tokens
            seconds = update * updates + validation * validations + evaluation
            costs.append(seconds * multiplications(one) / multiplications(nearest[one]))
        total, mean = min(sum(costs), max(0.0, plan.hours_left()) * 3600), fmean(costs or [1])
        return _STARTUP_SECONDS + math.ceil(total / mean / slots - 1e-9) * mean, total

    least = wall_and_trial_seconds(remaining[: len(remaining) - to_settle], at_most=False)
    most = wall_and_trial_seconds(remaining, at_most=True)
    return Estimate(*least, *most)
