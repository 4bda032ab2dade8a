"""Quality against the size of the training data."""

import math
from collections import defaultdict
from typing import NamedTuple

from study.analysis.comparing.comparisons import Comparisons
from study.analysis.comparing.questions import Question
from study.analysis.results import Config
from study.spec.settings import show_value
from study.stats.verdicts import Verdict

_NEAREST = 0.7  # about half a doubling


class SizeCurve(NamedTuple):
    """Configs that differ in `train_pairs` alone."""

    label: str  # what they share, of all that varies
    scores: dict[int, Verdict]  # by size, each a mean with its interval
    sizes: tuple[int, int]  # the largest, and before it the one that is nearest to half of that
    question: Question
    gain: Verdict  # between those

    @property
    def doublings(self) -> float:
        return math.log2(self.sizes[1] / self.sizes[0])


def size_curves(comparisons: Comparisons) -> list[SizeCurve]:
    results = comparisons.results
    others = [name for name in results.spec.varied if name != "train_pairs"]
    lines: dict[str, dict[int, Config]] = defaultdict(dict)
    for config in results.contenders:
        own = (f"{n}={show_value(config.values[n])}" for n in others if n in config.values)
        lines[",".join(own)].setdefault(results.study.corpus.pairs_in(config.data.train), config)
    curves = []
    for label, line in ((label, line) for label, line in lines.items() if len(line) > 1):
        *smaller, largest = sorted(line)
        # Dividing by a small part of a doubling would magnify the noise.
        apart = [size for size in smaller if size <= _NEAREST * largest] or smaller
        half = min(apart, key=lambda size: abs(math.log2(largest / size) - 1))
        scores = {size: comparisons.interval(line[size]) for size in sorted(line)}
        last = comparisons.between(line[largest], line[half], comparisons.scope)
        curves.append(SizeCurve(label, scores, (half, largest), *last))
    return curves
