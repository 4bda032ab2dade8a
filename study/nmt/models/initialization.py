"""First weights: ours, or those of one of the papers."""

import zlib

import torch
from torch import Tensor, nn

UNIFORM_RANGES = {"sutskever": 0.08, "luong": 0.1}


@torch.no_grad()
def initialize(model: nn.Module, scheme: str, seed: int) -> None:
    """Each weight has a random stream of its own, so changing one part leaves the rest alone."""
    for name, weight in model.named_parameters():
        generator = torch.Generator().manual_seed(zlib.crc32(f"{seed} {name}".encode()))
        if weight.dim() == 1:
            weight.zero_()
        elif weight.dim() == 2:
            _draw(scheme, name, weight, generator)
    for layer in model.modules():
        if isinstance(layer, nn.LayerNorm):
            layer.reset_parameters()


def _draw(scheme: str, name: str, weight: Tensor, generator: torch.Generator) -> None:
    if scheme in UNIFORM_RANGES:
        weight.uniform_(-UNIFORM_RANGES[scheme], UNIFORM_RANGES[scheme], generator=generator)
    elif scheme == "bahdanau":  # appendix B.1
        if "weight_hh" in name:
            for gate in weight.split(weight.shape[1]):
                nn.init.orthogonal_(gate, generator=generator)
        elif name == "attention.score.v.weight":
            weight.zero_()
        else:
            weight.normal_(std=0.001 if "attention.score" in name else 0.01, generator=generator)
    elif name.endswith("attention.v_p.weight"):
        weight.zero_()  # p starts in mid-sentence, where its sigmoid is steepest
    elif "embedding" in name or name == "w_s.weight":  # an output layer starts alike, tied or not
        weight.normal_(std=weight.shape[1] ** -0.5, generator=generator)
    else:
        nn.init.xavier_uniform_(weight, generator=generator)
