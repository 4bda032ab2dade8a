"""Products with a few rows of a reused tensor, at a cost that does not grow with the others."""

from typing import Any

from torch import Tensor
from torch.autograd import Function
from torch.nn.functional import embedding, embedding_bag

from study.nmt.reused import Gradient, Reused


class Windows:
    """A batch of N matrices, each of W rows of a reused tensor.

    Rows are the vectors of its last dimension, numbered through all the other dimensions.
    """

    def __init__(self, whole: Reused, index_NW: Tensor) -> None:
        self._whole, self._index_NW = whole, index_NW

    @property
    def tensor(self) -> Tensor:
        whole = self._whole
        if whole.deferred is None:
            return _look_up(whole.tensor, self._index_NW)
        rows_NWH: Tensor = _Lookup.apply(whole.deferred, self._index_NW, whole.gradient)
        return rows_NWH

    def product(self, left: Tensor, transposed: bool = False) -> Tensor:
        """As `Reused.product`, for one row on the left of each matrix."""
        whole, left = self._whole, left.to(self._whole.tensor.dtype)
        if whole.deferred is None:
            return _window_product(left, whole.tensor, self._index_NW, transposed)
        product: Tensor = _WindowProduct.apply(
            left, whole.deferred, self._index_NW, transposed, whole.gradient
        )
        return product


Keys = Reused | Windows


def _look_up(tensor: Tensor, index_NW: Tensor) -> Tensor:
    return embedding(index_NW, tensor.flatten(0, -2))


def _window_product(left: Tensor, tensor: Tensor, index_NW: Tensor, transposed: bool) -> Tensor:
    if transposed:
        return left @ _look_up(tensor, index_NW).mT
    rows = tensor.flatten(0, -2)
    return embedding_bag(index_NW, rows, mode="sum", per_sample_weights=left[:, 0])[:, None]


class _WindowProduct(Function):
    """The rows are read again on the way back, which costs less than keeping every step's."""

    @staticmethod
    def forward(
        ctx: Any, left: Tensor, tensor: Tensor, index_NW: Tensor, transposed: bool, total: Gradient
    ) -> Tensor:
        ctx.save_for_backward(left, tensor, index_NW)
        ctx.transposed, ctx.total = transposed, total
        return _window_product(left, tensor.detach(), index_NW, transposed)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        left, tensor, index_NW = ctx.saved_tensors
        weights_N1W, vectors_N1H = (gradient, left) if ctx.transposed else (left, gradient)
        ctx.total.add_rows(index_NW, weights_N1W.mT * vectors_N1H)
        to_left = _window_product(gradient, tensor.detach(), index_NW, not ctx.transposed)
        return to_left, None, None, None, None


class _Lookup(Function):
    @staticmethod
    def forward(ctx: Any, tensor: Tensor, index_NW: Tensor, total: Gradient) -> Tensor:
        ctx.index_NW, ctx.total = index_NW, total
        return _look_up(tensor, index_NW)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, None, None]:
        ctx.total.add_rows(ctx.index_NW, gradient)
        return None, None, None
