"""Products with a few source positions, at a cost that does not grow with the others."""

from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function
from torch.nn.functional import embedding, embedding_bag

from study.nmt.kernels.deferred import Accumulator, accumulator_of
from study.nmt.kernels.scope import current_scope, once_per_scope

# Up to this many windows' length, masking a whole sentence is faster than gathering windows.
_WINDOWS_WORTH_MASKING = 3


def is_worth_gathering(source_length: int, window: int) -> bool:
    if current_scope() is None:
        return False
    return source_length > _WINDOWS_WORTH_MASKING * (2 * window + 1)


class Windows:
    """For each query, the 2D+1 positions around one. A query is treated as a sentence: N is BQ."""

    def __init__(self, middle_BQ1: Tensor, window: int, mask_B1S: Tensor) -> None:
        offsets_W, first_B11, last_B11, first_row_B11 = _bounds(mask_B1S, window)
        wanted_BQW = middle_BQ1 + offsets_W
        self.positions_BQW = wanted_BQW.clamp(first_B11, last_B11)
        self.mask_BQW = self.positions_BQW == wanted_BQW
        self._rows_NW = (first_row_B11 + self.positions_BQW).flatten(0, 1)

    def gather(self, values_BSH: Tensor) -> Tensor:
        """Of shape NWH."""
        if (total := accumulator_of(values_BSH)) is None:
            return _gather(values_BSH, self._rows_NW)
        values_NWH: Tensor = _Gather.apply(values_BSH, self._rows_NW, total)
        return values_NWH

    def weighted_sum(self, weights_BQW: Tensor, values_BSH: Tensor) -> Tensor:
        """Of shape BQH."""
        weights_N1W = weights_BQW.flatten(0, 1)[:, None].to(values_BSH.dtype)
        if (total := accumulator_of(values_BSH)) is None:
            sums_N1H = _product(weights_N1W, values_BSH, self._rows_NW, transposed=False)
        else:
            sums_N1H = _Product.apply(weights_N1W, values_BSH, self._rows_NW, None, False, total)
        return sums_N1H.view(*weights_BQW.shape[:2], -1)


@once_per_scope
def _bounds(mask_B1S: Tensor, window: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    (sentences, _, length), device = mask_B1S.shape, mask_B1S.device
    last_B11 = mask_B1S.sum(-1, keepdim=True) - 1
    return (
        torch.arange(-window, window + 1, device=device),
        torch.zeros_like(last_B11),
        last_B11,
        torch.arange(0, sentences * length, length, device=device)[:, None, None],
    )


def _gather(values_BSH: Tensor, rows_NW: Tensor) -> Tensor:
    return embedding(rows_NW, values_BSH.flatten(0, 1))


def _product(left: Tensor, values_BSH: Tensor, rows_NW: Tensor, transposed: bool) -> Tensor:
    if transposed:
        return left @ _gather(values_BSH, rows_NW).mT
    table = values_BSH.flatten(0, 1)
    return embedding_bag(rows_NW, table, mode="sum", per_sample_weights=left[:, 0])[:, None]


class _Product(Function):
    """The rows are read again on the way back, which costs less than keeping every step's."""

    @staticmethod
    def forward(
        ctx: Any,
        left: Tensor,
        values_BSH: Tensor,
        rows_NW: Tensor,
        gathered_NWH: Tensor | None,
        transposed: bool,
        total: Accumulator,
    ) -> Tensor:
        ctx.save_for_backward(left, values_BSH, rows_NW)
        ctx.transposed, ctx.total = transposed, total
        if gathered_NWH is None:
            return _product(left, values_BSH.detach(), rows_NW, transposed)
        return left @ (gathered_NWH.mT if transposed else gathered_NWH)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        left, values_BSH, rows_NW = ctx.saved_tensors
        weights_N1W, vectors_N1H = (gradient, left) if ctx.transposed else (left, gradient)
        ctx.total.add_rows(rows_NW, weights_N1W.mT * vectors_N1H)
        to_left = _product(gradient, values_BSH.detach(), rows_NW, not ctx.transposed)
        return to_left, None, None, None, None, None


def _product_with_gathered(
    values_BSH: Tensor,
    rows_NW: Tensor,
    total: Accumulator,
    left: Tensor,
    gathered_NWH: Tensor,
    transposed: bool,
) -> Tensor:
    if left.shape[1] > 1:  # the backward pass is for one row on the left of each window
        return left @ (gathered_NWH.mT if transposed else gathered_NWH)
    result: Tensor = _Product.apply(
        left, values_BSH, rows_NW, gathered_NWH.detach(), transposed, total
    )
    return result


class _Gather(Function):
    @staticmethod
    def forward(ctx: Any, values_BSH: Tensor, rows_NW: Tensor, total: Accumulator) -> Tensor:
        ctx.rows_NW, ctx.total = rows_NW, total
        ctx.fast_product = partial(_product_with_gathered, values_BSH, rows_NW, total)
        return _gather(values_BSH, rows_NW)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, None, None]:
        ctx.total.add_rows(ctx.rows_NW, gradient)
        return None, None, None
