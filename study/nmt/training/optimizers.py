"""The optimizers."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import SGD, Adadelta, Adam, Optimizer

from study.nmt.models.interface import Model
from study.nmt.models.rates import learning_rate_scales
from study.nmt.training.muon import Muon


def build_optimizers(model: Model, capturable: bool) -> dict[str, Optimizer]:
    """By their names in a checkpoint. Each has its own share of the weights.

    A capturable one has its rate in a tensor, which a CUDA graph reads anew at each replay.
    """
    settings = model.settings

    def groups(scales: dict[Tensor, float]) -> list[dict[str, Any]]:
        """Checkpoints number the weights through the groups, so their order must stay."""
        members = defaultdict(list)
        for weight, scale in scales.items():
            decay = (settings.weight_decay or 0.0) if weight.dim() == 2 else 0.0
            members[scale, decay].append(weight)
        return [
            {
                "params": members[scale, decay],
                "scale": scale,
                "weight_decay": decay,
                "lr": torch.zeros((), device=model.device) if capturable else 0.0,
            }
            for scale, decay in sorted(members, reverse=True)
        ]

    on_cuda = capturable and model.device.type == "cuda"  # torch refuses the flag on the CPU
    if settings.uses_adam:
        matrices = _hidden_matrices(model) if settings.optimizer == "muon" else {}
        scales = learning_rate_scales(model)
        rest = groups({weight: scale for weight, scale in scales.items() if weight not in matrices})
        adam = Adam(
            rest, betas=(0.9, 0.98), fused=True, capturable=on_cuda, decoupled_weight_decay=True
        )
        return {"optimizer": adam, **({"muon": Muon(groups(matrices))} if matrices else {})}
    whole = groups(dict.fromkeys(model.parameters(), 1))
    # torch's other forms of these two would read a tensor's rate back from the device.
    if settings.optimizer == "sgd":
        return {"optimizer": SGD(whole, fused=capturable or None)}
    # Bahdanau et al., appendix B.2
    adadelta = Adadelta(whole, rho=0.95, eps=1e-6, foreach=capturable or None, capturable=on_cuda)
    return {"optimizer": adadelta}


def _hidden_matrices(model: Model) -> dict[Tensor, float]:
    """Muon's weights. Embeddings, the output layer and vectors are left to Adam."""
    tables = {module.weight for module in model.modules() if isinstance(module, nn.Embedding)}
    tables.add(model.output_weight)
    return {
        weight: 1.0
        for weight in model.parameters()
        if weight.dim() == 2 and min(weight.shape) > 1 and weight not in tables
    }


def set_learning_rate(optimizer: Optimizer, rate: float) -> None:
    for group in optimizer.param_groups:
        if isinstance(group["lr"], torch.Tensor):
            group["lr"].fill_(rate * group["scale"])
        else:
            group["lr"] = rate * group["scale"]
