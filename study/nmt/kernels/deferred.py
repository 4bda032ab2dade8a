"""Deferred gradients: one large product for a tensor that every step of a loop uses.

Plain autograd makes a full-sized gradient at each step and adds them up. Here each step only
notes its input and its output's gradient, and one operation follows the last of them.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function

from study.nmt.kernels.products import RightOperand, compute_dtype, matmul
from study.nmt.kernels.scope import current_scope


def defer_gradient(tensor: Tensor) -> Tensor:
    """The same values, as a plain tensor that any operation may use. `product` uses it faster."""
    if current_scope() is None or not (torch.is_grad_enabled() and tensor.requires_grad):
        return tensor
    deferred: Tensor = _AfterAllSteps.apply(tensor.to(compute_dtype(tensor)))
    return deferred


def product(left: Tensor, right: Tensor, transposed: bool = False) -> Tensor:
    """left @ right or left @ rightᵀ, for a matrix or a batch of matrices."""
    if left.dtype != right.dtype:
        left = left.to(right.dtype)
    # The node that made `right` may offer a product with a cheaper backward pass.
    if fast := getattr(right.grad_fn, "fast_product", None):
        result: Tensor = fast(left, right, transposed)
        return result
    right = right.mT if transposed else right
    if torch.is_grad_enabled() or current_scope() is None:
        return left @ right
    return matmul(left, right)


class Accumulator:
    """What the steps have contributed to a tensor's gradient so far."""

    def __init__(self, tensor: Tensor) -> None:
        self.operands = RightOperand(tensor), RightOperand(tensor.mT)
        self.factors: list[tuple[Tensor, Tensor]] = []
        self._shape = tensor.shape
        self._of_rows: Tensor | None = None

    def product(self, left: Tensor, right: Tensor, transposed: bool) -> Tensor:
        result: Tensor = _Product.apply(left, right, transposed, self)
        return result

    def add_rows(self, index: Tensor, gradient: Tensor) -> None:
        if self._of_rows is None:
            self._of_rows = gradient.new_zeros(self._shape)
        self._of_rows.flatten(0, -2).index_add_(0, index.flatten(), gradient.flatten(0, -2))

    def take(self) -> list[Tensor]:
        terms = [] if self._of_rows is None else [self._of_rows]
        if self.factors:
            lefts, rights = zip(*self.factors, strict=True)
            terms.append(matmul(torch.cat(lefts, dim=-2).mT, torch.cat(rights, dim=-2)))
        self.factors, self._of_rows = [], None
        return terms


def accumulator_of(tensor: Tensor) -> Accumulator | None:
    return getattr(tensor.grad_fn, "accumulator", None)


class _Product(Function):
    @staticmethod
    def forward(ctx: Any, left: Tensor, _: Tensor, transposed: bool, total: Accumulator) -> Tensor:
        ctx.save_for_backward(left)
        ctx.transposed, ctx.total = transposed, total
        return total.operands[transposed].multiply(left)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (left,) = ctx.saved_tensors
        ctx.total.factors.append((gradient, left) if ctx.transposed else (left, gradient))
        return ctx.total.operands[not ctx.transposed].multiply(gradient), None, None, None


class _AfterAllSteps(Function):
    """Autograd reaches this only when every step that used its output is done."""

    @staticmethod
    def forward(ctx: Any, tensor: Tensor) -> Tensor:
        ctx.set_materialize_grads(False)
        ctx.accumulator = Accumulator(tensor)
        ctx.fast_product = ctx.accumulator.product
        return tensor.view_as(tensor)

    @staticmethod
    def backward(ctx: Any, from_other_uses: Tensor | None) -> Tensor | None:
        terms: list[Tensor] = ctx.accumulator.take()
        if from_other_uses is not None:
            terms.append(from_other_uses)
        return sum(terms[1:], terms[0]) if terms else None
