"""When a training is validated, and when `epochs: auto` ends it."""

import math
from collections.abc import Sequence

from study.store.records import CurvePoint

VALIDATIONS = 8  # on the standard schedule
_PER_DOUBLING = 3  # so the steps between two validations are about as many as a decay's
_FIRST_STEP = 100
FEWEST_EPOCHS = 4.0  # before the decay
_LEAST_GAIN = 0.01


def validation_steps(steps_per_epoch: int, last: int) -> list[int]:
    """At 1, 2, 4, 8 epochs and so on, and between. A longer training has all of a shorter one's."""
    power = math.ceil(_PER_DOUBLING * math.log2(min(1, _FIRST_STEP / steps_per_epoch)))
    steps = []
    while (step := math.ceil(steps_per_epoch * 2 ** (power / _PER_DOUBLING))) <= last:
        steps.append(step)
        power += 1
    return sorted(set(steps))


def converged_at(curve: Sequence[CurvePoint], warmup_steps: int = 0) -> int | None:
    """The step of the first validation at which training had converged."""
    points = [point for point in curve if point.is_averaged and point.step >= warmup_steps]
    ends = range(2, len(points) + 1)
    return next((points[end - 1].step for end in ends if _has_converged(points[:end])), None)


def _has_converged(points: Sequence[CurvePoint]) -> bool:
    def gain(validations: int) -> float:
        before = min(point.valid_perplexity for point in points[:-validations])
        return math.log(before / min(point.valid_perplexity for point in points[-validations:]))

    if points[-1].epoch < FEWEST_EPOCHS or gain(1) >= _LEAST_GAIN:
        return False
    # On a slow starter's plateau the training loss is flat too, and that gets more patience.
    is_overfitting = points[-2].loss - points[-1].loss > max(0, gain(1)) + _LEAST_GAIN
    return is_overfitting or (len(points) > _PER_DOUBLING and gain(_PER_DOUBLING) < _LEAST_GAIN)
