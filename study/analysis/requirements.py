"""Limits that a config must meet to be picked."""

import math
import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from study.analysis.results import Config
from study.errors import InputError
from study.spec.measures import show_measure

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

    def shortfall(self, config: Config) -> float:
        """0 if it is met, and else by what share of the limit it is missed."""
        if (mean := config.mean(self.metric)) is None:
            return math.inf
        if _OPERATORS[self.sign](mean, self.limit):
            return 0.0
        return max(1e-12, abs(mean - self.limit) / (abs(self.limit) or 1))


def misses(config: Config, requirements: Sequence[Requirement]) -> str:
    """The requirements that it does not meet, in words. Empty if it meets them all."""
    return ", and ".join(
        f"{r.metric} is {show_measure(r.metric, config.mean(r.metric))}, not {r.sign} {r.limit:g}"
        for r in requirements
        if r.shortfall(config)
    )
