"""The arms of an ablation or a ladder, and the settings over which each arm is tuned."""

from typing import NamedTuple

from study.spec.schema import StudySpec
from study.spec.settings import resolve, show_value
from study.spec.space import Range, Space, Values

_TUNING_DRAWS = 5


class ArmValues(NamedTuple):
    name: str | None
    values: Values
    changes: Values = {}  # noqa: RUF012
    reference: str | None = None  # the arm that it is compared with


def ablation_arms(spec: StudySpec) -> list[ArmValues]:
    arms = [ArmValues("base", spec.base)]
    space = Space(spec.base, spec.space)
    for name in spec.space:
        for value in space.levels(name):
            values = spec.base | {name: value}
            if resolve(values) != resolve(spec.base):
                arms.append(ArmValues(f"{name}={show_value(value)}", values, {name: value}, "base"))
    return arms


def ladder_arms(spec: StudySpec) -> list[ArmValues]:
    arms = [ArmValues("base", spec.base)]
    for number, step in enumerate(spec.steps):
        if number == 0 and not step.changes:  # a first step without settings names the base
            arms = [ArmValues(step.name, spec.base)]
        else:
            last = arms[-1]
            arms.append(ArmValues(step.name, last.values | step.changes, step.changes, last.name))
    return arms


def named_arms(spec: StudySpec) -> list[ArmValues]:
    return ladder_arms(spec) if spec.steps else ablation_arms(spec)


def tuning_points(spec: StudySpec) -> list[Values]:
    """The same points for every arm. A larger budget only adds to them."""
    has_range = any(isinstance(axis, Range) for axis in spec.tune.values())
    space = Space({}, spec.tune)
    if not has_range:
        points: list[Values] = [{}]
        for name in spec.tune:
            if len(points) * len(space.levels(name)) > (spec.budget.tuning or float("inf")):
                break
            points = [point | {name: value} for point in points for value in space.levels(name)]
        else:
            return points
    # A Halton sequence covers a range more evenly than random draws do.
    from scipy.stats.qmc import Halton

    shares = Halton(len(spec.tune), seed=0).random(spec.budget.tuning or _TUNING_DRAWS)
    return [
        {name: space.value_at(name, share) for name, share in zip(spec.tune, row, strict=True)}
        for row in shares.tolist()
    ]
