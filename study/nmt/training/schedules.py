"""The learning rate of each step."""

import math

from study.spec.settings import Settings

_WARMUP_STEPS = 30
# A parent near its new domain does best early, at a low rate. A distant one needs the full rate.
_FINE_TUNING_WARMUP_STEPS = 300
_DECAYING_SHARE = 0.5


def decay_start(total_steps: int) -> int:
    """The resumable schedule decays over its last fifth."""
    return total_steps * 4 // 5


def total_with_decay(start: int) -> int:
    return math.ceil(start * 5 / 4)


def learning_rate(
    settings: Settings,
    step: int,
    steps_per_epoch: int,
    total_steps: int,
    decay_from: int | None = None,
) -> float:
    """The rate of a step, counted from 0. `decay_from` moves the resumable schedule's decay."""
    least_warmup = _FINE_TUNING_WARMUP_STEPS if settings.has_parent else 1.0
    if settings.schedule == "resumable":  # up to its decay, nothing depends on the total
        warmup = max(_WARMUP_STEPS, steps_per_epoch / 10, least_warmup)
        remaining = (total_steps - step) / (total_steps - (decay_from or decay_start(total_steps)))
        return settings.learning_rate * min((step + 1) / warmup, 1.0) * min(remaining, 1.0)
    least_warmup = min(least_warmup, total_steps / 2)
    if settings.uses_adam:
        warmup = max(min(_WARMUP_STEPS, total_steps / 10), total_steps / 100, least_warmup)
        remaining = (total_steps - step) / (_DECAYING_SHARE * total_steps)
        return settings.learning_rate * min((step + 1) / warmup, 1.0, remaining)
    rate = settings.learning_rate * min((step + 1) / least_warmup, 1.0)
    if settings.halve_after is not None and settings.halve_every is not None:
        past = step / steps_per_epoch - settings.halve_after
        return rate * 0.5 ** max(0, math.floor(past / settings.halve_every) + 1)
    return rate
