"""The mean of a model's weights over a stretch of training."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

from study.nmt.tensors import Tensors


class WeightAverage:
    def __init__(self, model: nn.Module) -> None:
        self._weights = {name: weight.detach() for name, weight in model.named_parameters()}
        self.means = {name: weight.clone() for name, weight in self._weights.items()}

    def add(self, count: int) -> None:
        """Take in the weights as they are, as the last of so many. A count of 1 starts anew."""
        torch._foreach_lerp_([*self.means.values()], [*self._weights.values()], 1 / count)

    def restore(self, means: Tensors) -> None:
        for name, mean in self.means.items():
            mean.copy_(means[name])

    @contextmanager
    def applied(self) -> Iterator[None]:
        """The model has the means. They are copied, since a CUDA graph knows its tensors."""
        self._swap()
        try:
            yield
        finally:
            self._swap()

    def _swap(self) -> None:
        for name, weight in self._weights.items():
            own = weight.clone()
            weight.copy_(self.means[name])
            self.means[name].copy_(own)
