"""The optimizers."""

from typing import Any

import torch
from torch.optim import SGD, Adadelta, Adam, Optimizer

from study.nmt.models.interface import Model
from study.nmt.models.rates import learning_rate_scales


def build_optimizer(model: Model, capturable: bool) -> Optimizer:
    """A capturable one has its rate in a tensor, which a CUDA graph reads anew at each replay.

    Checkpoints number the weights through the groups, so their order must stay.
    """
    kind = model.settings.optimizer
    scales = learning_rate_scales(model) if kind == "adam" else dict.fromkeys(model.parameters(), 1)
    groups: list[dict[str, Any]] = [
        {
            "params": [weight for weight, own in scales.items() if own == scale],
            "scale": scale,
            "lr": torch.zeros((), device=model.device) if capturable else 0.0,
        }
        for scale in sorted(set(scales.values()), reverse=True)
    ]
    on_cuda = capturable and model.device.type == "cuda"  # torch refuses the flag on the CPU
    if kind == "adam":
        return Adam(groups, betas=(0.9, 0.98), fused=True, capturable=on_cuda)
    # torch's other forms of these two would read a tensor's rate back from the device.
    if kind == "sgd":
        return SGD(groups, fused=capturable or None)
    # Bahdanau et al., appendix B.2
    return Adadelta(groups, rho=0.95, eps=1e-6, foreach=capturable or None, capturable=on_cuda)


def set_learning_rate(optimizer: Optimizer, rate: float) -> None:
    for group in optimizer.param_groups:
        if isinstance(group["lr"], torch.Tensor):
            group["lr"].fill_(rate * group["scale"])
        else:
            group["lr"] = rate * group["scale"]
