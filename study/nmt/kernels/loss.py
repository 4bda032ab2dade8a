"""The output layer and cross-entropy in one, a chunk of tokens at a time.

The logits of a whole batch are never held: each chunk's gradient is taken while it is in cache.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function

from study.nmt.kernels.products import compute_dtype, matmul

_LOGITS_AT_ONCE = {"cpu": 1 << 21, "other": 1 << 27}
_FEWEST_ROWS = 128


def cross_entropy(
    outputs_RH: Tensor, weight_VH: Tensor, bias_V: Tensor, target_R: Tensor, smoothing: float
) -> tuple[Tensor, Tensor]:
    """The summed, smoothed loss, and each token's log-probability, which carries no gradient."""
    learning = torch.is_grad_enabled()
    loss, log_probability_R = _Chunked.apply(
        outputs_RH, weight_VH, bias_V, target_R, smoothing, learning
    )
    return loss, log_probability_R


class _Chunked(Function):
    @staticmethod
    def forward(
        ctx: Any,
        outputs_RH: Tensor,
        weight_VH: Tensor,
        bias_V: Tensor,
        target_R: Tensor,
        smoothing: float,
        learning: bool,
    ) -> tuple[Tensor, Tensor]:
        exact, fast = weight_VH.dtype, compute_dtype(weight_VH)
        at_once = _LOGITS_AT_ONCE["cpu" if weight_VH.is_cpu else "other"]
        chunk = max(_FEWEST_ROWS, at_once // len(weight_VH))
        to_outputs_RH, to_bias_V = torch.empty_like(outputs_RH), torch.zeros_like(bias_V)
        to_weight_HV = weight_VH.new_zeros(weight_VH.T.shape if learning else (0, 0))
        ctx.gradients = to_outputs_RH, to_weight_HV.T, to_bias_V
        outputs_RH, weight_VH, bias_V = outputs_RH.to(fast), weight_VH.to(fast), bias_V.to(fast)
        log_probability_R = to_bias_V.new_empty(len(target_R))
        loss = to_bias_V.new_zeros(())
        for first in range(0, len(target_R), chunk):
            rows = slice(first, first + chunk)
            target_R1 = target_R[rows, None]
            logits_RV = matmul(outputs_RH[rows], weight_VH.T, bias_V).to(exact)
            right_R, mean_R = logits_RV.gather(1, target_R1)[:, 0], logits_RV.mean(1)
            top_R = logits_RV.amax(1)
            softmax_RV = torch.softmax(logits_RV, 1, out=logits_RV)
            # The likeliest token gives the normalizer without a second pass of exponentials.
            normalizer_R = top_R - softmax_RV.amax(1).log()
            log_probability_R[rows] = right_R - normalizer_R
            loss += (normalizer_R - (1 - smoothing) * right_R - smoothing * mean_R).sum()
            if learning:
                error_RV = softmax_RV.sub_(smoothing / len(weight_VH)) if smoothing else softmax_RV
                error_RV.scatter_add_(
                    1, target_R1, torch.full_like(right_R, smoothing - 1)[:, None]
                )
                to_bias_V += error_RV.sum(0)
                error_RV = error_RV.to(fast)
                to_outputs_RH[rows] = matmul(error_RV, weight_VH)
                to_weight_HV += matmul(outputs_RH[rows].T, error_RV)
        ctx.mark_non_differentiable(log_probability_R)
        return loss, log_probability_R

    @staticmethod
    def backward(ctx: Any, scale: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        gradients, ctx.gradients = ctx.gradients, None
        return *(gradient.mul_(scale) for gradient in gradients), None, None, None
