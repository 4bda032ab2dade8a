"""Each optimizer with its schedule."""

import math

import torch
from torch import nn

from study.spec.settings import Settings

_WARMUP_STEPS = 30
_DECAYING_SHARE = 0.5


class GentleLinear(nn.Linear):
    """A weight that Adam moves at a fraction of its rate.

    Adam moves every entry by about its rate, whatever the gradient's size. Where all the entries
    add up to one logit, the full rate saturates it in a few steps, and then no gradient is left.
    """

    rate_share = 0.2

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, bias=False)


def build_optimizer(settings: Settings, model: nn.Module) -> torch.optim.Optimizer:
    """Each group of weights has its `share` of the schedule's rate."""
    if settings.optimizer == "adam":
        gentle = [part.weight for part in model.modules() if isinstance(part, GentleLinear)]
        others = [weight for weight in model.parameters() if weight not in set(gentle)]
        groups = [
            {"params": others, "share": 1},
            {"params": gentle, "share": GentleLinear.rate_share},
        ]
        return torch.optim.Adam(groups, betas=(0.9, 0.98), fused=True)
    groups = [{"params": model.parameters(), "share": 1}]
    if settings.optimizer == "sgd":
        return torch.optim.SGD(groups)
    return torch.optim.Adadelta(groups, rho=0.95, eps=1e-6)  # Bahdanau et al., appendix B.2


def learning_rate(settings: Settings, step: int, steps_per_epoch: int, total_steps: int) -> float:
    """The rate of a step, counted from 0."""
    if settings.optimizer == "adam":
        warmup = max(min(_WARMUP_STEPS, total_steps / 10), total_steps / 100)
        remaining = (total_steps - step) / (_DECAYING_SHARE * total_steps)
        return settings.learning_rate * min((step + 1) / warmup, 1.0, remaining)
    if settings.halve_after is not None and settings.halve_every is not None:
        past = step / steps_per_epoch - settings.halve_after
        return settings.learning_rate * 0.5 ** max(0, math.floor(past / settings.halve_every) + 1)
    return settings.learning_rate
