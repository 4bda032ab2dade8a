"""Muon, weight decay, R-Drop and dropout in more places."""

import pytest
import torch
from architectures import AWKWARD, VOCABULARY, batch_of, force, random_model, random_pairs
from torch.nn.functional import cross_entropy, kl_div

from study.data.vocabulary import PAD
from study.nmt.kernels import loss
from study.nmt.kernels.ops import WordDropout
from study.nmt.training.muon import Muon
from study.nmt.training.optimizers import build_optimizers, set_learning_rate
from study.nmt.training.step import TrainingStep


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


@pytest.mark.parametrize("masked", [False, True])
def test_r_drop_is_the_papers_loss(masked, monkeypatch):
    monkeypatch.setitem(loss._LOGITS_AT_ONCE, "cpu", 7 * VOCABULARY)
    monkeypatch.setattr(loss, "_FEWEST_ROWS", 1)
    model = random_model({"r_drop": 3.0, "dropout": 0.3}).train()
    batch, weights = batch_of(random_pairs(AWKWARD)), [*model.parameters()]
    real, step = batch.target_BT != PAD, TrainingStep(model)
    torch.manual_seed(1)
    fast = step.loss(batch._replace(real_R=None) if masked else batch)
    torch.manual_seed(1)
    first, second = (half[real] for half in force(model, batch.twice())[0].chunk(2))
    target = batch.target_BT[real]
    divergence = sum(
        kl_div(one, other, reduction="batchmean", log_target=True)
        for one, other in [(first, second), (second, first)]
    )
    fit = sum(cross_entropy(half, target, label_smoothing=0.1) for half in (first, second))
    plain = (fit + 3 / 2 * divergence) / 2
    assert divergence > 0.01
    torch.testing.assert_close(fast, plain)
    torch.testing.assert_close(*(torch.autograd.grad(each, weights) for each in (fast, plain)))
    mean = cross_entropy(torch.cat([first, second]), target.repeat(2))
    torch.testing.assert_close(step.loss_sum / len(target), mean)


def test_word_dropout_drops_whole_embeddings():
    torch.manual_seed(0)
    rows = WordDropout(0.2)(torch.ones(50, 40, 3)).flatten(0, 1)
    assert rows.unique(dim=0).tolist() == [[0.0] * 3, [1.25] * 3]
    assert rows.mean() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("name", ["word_dropout", "encoder_dropout"])
def test_dropout_acts_in_training_alone(name):
    batch, plain = batch_of(random_pairs(AWKWARD)), random_model({})
    model = random_model({name: 0.5})
    assert torch.equal(force(model, batch)[0], force(plain, batch)[0])
    assert not torch.allclose(force(model.train(), batch)[0], force(plain, batch)[0])
