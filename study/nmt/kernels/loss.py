"""The output layer and cross-entropy in one, a chunk of tokens at a time.

The logits of a whole batch are never held: each chunk's gradient is taken while it is in cache.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function

from study.nmt import devices
from study.nmt.kernels.products import compute_dtype, matmul

_LOGITS_AT_ONCE = {"cpu": 1 << 21, "gpu": 1 << 27}
_FEWEST_ROWS = 128


def cross_entropy(
    outputs_RH: Tensor,
    weight_VH: Tensor,
    bias_V: Tensor,
    target_R: Tensor,
    smoothing: float,
    mask_R: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """The summed, smoothed loss, and each token's log-probability, which carries no gradient.

    Rows where the mask is false count for nothing, and have a log-probability of 0.
    """
    learning = torch.is_grad_enabled()
    loss, log_probability_R = _Chunked.apply(
        outputs_RH, weight_VH, bias_V, target_R, smoothing, mask_R, learning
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
        mask_R: Tensor | None,
        learning: bool,
    ) -> tuple[Tensor, Tensor]:
        exact, fast = weight_VH.dtype, compute_dtype(weight_VH)
        at_once = _LOGITS_AT_ONCE["gpu" if devices.is_gpu(weight_VH) else "cpu"]
        chunk = max(_FEWEST_ROWS, at_once // len(weight_VH))
        given = outputs_RH.dtype
        if mask_R is not None:  # masks go on the small tensors, and spare a pass over the logits
            outputs_RH, mask_R = outputs_RH * mask_R[:, None], mask_R.to(exact)
        outputs_RH, weight_VH, bias_V = outputs_RH.to(fast), weight_VH.to(fast), bias_V.to(fast)
        losses, log_probabilities, to_outputs = [], [], []
        to_weight_HV = to_bias_V = None
        for first in range(0, len(target_R), chunk):
            rows = slice(first, first + chunk)
            target_R1 = target_R[rows, None]
            logits_RV = matmul(outputs_RH[rows], weight_VH.T, bias_V).to(exact)
            right_R, mean_R = logits_RV.gather(1, target_R1)[:, 0], logits_RV.mean(1)
            top_R = logits_RV.amax(1)
            softmax_RV = torch.softmax(logits_RV, 1, out=logits_RV)
            # The likeliest token gives the normalizer without a second pass of exponentials.
            normalizer_R = top_R - softmax_RV.amax(1).log()
            log_probabilities.append(right_R - normalizer_R)
            losses.append(normalizer_R - right_R.lerp(mean_R, smoothing))
            if learning:
                error_RV = softmax_RV.sub_(smoothing / len(weight_VH)) if smoothing else softmax_RV
                error_RV.scatter_add_(
                    1, target_R1, error_RV.new_full(target_R1.shape, smoothing - 1)
                )
                kept_R = None if mask_R is None else mask_R[rows]
                to_bias_V = _add(to_bias_V, _sum_rows(error_RV, kept_R), exact)
                error_RV = error_RV.to(fast)
                to_outputs.append(matmul(error_RV, weight_VH))
                to_weight_HV = _add(to_weight_HV, matmul(outputs_RH[rows].T, error_RV), exact)
        if to_weight_HV is not None:
            to_outputs_RH = _join(to_outputs, mask_R).to(given)
            ctx.gradients = to_outputs_RH, to_weight_HV.T, to_bias_V
        log_probability_R = _join(log_probabilities, mask_R)
        ctx.mark_non_differentiable(log_probability_R)
        ctx.set_materialize_grads(False)
        return _join(losses, mask_R).sum(), log_probability_R

    @staticmethod
    def backward(ctx: Any, scale: Tensor, _: None) -> tuple[Tensor | None, ...]:
        gradients, ctx.gradients = ctx.gradients, None
        return *(gradient.mul_(scale) for gradient in gradients), None, None, None, None


def _sum_rows(values_RV: Tensor, mask_R: Tensor | None) -> Tensor:
    if mask_R is None:
        return values_RV.sum(0)
    # With `out`, autocast leaves the product in fp32.
    return torch.mv(values_RV.T, mask_R, out=values_RV.new_empty(values_RV.shape[1]))


def _add(total: Tensor | None, term: Tensor, dtype: torch.dtype) -> Tensor:
    return term.to(dtype) if total is None else total.add_(term)


def _join(chunks: list[Tensor], mask_R: Tensor | None) -> Tensor:
    joined = torch.cat(chunks) if len(chunks) > 1 else chunks[0]
    return joined if mask_R is None else joined.mul_(mask_R.view(-1, *[1] * (joined.dim() - 1)))
