"""The conditional space: a setting that does not apply makes no new config."""

import math
import random
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, model_validator

from study.spec.defaults import Defaults
from study.spec.settings import SETTINGS, Value

MOST_CONFIGS = 20_000
Values = dict[str, Any]
_NEEDED = {name for setting in SETTINGS.values() for name in setting.needs}


class Range(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    low: float
    high: float
    log: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.low >= self.high:
            raise ValueError("a range's low must be less than its high. Swap them.")
        if self.log and self.low <= 0:
            raise ValueError("a log range cannot reach 0. Raise low, or leave out log.")
        return self

    def at(self, share: float, kind: type) -> Value:
        """The value that lies this share of the way from low to high."""
        low, high = (self.low - 0.5, self.high + 0.5) if kind is int else (self.low, self.high)
        value = low * (high / low) ** share if self.log else low + share * (high - low)
        rounded = round(value) if kind is int else float(f"{value:.3g}")
        within: Value = kind(min(max(rounded, self.low), self.high))
        return within


Axes = dict[str, list[Value] | Range]


class Space:
    def __init__(self, base: Mapping[str, Any], axes: Axes, defaults: Defaults) -> None:
        self.base, self.axes, self._defaults = dict(base), axes, defaults
        # The axes that others depend on. Only a word, such as `epochs: auto`, is a condition.
        self._deciding = [
            name
            for name, axis in axes.items()
            if name in _NEEDED and isinstance(axis, list) and str in map(type, axis)
        ]

    def size(self) -> float:
        """The number of configs, without listing them. A range of reals makes it infinite."""
        return sum(math.prod(map(self._width, free)) for _, free in self._branches())

    def points(self) -> Iterator[Values]:
        """Each config once. An axis that does not apply stands at its first value."""
        firsts = {n: self.value_at(n, 0.0) for n in self.axes if n not in self._deciding}
        for fixed, free in self._branches():
            for values in product(*map(self.levels, free)):
                yield fixed | firsts | dict(zip(free, values, strict=True))

    def draw(self, source: random.Random) -> Values:
        return self.base | {name: self.value_at(name, source.random()) for name in self.axes}

    def value_at(self, name: str, share: float) -> Value:
        axis = self.axes[name]
        if isinstance(axis, Range):
            return axis.at(share, SETTINGS[name].kind)
        return axis[min(int(share * len(axis)), len(axis) - 1)]

    def levels(self, name: str) -> list[Value]:
        axis = self.axes[name]
        return list(range(int(axis.low), int(axis.high) + 1)) if isinstance(axis, Range) else axis

    def holds(self, name: str, value: Any) -> bool:
        axis = self.axes[name]
        if isinstance(axis, Range):
            return not isinstance(value, str) and axis.low <= value <= axis.high
        return value in axis

    def ever_applies(self, name: str) -> bool:
        return any(self._applies(name, fixed) for fixed, _ in self._branches())

    def _width(self, name: str) -> float:
        axis = self.axes[name]
        if isinstance(axis, Range):
            return axis.high - axis.low + 1 if SETTINGS[name].kind is int else math.inf
        return len(axis)

    def _branches(self) -> Iterator[tuple[Values, list[str]]]:
        """Each choice of the settings that others depend on, with the axes that then apply."""
        deciding = self._deciding
        for values in product(*map(self.levels, deciding)):
            fixed = self.base | dict(zip(deciding, values, strict=True))
            others = (name for name in self.axes if name not in deciding)
            yield fixed, [name for name in others if self._applies(name, fixed)]

    def _applies(self, name: str, fixed: Values) -> bool:
        """An axis of numbers replaces the base's value, even a word."""
        firsts = {n: self.value_at(n, 0.0) for n in self.axes if n not in self._deciding}
        return SETTINGS[name].applies(self._defaults.fill(fixed | firsts))
