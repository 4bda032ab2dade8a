"""Gradients of a tensor that every step of a loop uses, computed once for all the steps.

Plain autograd makes a full-sized gradient at each step and adds them up. Here each step only
notes its input and its output's gradient, and one large operation follows the last of them.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function

from study.nmt.products import Repeated, compute_dtype, matmul

_Sides = tuple[Repeated, Repeated]  # a tensor and its transpose


class Gradient:
    """What the steps have contributed so far."""

    def __init__(self, shape: torch.Size) -> None:
        self.factors: list[tuple[Tensor, Tensor]] = []
        self._shape = shape
        self._of_rows: Tensor | None = None

    def add_rows(self, index: Tensor, gradient: Tensor) -> None:
        if self._of_rows is None:
            self._of_rows = gradient.new_zeros(self._shape)
        self._of_rows.flatten(0, -2).index_add_(0, index.flatten(), gradient.flatten(0, -2))

    def take(self) -> Tensor | None:
        factors, of_rows = self.factors, self._of_rows
        self.factors, self._of_rows = [], None
        if not factors:
            return of_rows
        lefts, rights = zip(*factors, strict=True)
        total = matmul(torch.cat(lefts, dim=-2).mT, torch.cat(rights, dim=-2))
        return total if of_rows is None else total + of_rows


class Reused:
    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor.to(compute_dtype(tensor))
        self.gradient = Gradient(tensor.shape)
        self.deferred: Tensor | None = None
        if torch.is_grad_enabled() and tensor.requires_grad:
            self._sides = Repeated(self.tensor), Repeated(self.tensor.mT)
            self.deferred = _AfterAllSteps.apply(self.tensor, self.gradient)

    def product(self, left: Tensor, transposed: bool = False) -> Tensor:
        """left @ tensor or left @ tensorᵀ, for a matrix or a batch of matrices."""
        left = left.to(self.tensor.dtype)
        if self.deferred is None:
            right = self.tensor.mT if transposed else self.tensor
            return left @ right if left.requires_grad else matmul(left, right)
        product: Tensor = _Product.apply(
            left, self.deferred, self._sides, transposed, self.gradient
        )
        return product


class _Product(Function):
    @staticmethod
    def forward(
        ctx: Any, left: Tensor, _: Tensor, sides: _Sides, transposed: bool, total: Gradient
    ) -> Tensor:
        ctx.save_for_backward(left)
        ctx.sides, ctx.transposed, ctx.total = sides, transposed, total
        return sides[transposed].after(left)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (left,) = ctx.saved_tensors
        ctx.total.factors.append((gradient, left) if ctx.transposed else (left, gradient))
        return ctx.sides[not ctx.transposed].after(gradient), None, None, None, None


class _AfterAllSteps(Function):
    """Autograd reaches this only when every step that used its output is done."""

    @staticmethod
    def forward(ctx: Any, tensor: Tensor, total: Gradient) -> Tensor:
        ctx.set_materialize_grads(False)
        ctx.total = total
        return tensor.view_as(tensor)

    @staticmethod
    def backward(ctx: Any, _: None) -> tuple[Tensor | None, None]:
        return ctx.total.take(), None
