"""One system's scores on each seed, with each sentence's part in them."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from study.metrics.aggregate import Array


@dataclass(frozen=True, eq=False)
class Sample:
    family: str  # samples of one family share their weights, seed by seed
    seeds: Sequence[int]
    scores: Array
    influences: Array | None = None  # by seed and sentence: see `jackknife`
    # The same seeds on other sentences, which help to tell a noisy config from an unlucky one.
    validation_scores: Array | None = None
    is_external: bool = False  # another toolkit's, so that our seed noise says nothing of it

    @property
    def arrays(self) -> dict[str, Any]:
        """The fields that have a row for each seed."""
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}

    def on(self, seeds: Collection[int]) -> Self:
        rows = [row for row, seed in enumerate(self.seeds) if seed in seeds]
        arrays = {name: array[rows] for name, array in self.arrays.items()}
        return replace(self, seeds=[self.seeds[row] for row in rows], **arrays)


def jackknife(statistics: Array, score: Callable[[Array], Array]) -> tuple[float, Array]:
    """The corpus score, and each sentence's influence. Their squares sum to its variance."""
    sums = statistics.sum(0)
    left_out = score(sums - statistics)
    return float(score(sums)), (left_out - left_out.mean()) * math.sqrt(1 - 1 / len(statistics))
