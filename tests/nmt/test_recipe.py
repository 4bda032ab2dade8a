"""Muon and weight decay."""

import pytest
import torch
from architectures import random_model

from study.nmt.training.muon import Muon
from study.nmt.training.optimizers import build_optimizers, set_learning_rate


@pytest.mark.parametrize("shape", [(40, 12), (12, 40), (16, 16)])
def test_muon_moves_weights_as_torchs_own_does(shape):
    torch.manual_seed(0)
    start = torch.randn(shape)
    ours, theirs = start.clone().requires_grad_(), start.clone().requires_grad_()
    rates = {"lr": 0.1, "weight_decay": 0.1}
    optimizers = [
        Muon([{"params": [ours], **rates}]),
        torch.optim.Muon([theirs], adjust_lr_fn="match_rms_adamw", **rates),
    ]
    for _ in range(5):
        ours.grad = torch.randn(shape)
        theirs.grad = ours.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    assert (ours - theirs).norm() < 0.04 * (theirs - start).norm()  # torch's works in bf16


def test_muon_leaves_embeddings_and_vectors_to_adam():
    model = random_model({"optimizer": "muon", "score": "concat", "tie_embeddings": False})
    names = {weight: name for name, weight in model.named_parameters()}
    adam, muon = (
        [names[weight] for group in optimizer.param_groups for weight in group["params"]]
        for optimizer in build_optimizers(model, False).values()
    )
    assert sorted(adam + muon) == sorted(names.values())
    tables = ["source_embedding", "target_embedding", "w_s", "attention.score.v"]
    assert set(adam) == {"output_bias", *(f"{name}.weight" for name in tables)}


@pytest.mark.parametrize("kind", ["adam", "muon"])
def test_weight_decay_shrinks_only_matrices(kind):
    model = random_model({"optimizer": kind, "weight_decay": 0.5, "layer_norm": True})
    before = [weight.detach().clone() for weight in model.parameters()]
    for weight in model.parameters():
        weight.grad = torch.zeros_like(weight)
    for optimizer in build_optimizers(model, False).values():
        set_learning_rate(optimizer, 0.2)
        optimizer.step()
    expected = [weight * 0.9 if weight.dim() == 2 else weight for weight in before]
    torch.testing.assert_close([*model.parameters()], expected)
