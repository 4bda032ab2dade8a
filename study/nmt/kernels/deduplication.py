"""Row deduplication: work that is done once for equal rows.

In beam search, hypotheses with one parent have the same state, and many have the same last token.
"""

from collections.abc import Callable

import torch
from torch import Tensor


class EqualRows:
    """Rows are equal where their labels are. Without labels, none are known to be."""

    def __init__(self, labels_N: Tensor | None = None) -> None:
        self._indices: tuple[Tensor, Tensor] | None = None
        if labels_N is not None and len(labels_N) > 1:
            labels_U, inverse_N = labels_N.unique(return_inverse=True)
            if len(labels_U) < len(labels_N):
                rows_N = torch.arange(len(labels_N), device=labels_N.device)
                self._indices = torch.empty_like(labels_U).scatter_(0, inverse_N, rows_N), inverse_N

    def map(self, function: Callable[[Tensor], Tensor], values_N: Tensor) -> Tensor:
        if self._indices is None:
            return function(values_N)
        distinct_U, inverse_N = self._indices
        return function(values_N.index_select(0, distinct_U)).index_select(0, inverse_N)


ALL_DISTINCT = EqualRows()
