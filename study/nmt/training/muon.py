"""Muon (Jordan et al. 2024): momentum, with each matrix's update made nearly orthogonal.

torch's own Muon works in bf16, which most CPUs only emulate, and reads its rate on the host.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

_MOMENTUM = 0.95
_ITERATIONS = 5
_A, _B, _C = 3.4445, -4.7750, 2.0315
# Updates as large as Adam's, so that one rate serves both (Liu et al. 2025).
_ADAM_RMS = 0.2


class Muon(Optimizer):
    def __init__(self, groups: list[dict[str, Any]]) -> None:
        super().__init__(groups, {})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            by_shape = defaultdict(list)  # a GPU then needs few launches
            for weight in (weight for weight in group["params"] if weight.grad is not None):
                by_shape[weight.shape].append(weight)
            for weights in by_shape.values():
                self._update(weights, group["lr"], group["weight_decay"])

    def _update(self, weights: list[Any], rate: float | Tensor, decay: float) -> None:
        for weight in (weight for weight in weights if not self.state[weight]):
            self.state[weight]["momentum"] = torch.zeros_like(weight)
        momenta = [self.state[weight]["momentum"] for weight in weights]
        gradients = [weight.grad for weight in weights]
        torch._foreach_lerp_(momenta, gradients, 1 - _MOMENTUM)
        nesterov = torch.stack(torch._foreach_lerp(gradients, momenta, _MOMENTUM))
        updates = orthogonalize(nesterov).mul_(_ADAM_RMS * max(weights[0].shape) ** 0.5)
        if decay:
            updates.add_(torch.stack(weights), alpha=decay)
        torch._foreach_sub_(weights, updates.mul_(rate).unbind())


def orthogonalize(matrices: Tensor) -> Tensor:
    """Newton-Schulz iterations, X ← X(a + bG + cG²) with G = XᵀX, bring singular values near 1.

    They are run on G alone, which for a tall matrix is much the smaller.
    """
    is_wide = matrices.shape[1] < matrices.shape[2]
    matrices = matrices / torch.linalg.matrix_norm(matrices, keepdim=True).clamp(min=1e-7)
    gram = matrices @ matrices.mT if is_wide else matrices.mT @ matrices
    product = None
    for left in reversed(range(_ITERATIONS)):
        factor = torch.baddbmm(gram, gram, gram, beta=_B, alpha=_C)
        factor.diagonal(dim1=1, dim2=2).add_(_A)
        product = factor if product is None else product @ factor
        if left:
            gram = factor @ gram @ factor
    assert product is not None
    return product @ matrices if is_wide else matrices @ product
