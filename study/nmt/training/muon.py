"""Muon (Jordan et al. 2024): momentum, with each matrix's update made nearly orthogonal.

torch's own Muon works in bf16, which most CPUs only emulate, and reads its rate on the host.
"""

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
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                if not (slots := self.state[weight]):
                    slots["momentum"] = torch.zeros_like(weight)
                momentum = slots["momentum"].lerp_(weight.grad, 1 - _MOMENTUM)
                update = orthogonalize(weight.grad.lerp(momentum, _MOMENTUM))  # Nesterov's
                update.mul_(_ADAM_RMS * max(weight.shape) ** 0.5)
                weight.sub_(update.add_(weight, alpha=group["weight_decay"]).mul_(group["lr"]))


def orthogonalize(matrix: Tensor) -> Tensor:
    """Newton-Schulz iterations, X ← X(a + bG + cG²) with G = XᵀX, bring singular values near 1.

    They are run on G alone, which for a tall matrix is much the smaller.
    """
    if matrix.shape[0] < matrix.shape[1]:
        return orthogonalize(matrix.T).T
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    gram, product = matrix.T @ matrix, None
    for left in reversed(range(_ITERATIONS)):
        factor = torch.addmm(gram, gram, gram, beta=_B, alpha=_C)
        factor.diagonal().add_(_A)
        product = factor if product is None else product @ factor
        if left:
            gram = factor @ gram @ factor
    assert product is not None
    return matrix @ product
