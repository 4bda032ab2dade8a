"""Matrix products outside autograd, each by the library that is faster for it.

PyTorch gives fp32 products on the CPU to MKL. With AVX-512, the oneDNN that also ships with it is
faster on large ones, and on small ones whose right side it may lay out once for many uses. With
AVX2 it is slower.
"""

import torch
from torch import Tensor

ALIGNMENT = 8  # a GPU's fastest bf16 products need rows of a multiple of this many entries
_LARGE = 1 << 26  # multiplications
_WORTH_PACKING = 1 << 17  # entries
_HAS_ONEDNN = hasattr(torch.ops.mkldnn, "_linear_pointwise")
_HAS_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"


def compute_dtype(tensor: Tensor) -> torch.dtype:
    """The type in which products run. A backward pass of our own is outside autocast."""
    device = tensor.device.type
    if torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device):
        return torch.get_autocast_dtype(device)
    return tensor.dtype


def _suits_onednn(matrix: Tensor) -> bool:
    is_plain = type(matrix) in (Tensor, torch.nn.Parameter) and matrix.dim() == 2
    is_fp32 = matrix.is_cpu and matrix.dtype == torch.float32
    return is_plain and is_fp32 and _HAS_ONEDNN and _HAS_AVX512


def _onednn(left: Tensor, transposed: Tensor, bias: Tensor | None) -> Tensor:
    product: Tensor = torch.ops.mkldnn._linear_pointwise(left, transposed, bias, "none", [], "")
    return product


def matmul(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    if left.numel() * right.shape[-1] >= _LARGE and _suits_onednn(right):
        # Given a slice of a matrix, oneDNN would fall back on a plain loop.
        return _onednn(left, right.T if right.is_contiguous() else right.T.contiguous(), bias)
    return left @ right if bias is None else torch.addmm(bias, left, right)


class RightOperand:
    """The right side of many products: a matrix, or a batch of them."""

    def __init__(self, right: Tensor) -> None:
        self._right = right.detach()
        self._worth_packing = _suits_onednn(self._right) and right.numel() >= _WORTH_PACKING
        self._multiply = torch.mm if right.dim() == 2 else torch.bmm
        self._packed: Tensor | None = None

    def multiply(self, left: Tensor) -> Tensor:
        if not self._worth_packing:
            return self._multiply(left, self._right)
        if self._packed is None:
            transposed = self._right.T.contiguous()
            self._packed = torch.ops.mkldnn._reorder_linear_weight(transposed, len(left))
        return _onednn(left, self._packed, None)
