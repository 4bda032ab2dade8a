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
    r_drop: float = 0.0,
) -> tuple[Tensor, Tensor]:
    """The summed, smoothed loss, and each token's log-probability, which carries no gradient.

    Rows where the mask is false count for nothing, and have a log-probability of 0. With `r_drop`,
    the second half of the rows are the same tokens again, and the loss gains r_drop / 2 times the
    KL divergence between a token's two predictions, in both directions (Liang et al. 2021).
    """
    learning = torch.is_grad_enabled()
    if r_drop:  # a token's two rows must be in one chunk
        outputs_RH, target_R = _interleave(outputs_RH, 2), _interleave(target_R, 2)
        mask_R = None if mask_R is None else _interleave(mask_R, 2)
    loss, log_probability_R = _Chunked.apply(
        outputs_RH, weight_VH, bias_V, target_R, smoothing, mask_R, r_drop, learning
    )
    return loss, _interleave(log_probability_R, len(target_R) // 2) if r_drop else log_probability_R


def _interleave(values_R: Tensor, parts: int) -> Tensor:
    return torch.unflatten(values_R, 0, (parts, -1)).transpose(0, 1).flatten(0, 1)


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
        r_drop: float,
        learning: bool,
    ) -> tuple[Tensor, Tensor]:
        exact, fast = weight_VH.dtype, compute_dtype(weight_VH)
        at_once = _LOGITS_AT_ONCE["gpu" if devices.is_gpu(weight_VH) else "cpu"]
        chunk = max(_FEWEST_ROWS, at_once // len(weight_VH))
        chunk += chunk % 2 if r_drop else 0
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
            gaps_PV = logits_RV[::2] - logits_RV[1::2] if r_drop else None
            softmax_RV = torch.softmax(logits_RV, 1, out=logits_RV)
            # The likeliest token gives the normalizer without a second pass of exponentials.
            normalizer_R = top_R - softmax_RV.amax(1).log()
            log_probabilities.append(right_R - normalizer_R)
            losses.append(normalizer_R - right_R.lerp(mean_R, smoothing))
            if gaps_PV is not None:
                losses[-1] += _add_disagreement(softmax_RV, gaps_PV, r_drop / 2)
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
        return *(gradient.mul_(scale) for gradient in gradients), *[None] * 5


def _add_disagreement(softmax_RV: Tensor, gaps_PV: Tensor, weight: float) -> Tensor:
    """Each row's share of weight · Σ (p − q)(log p − log q), for neighbouring rows p and q.

    Its gradient is added to the softmax. The normalizers cancel, so the logits' gaps will do.
    """
    p_PV, q_PV = softmax_RV[::2], softmax_RV[1::2]
    to_p_PV, to_q_PV = p_PV * gaps_PV, gaps_PV.mul_(q_PV)
    under_p_P1, under_q_P1 = to_p_PV.sum(1, keepdim=True), to_q_PV.sum(1, keepdim=True)
    to_p_PV.addcmul_(p_PV, 1 - under_p_P1).sub_(q_PV)
    to_q_PV.addcmul_(q_PV, -1 - under_q_P1).add_(p_PV)
    p_PV.add_(to_p_PV, alpha=weight)
    q_PV.sub_(to_q_PV, alpha=weight)
    return (weight / 2 * (under_p_P1 - under_q_P1)).expand(-1, 2).flatten()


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
