"""A limit on one metric, as `require:` and `--require` write it."""

import math
import operator
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from statistics import median
from typing import Self

from study.errors import InputError

_NOISE = 0.25  # of one reading of latency, on a shared virtual machine
_READINGS = 5
_OPERATORS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}


@dataclass(frozen=True)
class Requirement:
    metric: str
    sign: str
    limit: float

    @classmethod
    def parse(cls, text: str) -> Self:
        number = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
        if not (match := re.fullmatch(rf"\s*(\w+)\s*([<>]=?)\s*({number})\s*", text)):
            raise InputError(f"cannot read the requirement '{text}'. Write it as 'latency_ms<=20'.")
        return cls(match[1], match[2], float(match[3]))

    def excess(self, value: float) -> float:
        """How far beyond the limit, as a share of it. Negative within it."""
        beyond = value - self.limit if "<" in self.sign else self.limit - value
        return beyond / (abs(self.limit) or 1)

    def is_within_noise(self, value: float | None) -> bool:
        """Whether timing it again could put a latency on the other side of this limit."""
        return (
            self.metric == "latency_ms" and value is not None and abs(self.excess(value)) < _NOISE
        )

    def shortfall(self, value: float | None) -> float:
        """0 if it is met."""
        if value is None:
            return math.inf
        return 0.0 if _OPERATORS[self.sign](value, self.limit) else max(1e-12, self.excess(value))


def timed_against(measure: Callable[[], float], requirements: Iterable[str]) -> float:
    """One reading of latency, or near a limit the median of several."""
    first = measure()
    if not any(Requirement.parse(text).is_within_noise(first) for text in requirements):
        return first
    return median([first, *(measure() for _ in range(_READINGS - 1))])
