"""Tensors to safetensors bytes and back. Nothing is ever pickled."""

from collections.abc import Mapping

import safetensors.torch
from torch import Tensor

Tensors = dict[str, Tensor]


def copy_to_host(tensors: Mapping[str, Tensor]) -> Tensors:
    return {name: tensor.detach().to("cpu", copy=True) for name, tensor in tensors.items()}


def to_bytes(tensors: Mapping[str, Tensor], note: str) -> bytes:
    dense = {name: tensor.contiguous() for name, tensor in copy_to_host(tensors).items()}
    return bytes(safetensors.torch.save(dense, {"note": note}))


def from_bytes(content: bytes) -> Tensors:
    return safetensors.torch.load(content)


def under(prefix: str, tensors: Tensors) -> Tensors:
    return {key.removeprefix(prefix): tensors[key] for key in tensors if key.startswith(prefix)}
