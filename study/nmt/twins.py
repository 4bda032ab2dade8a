"""Work that is done once for equal rows.

In a search, hypotheses with one parent have the same state, and many have the same last token.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor


class Twins:
    """Rows are equal where their labels are. Without labels, none are known to be."""

    def __init__(self, labels_N: Tensor | None = None) -> None:
        self._kinds: tuple[Tensor, Tensor] | None = None
        if labels_N is not None:
            labels_U, kind_N = labels_N.unique(return_inverse=True)
            if len(labels_U) < len(labels_N):
                rows_N = torch.arange(len(labels_N), device=labels_N.device)
                self._kinds = torch.empty_like(labels_U).scatter_(0, kind_N, rows_N), kind_N

    def map(self, function: Callable[[Tensor], Tensor], values_N: Tensor) -> Tensor:
        if self._kinds is None:
            return function(values_N)
        one_of_each_U, kind_N = self._kinds
        return function(values_N.index_select(0, one_of_each_U)).index_select(0, kind_N)


NO_TWINS = Twins()


class Repeats(NamedTuple):
    """What rows have in common at the next step."""

    states: Twins = NO_TWINS  # and so whatever is fed to the first layer
    tokens: Twins = NO_TWINS
