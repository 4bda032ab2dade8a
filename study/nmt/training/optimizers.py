"""The optimizers."""

import torch
from torch import nn
from torch.optim import Optimizer

from study.nmt.models.rates import learning_rate_scales
from study.spec.settings import Settings


def build_optimizer(settings: Settings, model: nn.Module) -> Optimizer:
    """Checkpoints number the weights through the groups, so their order must stay."""
    if settings.optimizer == "adam":
        scales = learning_rate_scales(model)
        groups = [
            {"params": [weight for weight in scales if scales[weight] == scale], "scale": scale}
            for scale in sorted(set(scales.values()), reverse=True)
        ]
        return torch.optim.Adam(groups, betas=(0.9, 0.98), fused=True)
    groups = [{"params": model.parameters(), "scale": 1.0}]
    if settings.optimizer == "sgd":
        return torch.optim.SGD(groups)
    return torch.optim.Adadelta(groups, rho=0.95, eps=1e-6)  # Bahdanau et al., appendix B.2


def set_learning_rate(optimizer: Optimizer, rate: float) -> None:
    for group in optimizer.param_groups:
        group["lr"] = rate * group["scale"]
