"""The operations in which the models' equations are written. All take and give plain tensors."""

from functools import partial

import torch
from torch import Tensor, nn

from study.nmt import devices
from study.nmt.kernels.deferred import defer_gradient, product
from study.nmt.kernels.products import compute_dtype
from study.nmt.kernels.scope import current_scope, once_per_scope


def dot(query_BQH: Tensor, keys_BSH: Tensor) -> Tensor:
    """query @ keysᵀ, of shape BQS."""
    return product(query_BQH, keys_BSH, transposed=True)


def weighted_sum(weights_BQS: Tensor, values_BSH: Tensor) -> Tensor:
    """weights @ values, of shape BQH."""
    return product(weights_BQS, values_BSH)


def scaled_dot_attention(
    query_BAQD: Tensor,
    keys_BASD: Tensor,
    values_BASD: Tensor,
    mask: Tensor,
    scale: float | None = None,
) -> Tensor:
    """softmax(scale · query @ keysᵀ) @ values, in torch's fused kernel. The scale is 1/√D."""
    attend = partial(nn.functional.scaled_dot_product_attention, attn_mask=mask, scale=scale)
    inputs = query_BAQD, keys_BASD, values_BASD
    if query_BAQD.is_cpu and compute_dtype(query_BAQD) == torch.bfloat16:
        with torch.autocast("cpu", enabled=False):  # in bf16 the way back is ten times as slow
            return attend(*map(full_precision, inputs)).bfloat16()
    return attend(*inputs)


def masked_softmax(scores_BQS: Tensor, mask_BQS: Tensor) -> Tensor:
    """A softmax over the positions where the mask is true."""
    if devices.is_gpu(scores_BQS) and current_scope():
        # One launch masks and casts to fp32, and none is needed on the way back.
        return (scores_BQS + _log_mask(mask_BQS)).softmax(-1)
    return full_precision(scores_BQS).where(mask_BQS, -torch.inf).softmax(-1)


_log_mask = once_per_scope(torch.log)


def full_precision(values: Tensor) -> Tensor:
    """bf16 has too few digits for positions and for small weights."""
    return values.float() if values.dtype == torch.bfloat16 else values


@once_per_scope
def lengths(mask_B1S: Tensor) -> Tensor:
    """S for each sentence, of shape B11."""
    return mask_B1S.sum(-1, keepdim=True)


@once_per_scope
def last_positions(mask_B1S: Tensor) -> Tensor:
    """S − 1 for each sentence, of shape B11."""
    return lengths(mask_B1S) - 1


@once_per_scope
def positions(mask_B1S: Tensor) -> Tensor:
    """0, 1, 2 and so on, of shape S."""
    return torch.arange(mask_B1S.shape[-1], device=mask_B1S.device)


_deferred_weight = once_per_scope(defer_gradient)


class Linear(nn.Linear):
    """A linear layer without a bias, for use at every step of a loop."""

    def __init__(self, input_size: int, output_size: int) -> None:
        super().__init__(input_size, output_size, bias=False)

    def forward(self, inputs: Tensor) -> Tensor:
        if inputs.dim() == 2:
            return product(inputs, _deferred_weight(self.weight), transposed=True)
        if devices.is_gpu(inputs):  # two launches fewer for each step
            return self.forward(inputs.flatten(0, -2)).view(*inputs.shape[:-1], -1)
        return super().forward(inputs)


class Dropout(nn.Module):
    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, values: Tensor) -> Tensor:
        if not self.training or not self.rate:
            return values
        if devices.is_gpu(values):
            return torch.native_dropout(values, self.rate, True)[0]
        # The CPU draws uniform numbers three times as fast as Bernoulli ones.
        scale = torch.rand(values.shape, device=values.device).ge_(self.rate).div_(1 - self.rate)
        return values * scale.to(values.dtype)
