"""A running mean of a model's weights, whose window grows with the training."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

from study.nmt.tensors import Tensors
from study.spec.settings import Settings

# Update t has a share that grows as t³ (Shamir and Zhang 2013), so the last sixth has half of it.
_POWER = 3
_LONGEST_WINDOW = 5000  # updates, since weights that lie far apart have a poor mean


def _longest_window(settings: Settings) -> float:
    """Half of the 1 / (rate × decay) updates in which weight decay replaces the weights.

    A mean over more than that gets worse as its window grows, which hides the model's progress.
    """
    if shrinkage := settings.learning_rate * (settings.weight_decay or 0):
        return min(max(0.5 / shrinkage, 1), _LONGEST_WINDOW)
    return _LONGEST_WINDOW


class WeightAverage:
    def __init__(self, model: nn.Module, settings: Settings) -> None:
        self._longest_window = _longest_window(settings)
        self._weights = {name: weight.detach() for name, weight in model.named_parameters()}
        self.means = {name: weight.clone() for name, weight in self._weights.items()}

    def add(self, step: int, is_decaying: bool = False) -> None:
        """Take in the weights as they are after so many updates."""
        # As the rate decays the weights drift less, and a long window counters their overfitting.
        longest = _LONGEST_WINDOW if is_decaying else self._longest_window
        window = min((step + _POWER) / (_POWER + 1), longest)
        torch._foreach_lerp_([*self.means.values()], [*self._weights.values()], 1 / window)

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
