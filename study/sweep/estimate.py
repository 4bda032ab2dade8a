"""The time that a plan's remaining trials will take on this machine."""

import math
from dataclasses import dataclass
from statistics import fmean

from study.designs import design_of
from study.designs.plan import Plan
from study.nmt import devices
from study.spec.settings import Settings
from study.sweep.machine import usable_cpus
from study.trial.probe import probe

_MOST_PROBES = 5
_PROBING_SECONDS = 16.0
_STARTUP_SECONDS = 15.0  # Ray, its workers' imports, and the report
_WITHOUT_COST = {"learning_rate", "epochs", "dropout", "label_smoothing", "clip_norm", "window"}
_SIZES = ("hidden_size", "embedding_size", "vocab_size", "layers")


@dataclass(frozen=True)
class Estimate:
    seconds: float
    trial_seconds: float
    most_seconds: float  # if `settle` adds all that it may
    most_trial_seconds: float
    slots: int
    device: str


def _work(settings: Settings) -> float:
    """Roughly the multiplications for one token, to scale a probe to a config of another size."""
    hidden, embedding = settings.hidden_size, settings.embedding_size
    output = settings.vocab_size * (embedding if settings.tie_embeddings else hidden)
    return 8 * hidden * (embedding + 2 * hidden * settings.layers) + output


def _distance(one: Settings, other: Settings) -> float:
    sizes = abs(math.log(_work(one) / _work(other)))
    names = vars(one).keys() - _WITHOUT_COST - {*_SIZES}
    return 3 * sizes + sum(getattr(one, name) != getattr(other, name) for name in names)


def _remaining(plan: Plan, to_come: int) -> list[Settings]:
    """Trials that wait on results are taken to be like the others in their design."""
    waiting = {t.weights_id: t for key, t in plan.tasks.items() if key not in plan.results}
    known = [task.settings for key, task in waiting.items() if key not in plan.trained]
    likely = [*map(plan.resolve, design_of(plan.spec).likely_configs(plan))]
    return known + [likely[n % len(likely)] for n in range(to_come)]


def estimate(plan: Plan, to_settle: int) -> Estimate:
    resources, remaining = (
        plan.spec.resources,
        _remaining(plan, plan.study.trials_to_come + to_settle),
    )
    device = devices.device_for(resources.gpus)
    slots = max(1, int(usable_cpus() / resources.cpus))
    if device != "cpu":  # trials that share a card are taken to share its speed
        slots = min(slots, devices.gpu_count())
    if not remaining:
        return Estimate(0.0, 0.0, 0.0, 0.0, slots, devices.describe(device))
    distinct = list(dict.fromkeys(remaining))
    probed = distinct[:1]
    while len(probed) < _MOST_PROBES:
        gaps = {one: min(_distance(one, other) for other in probed) for one in distinct}
        if not any(gaps.values()):
            break
        probed.append(max(gaps, key=gaps.__getitem__))
    each = min(8.0, _PROBING_SECONDS / len(probed))
    with devices.threads(math.ceil(resources.cpus)):
        times = {one: probe(one, plan.dataset.for_trial(one), device, each) for one in probed}
    costs = {}
    for one in distinct:
        nearest = min(probed, key=lambda other: _distance(one, other))
        epoch, rest = times[nearest]
        costs[one] = (epoch * one.epochs + rest) * _work(one) / _work(nearest)
    mean = fmean(costs[one] for one in remaining)

    def wall_and_trial_seconds(trials: list[Settings]) -> tuple[float, float]:
        total = min(sum(costs[one] for one in trials), max(0.0, plan.hours_left()) * 3600)
        return _STARTUP_SECONDS + math.ceil(total / mean / slots - 1e-9) * mean, total

    least = wall_and_trial_seconds(remaining[: len(remaining) - to_settle])
    return Estimate(*least, *wall_and_trial_seconds(remaining), slots, devices.describe(device))
