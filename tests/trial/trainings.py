"""One real training at a time, for the tests of its length and its schedule."""

import pytest
import torch
from helpers import train_all

from study.nmt import tensors
from study.nmt.training.trainer import Trainer

RESUMABLE = "base.schedule=resumable"
OVERFITTING = "data.limit=60", "base.label_smoothing=0"


@pytest.fixture
def train(tiny, monkeypatch):
    """Gives the one trial's record, its weights, and the steps that were really taken."""
    steps, real = [], Trainer.train_step
    monkeypatch.setattr(Trainer, "train_step", lambda self: steps.append(self.step) or real(self))

    def run(epochs, *overrides, name="tiny"):
        steps.clear()
        queue = train_all(tiny("seeds: [1]", name), [f"base.epochs={epochs}", *overrides])
        (record,) = queue.finished
        return record, tensors.from_bytes(queue.store.trials.weights(record)), [*steps]

    return run


def assert_the_same(one, other):
    assert one[0].training.curve == other[0].training.curve
    torch.testing.assert_close(one[1], other[1], atol=0, rtol=0)
