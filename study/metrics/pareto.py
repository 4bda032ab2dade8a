"""The configs that no other beats on every objective."""

from collections.abc import Mapping, Sequence

import numpy as np


def pareto_front(scores: Mapping[str, Sequence[float]]) -> set[str]:
    """Higher is better in each place."""
    if not scores:
        return set()
    table = np.array(list(scores.values()))
    return {
        name
        for name, row in zip(scores, table, strict=True)
        if not ((table >= row).all(1) & (table > row).any(1)).any()
    }
