"""Gradients of a tensor that every step of a loop uses, computed once for all the steps.

Plain autograd makes a full-sized gradient at each step and adds them up. Here each step only
notes its input and its output's gradient, and one large operation follows the last of them.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function

from study.nmt.products import Repeated, matmul

_Notes = list[tuple[Tensor, Tensor]]
_Sides = tuple[Repeated, Repeated]  # a tensor and its transpose


class Reused:
    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor.to(compute_dtype(tensor))
        self._products: _Notes = []
        self._lookups: _Notes = []
        self._deferred: Tensor | None = None
        if torch.is_grad_enabled() and tensor.requires_grad:
            self._sides = Repeated(self.tensor), Repeated(self.tensor.mT)
            self._deferred = _AfterAllSteps.apply(self.tensor, self._products, self._lookups)

    def product(self, left: Tensor, transposed: bool = False) -> Tensor:
        """left @ tensor or left @ tensorᵀ, for a matrix or a batch of matrices."""
        left = left.to(self.tensor.dtype)
        if self._deferred is None:
            right = self.tensor.mT if transposed else self.tensor
            return left @ right if left.requires_grad else matmul(left, right)
        product: Tensor = _Product.apply(
            left, self._deferred, self._sides, transposed, self._products
        )
        return product

    def rows(self, index: Tensor) -> Tensor:
        """Vectors of the last dimension, numbered through all the other dimensions."""
        if self._deferred is None:
            return _look_up(self.tensor, index)
        rows: Tensor = _Lookup.apply(index, self._deferred, self._lookups)
        return rows


def compute_dtype(tensor: Tensor) -> torch.dtype:
    """The type in which products run. A backward pass of our own is outside autocast."""
    device = tensor.device.type
    if torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device):
        return torch.get_autocast_dtype(device)
    return tensor.dtype


def _look_up(tensor: Tensor, index: Tensor) -> Tensor:
    return torch.nn.functional.embedding(index, tensor.flatten(0, -2))


class _Product(Function):
    @staticmethod
    def forward(
        ctx: Any, left: Tensor, _: Tensor, sides: _Sides, transposed: bool, notes: _Notes
    ) -> Tensor:
        ctx.save_for_backward(left)
        ctx.sides, ctx.transposed, ctx.notes = sides, transposed, notes
        return sides[transposed].after(left)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (left,) = ctx.saved_tensors
        ctx.notes.append((gradient, left) if ctx.transposed else (left, gradient))
        return ctx.sides[not ctx.transposed].after(gradient), None, None, None, None


class _Lookup(Function):
    @staticmethod
    def forward(ctx: Any, index: Tensor, tensor: Tensor, notes: _Notes) -> Tensor:
        ctx.index, ctx.notes = index, notes
        return _look_up(tensor, index)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, None, None]:
        ctx.notes.append((ctx.index, gradient))
        return None, None, None


class _AfterAllSteps(Function):
    """Autograd reaches this only when every step that used its output is done."""

    @staticmethod
    def forward(ctx: Any, tensor: Tensor, products: _Notes, lookups: _Notes) -> Tensor:
        ctx.set_materialize_grads(False)
        ctx.shape, ctx.products, ctx.lookups = tensor.shape, products, lookups
        return tensor.view_as(tensor)

    @staticmethod
    def backward(ctx: Any, _: None) -> tuple[Tensor | None, None, None]:
        total = None
        if ctx.products:
            lefts, rights = zip(*ctx.products, strict=True)
            total = matmul(torch.cat(lefts, dim=-2).mT, torch.cat(rights, dim=-2))
        for index, gradient in ctx.lookups:
            total = gradient.new_zeros(ctx.shape) if total is None else total
            total.flatten(0, -2).index_add_(0, index.flatten(), gradient.flatten(0, -2))
        ctx.products.clear()
        ctx.lookups.clear()
        return total, None, None
