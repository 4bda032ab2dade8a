import os
import subprocess
import sys
from pathlib import Path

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
from stand_in import KERNELS
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from study.nmt.decoding.alignment import _alignment_weights
from study.nmt.decoding.beam import beam_search
from study.nmt.decoding.forced import teacher_force
from study.nmt.training.objective import Reinforce
from study.nmt.training.trainer import Trainer


class AllOnMeta(TorchDispatchMode):
    """Fails on a CPU tensor, and the meta device itself fails on reading a value."""

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        for given in tree_leaves((arguments, keywords)):
            assert not (isinstance(given, torch.Tensor) and given.is_cpu and given.dim()), operation
        # torch cannot work out the shapes of CUDA's fused cells.
        operation = KERNELS.get(operation.overloadpacket.__name__, operation)
        return operation(*arguments, **(keywords or {}))


@every_architecture
def test_a_training_step_has_no_stray_tensor_and_reads_no_value(values):
    model = random_model(values | {"dropout": 0.1, "window": 1, "layers": 1}).float().to("meta")
    batch = batch_of(
        random_pairs([(10 if "local" in values["attention"] else 2, 2)]), device="meta"
    )
    rule = Reinforce().to("meta")
    with AllOnMeta():
        forced = teacher_force(model.train(), batch, 0.1, need_weights=True)
        (forced.loss + (rule(forced, batch) if values["attention"] == "hard" else 0)).backward()
    assert all(weight.grad.is_meta for weight in model.parameters())


def test_a_stray_tensor_would_be_caught():
    with pytest.raises(AssertionError), AllOnMeta():
        torch.ones(3, device="meta")[torch.arange(2)]


@every_architecture
@torch.no_grad()
def test_decoding_makes_no_tensor_on_the_default_device(values):
    model, batch = random_model(values), batch_of(random_pairs(AWKWARD))
    arguments = (
        [model],
        batch.source_BS,
        np.arange(3, 8),
        3,
        (0, 2),
        model.has_attention,
    )
    expected = beam_search(*arguments)
    with torch.device("meta"):
        assert beam_search(*arguments) == expected
        assert not model.has_attention or _alignment_weights(model, batch)[2].is_cpu


@every_architecture
def test_bf16_gives_about_the_loss_of_fp32(values):
    losses = []
    for precision in ("fp32", "bf16"):
        settings = random_model(values | {"precision": precision}).settings
        trainer = Trainer(settings, VOCABULARY, random_pairs([(18, 4), (3, 5)]), 1, "cpu")
        trainer.train_step()
        trainer.train_step()
        losses.append(trainer.take_mean_loss())
    assert losses[1] == pytest.approx(losses[0], rel=0.05)
    assert losses[1] != losses[0]


def test_bf16_trains_on_a_cpu_without_kernels_for_it():
    script = (
        "from architectures import *; from study.nmt.training.trainer import Trainer;"
        "Trainer(resolve({'precision': 'bf16'}), 11, random_pairs([(3, 5)]), 1, 'cpu').train_step()"
    )
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=Path(__file__).parent,
        env=os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2", "PYTHONPATH": os.pathsep.join(sys.path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
