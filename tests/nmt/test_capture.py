"""The fixed-shape step, and its capture."""

import numpy as np
import pytest
import torch
from architectures import (
    AWKWARD,
    VOCABULARY,
    batch_of,
    every_architecture,
    random_model,
    random_pairs,
)
from helpers import resolve
from stand_in import Graph, gpu_path, graphs_on_the_cpu

from study.nmt import tensors
from study.nmt.kernels import loss
from study.nmt.models.attention import Hard
from study.nmt.training.buckets import bucket, make_bucketed_batch
from study.nmt.training.step import TrainingStep
from study.nmt.training.trainer import Trainer

LOCAL_P = {"attention": "local_p", "window": 1}


def test_buckets_are_few_and_pad_little():
    sizes = np.arange(1, 1025)
    buckets = np.array([bucket(int(size), 4) for size in sizes])
    assert (sizes <= buckets).all() and (buckets < 1.25 * sizes).all()
    assert sorted(set(buckets[buckets <= 32])) == [*range(1, 9), 10, 12, 14, 16, 20, 24, 28, 32]


@every_architecture
def test_a_bucketed_batch_gives_the_same_gradients(values, monkeypatch):
    # Samples would depend on the batch's shape.
    monkeypatch.setattr(Hard, "sampling_share", 1.0)
    monkeypatch.setattr(Hard, "choose", lambda _, weights: weights.argmax(-1, keepdim=True))
    monkeypatch.setitem(loss._LOGITS_AT_ONCE, "cpu", 1)
    optimizer = "sgd" if values.get("cell") == "gru" else "adam"  # which average in different ways
    model = random_model(values | {"optimizer": optimizer}).train()
    pairs = random_pairs([(9, 9), *AWKWARD[1:] * 4])
    bucketed = make_bucketed_batch(pairs, np.arange(17), model.device)
    assert bucketed.source_BS.shape == bucketed.target_BT.shape == (18, 10)
    results = []
    for batch in (batch_of(pairs), bucketed):
        step = TrainingStep(model)
        value = step.loss(batch)
        gradients = torch.autograd.grad(value, [*model.parameters()])
        results.append(
            [value, step.loss_sum, gradients, step.reinforce and step.reinforce.baseline]
        )
    torch.testing.assert_close(*results)


def train(values, steps, cuda_graphs=True, state=None):
    """On three shapes of batch, so that their graphs take turns."""
    settings = resolve({"hidden_size": 8, "embedding_size": 6, "batch_tokens": 12} | values)
    pairs = random_pairs([(3, 2)] * 18 + [(11, 3)] * 12 + [(2, 4)] * 9)
    trainer = Trainer(settings, VOCABULARY, pairs, 1, "cpu", cuda_graphs)
    while trainer.step < steps:
        trainer.train_step()
        if state and trainer.step == 7:
            trainer.restore(state)
            state = None
    return tensors.copy_to_host(trainer.state())


@pytest.mark.parametrize(
    "values",
    [
        {"attention": "hard", "layers": 2, "self_attention": "concat"},
        LOCAL_P | {"position_warmup": 0, "score": "general", "precision": "bf16"},
        {"optimizer": "sgd", "halve_after": 0.5, "halve_every": 0.5, "attention": "none"},
        {"optimizer": "muon", "weight_decay": 0.1},
        {"optimizer": "adadelta", "decoder": "bahdanau", "cell": "gru"},
    ],
)
def test_replayed_graphs_give_the_weights_of_eager_steps(values, monkeypatch):
    monkeypatch.setattr(Graph, "replays", 0)
    with gpu_path():
        eager = train(values, 15)
        with graphs_on_the_cpu():
            captured = train(values, 15)
    assert Graph.replays == 15 - 3
    torch.testing.assert_close(captured, eager)


@pytest.mark.parametrize("architecture", ["rnn", "transformer"])
def test_graphs_follow_a_shrinking_window_and_are_captured_again_after_it(
    architecture, monkeypatch
):
    values = LOCAL_P | {"architecture": architecture, "position_warmup": 10, "updates": 24}
    monkeypatch.setattr(Graph, "replays", 0)
    with gpu_path():
        eager = train(values, 24)
        with graphs_on_the_cpu():
            captured = train(values, 24)
    assert Graph.replays == 24 - 2 * 3
    torch.testing.assert_close(captured, eager)


def test_a_checkpoint_goes_on_with_or_without_graphs():
    values = {"dropout": 0.0}
    with graphs_on_the_cpu():
        whole = train(values, 15)
        for before, after in [(False, True), (True, False)]:
            resumed = train(values, 15, after, state=train(values, 9, before))
            torch.testing.assert_close(resumed, whole, atol=1e-4, rtol=1e-4)
