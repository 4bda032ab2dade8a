"""First weights: ours, or those of one of the papers."""

import zlib
from collections.abc import Iterator

import torch
from torch import Tensor, nn

from study.nmt.models.scores import Score
from study.user_code import is_users

UNIFORM_RANGES = {"sutskever": 0.08, "luong": 0.1}


@torch.no_grad()
def initialize(model: nn.Module, scheme: str, seed: int) -> None:
    """Each weight has a random stream of its own, so changing one part leaves the rest alone."""
    for name, weight in _own_weights(model):
        generator = torch.Generator().manual_seed(zlib.crc32(f"{seed} {name}".encode()))
        if weight.dim() == 1:
            weight.zero_()
        elif weight.dim() == 2:
            _draw(scheme, name, weight, generator)


def _own_weights(module: nn.Module, prefix: str = "") -> Iterator[tuple[str, Tensor]]:
    """Layer norms keep their first weights, and so do the user's own modules."""
    children = dict(module.named_children())
    if is_users(module):
        children = {name: child for name, child in children.items() if isinstance(child, Score)}
    elif not isinstance(module, nn.LayerNorm):
        yield from ((prefix + name, w) for name, w in module.named_parameters(recurse=False))
    for name, child in children.items():
        yield from _own_weights(child, f"{prefix}{name}.")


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
