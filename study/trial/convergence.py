"""When a training is validated, which validation is best, and when `epochs: auto` ends it."""

import math
from collections.abc import Iterator, Sequence
from itertools import count
from statistics import linear_regression

from study.nmt.training.schedules import total_with_decay
from study.store.records import CurvePoint

VALIDATIONS = 8  # on the standard schedule
FEWEST_UPDATES = 200  # before the decay
_FIRST_STEP = 100
_PER_DOUBLING = 6
_WINDOW = 2  # validations, which span about as many updates as a decay
_LEAST_GAIN = 0.0125
_LONGEST_PLATEAU = 2000  # updates that a slow starter may need before it learns to attend
_STALLED_LOSS = 0.25  # the most that the training loss falls over the second half of a training
_DECAY_EPOCHS = 12
_MANY_CUT = 0.03  # as a share of the greedy translations
_LONGEST_DECAY = 4  # as a multiple of the updates before it


def validation_steps(steps_per_epoch: int, last: int) -> Iterator[int]:
    """Evenly spaced on a log scale. A longer training has all of a shorter one's."""
    previous = min(steps_per_epoch, _FIRST_STEP) - 1
    for power in count(-7 * _PER_DOUBLING):
        if (step := math.ceil(_FIRST_STEP * 2 ** (power / _PER_DOUBLING))) > last:
            return
        if step > previous and (step >= FEWEST_UPDATES or power % 2 == 0):
            yield (previous := step)


def best_point(points: Sequence[CurvePoint]) -> CurvePoint:
    """The one with the lowest perplexity, unless another is clearly more accurate or repeats less.

    On a very small corpus a model soon grows overconfident. Its perplexity then rises while its
    translations still improve, and accuracy follows the translations. Both are measured with the
    reference as the decoder's input, so neither shows a model that repeats itself on its own.
    """
    likeliest = min(points, key=lambda point: point.valid_perplexity)
    most_accurate = max(points, key=lambda point: point.valid_accuracy or 0)
    best = most_accurate if _is_more_accurate([most_accurate], [likeliest]) else likeliest
    # Not an earlier one: a barely trained model may end all its translations too.
    fewest_cut = min((point for point in reversed(points) if point.step >= best.step), key=_cut)
    return fewest_cut if _cut(best) - _cut(fewest_cut) > _MANY_CUT else best


def converged_at(curve: Sequence[CurvePoint], warmup_steps: int = 0) -> int | None:
    """The step of the first validation at which training had converged."""
    for end, last in enumerate(curve, start=1):
        points = [point for point in curve[:end] if point.step >= warmup_steps]
        if not _has_levelled_off(points) or _repeats_less(points):
            continue
        if not _trend_improves(points, _has_stalled(curve[:end])):
            return last.step
    return None


def end_of_decay(curve: Sequence[CurvePoint], steps_per_epoch: int) -> int:
    """The last step of a training whose curve has just converged.

    If the training loss has stalled too, the learning rate is the limit, and not the data. Much
    of the gain can then come from the decay, so that has to pass over the data several times.
    """
    start = curve[-1].step
    if not _has_stalled(curve):
        return total_with_decay(start)
    decay = min(_DECAY_EPOCHS * steps_per_epoch, _LONGEST_DECAY * start)
    return max(total_with_decay(start), start + decay)


def _second_half(curve: Sequence[CurvePoint]) -> Sequence[CurvePoint]:
    return curve[-1 - _PER_DOUBLING :]


def _has_stalled(curve: Sequence[CurvePoint]) -> bool:
    return _second_half(curve)[0].loss - curve[-1].loss <= _STALLED_LOSS


def _is_more_accurate(these: Sequence[CurvePoint], those: Sequence[CurvePoint]) -> bool:
    known = [point.valid_accuracy for point in those if point.valid_accuracy is not None]
    best = max(point.valid_accuracy or 0 for point in these)
    return bool(known) and best > max(known) * (1 + _LEAST_GAIN)


def _cut(point: CurvePoint) -> float:
    return point.valid_greedy_cut or 0


def _repeats_less(points: Sequence[CurvePoint]) -> bool:
    """Whether many translations still run on to the limit of length, but ever fewer."""
    shares = [_cut(point) for point in _second_half(points)]
    return shares[-1] > _MANY_CUT and -_trend(shares) >= _LEAST_GAIN


def _trend_improves(points: Sequence[CurvePoint], has_stalled: bool) -> bool:
    """Whether the second half still gains, in the cases where one window is too noisy to tell.

    That holds for perplexity once the training loss has stalled, and for accuracy once it is
    what chooses the weights.
    """
    recent = _second_half(points)
    if has_stalled and _gains([1 / point.valid_perplexity for point in recent]):
        return True
    is_overconfident = best_point(points).valid_perplexity > min(p.valid_perplexity for p in points)
    accuracies = [point.valid_accuracy for point in recent if point.valid_accuracy]
    return is_overconfident and len(accuracies) > _WINDOW and _gains(accuracies)


def _gains(scores: Sequence[float]) -> bool:
    return _trend([math.log(score) for score in scores]) >= _LEAST_GAIN


def _trend(values: Sequence[float]) -> float:
    """How much a line fitted to them rises over one window."""
    return linear_regression(range(len(values)), values).slope * _WINDOW


def _has_levelled_off(points: Sequence[CurvePoint]) -> bool:
    def gain(validations: int) -> float:
        before = min(point.valid_perplexity for point in points[:-validations])
        return math.log(before / min(point.valid_perplexity for point in points[-validations:]))

    if len(points) <= _WINDOW or points[-1].step < FEWEST_UPDATES or gain(_WINDOW) >= _LEAST_GAIN:
        return False
    if _is_more_accurate(points[-_WINDOW:], points[:-_WINDOW]):
        return False
    last = points[-1]
    # On a slow starter's plateau the training loss is flat too, and that gets more patience.
    is_overfitting = points[-1 - _WINDOW].loss - last.loss > 3 * _LEAST_GAIN
    if is_overfitting or last.step >= _LONGEST_PLATEAU:
        return True
    return len(points) > _PER_DOUBLING and gain(_PER_DOUBLING) < _LEAST_GAIN
