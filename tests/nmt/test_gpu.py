"""The comparisons of `study check` on a real card, at 8,000 tokens, for every architecture."""

import pytest
import torch
from architectures import every_architecture
from helpers import resolve

from benchmarks.speed.launches import CLUSTER
from study.nmt import devices
from study.nmt.checks import speed, updates
from study.nmt.checks.cases import MODELS
from study.nmt.checks.reference import Reference
from study.nmt.checks.suite import ModelCheck

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.filterwarnings("error:RNN module weights are not part of single contiguous"),
]
every_checked_model = pytest.mark.parametrize("values", MODELS.values(), ids=MODELS)


def at_scale(values):
    return resolve(values | {"batch_tokens": 8000})


def failures_against_the_cpu(values):
    reference = Reference(at_scale(values))
    errors = {
        f"{precision}_{name}": error
        for precision in ("fp32", "bf16")
        for name, error in reference.errors("cuda", precision).items()
    }
    return ModelCheck(errors).failures


def test_the_probe_passes():
    assert devices.probe_gpu() is None


@every_architecture
def test_the_gpu_agrees_with_the_cpu(values):
    assert failures_against_the_cpu(values) == []


def test_the_gpu_agrees_with_the_cpu_on_a_wide_model():
    assert failures_against_the_cpu(CLUSTER) == []


@every_checked_model
def test_resumed_and_captured_steps_agree_with_plain_ones(values):
    errors = {
        "resume": updates.resume_error(at_scale(values), "cuda"),
        "capture": updates.capture_error(at_scale(values), "cuda"),
    }
    assert ModelCheck(errors).failures == []


@every_checked_model
@pytest.mark.parametrize("cuda_graphs", [False, True])
def test_a_bf16_step_never_waits(values, cuda_graphs):
    trainer = speed.warm_trainer(at_scale(values | {"precision": "bf16"}), "cuda", 2, cuda_graphs)
    trainer.step, before = 0, trainer.loss_sum()
    torch.cuda.set_sync_debug_mode("error")
    try:
        trainer.train_step()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert trainer.loss_sum() > before
