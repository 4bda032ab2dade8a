"""Trials on a failing GPU or store, and those that the first release ran in fp16."""

import json
import re
import shutil
from pathlib import Path

import pytest
from helpers import markdown_report, queue_for, train_all

from study.nmt import devices
from study.nmt.training.trainer import Trainer
from study.store.records import TrainingRecord
from study.trial.attempt import Attempt
from study.trial.training_loop import TrainingLoop

BF16 = ["base.precision=bf16", "base.epochs=0.3", "seeds=[1]"]


def first_attempt(queue):
    """It saves a checkpoint after every step."""
    task = next(iter(queue.plan.tasks.values()))
    data = queue.plan.dataset.for_trial(task.settings)
    return Attempt(task, data, queue.store.trials, "cpu", 1e-9)


def test_a_device_fault_is_not_recorded_as_a_failure(cli, tiny, tmp_path, monkeypatch):
    def step(_):
        raise RuntimeError("CUDA error: out of memory\nCUDA kernel errors might be reported later")

    monkeypatch.setattr(Trainer, "train_step", step)
    reply = cli("train", tiny())
    assert (reply.status, "The GPU failed: CUDA error" in reply.err) == (1, True)
    assert "batch_tokens" not in reply.err
    assert not (tmp_path / "runs/trials").exists()


def test_train_warns_of_an_unusable_gpu_or_stops_if_it_is_required(cli, tiny, monkeypatch):
    monkeypatch.setattr(devices, "probe_gpu", lambda: "Update the driver.")
    required = cli("train", tiny("resources: {require_gpu: true}"))
    assert (required.status, "requires a GPU. Update the driver." in required.err) == (1, True)
    asked = cli("train", tiny("resources: {gpus: 1}"), "--set=base.epochs=0.1")
    assert (asked.status, "Training on the CPU. Update the driver." in asked.err) == (0, True)


def test_cuda_graphs_reach_the_training_and_change_no_id(cli, tiny, monkeypatch):
    asked, real = [], TrainingLoop.__init__
    monkeypatch.setattr(
        TrainingLoop, "__init__", lambda *given: asked.append(given[-1]) or real(*given)
    )
    short = "train", tiny(), "--set=base.epochs=0.1", "--json"
    plain = cli(*short, "--store=plain").json
    graphs = cli(*short, "--store=graphs", "--set=resources.cuda_graphs=true").json
    assert asked == [False, True]
    assert [graphs[name] for name in ("trial_id", "valid_perplexity")] == [
        plain[name] for name in ("trial_id", "valid_perplexity")
    ]


def test_missed_checkpoints_are_one_warning(tiny, tmp_path):
    attempt = first_attempt(queue_for(tiny(), ["base.epochs=0.5"]))
    (tmp_path / "runs/checkpoints").write_text("not a folder")
    attempt.advance()
    attempt.advance()
    (tmp_path / "runs/checkpoints").unlink()
    (warning,) = attempt.take_warnings()
    assert "missed a checkpoint, and trains on. Cannot" in warning
    while not (record := attempt.advance().record):
        assert list(tmp_path.glob("runs/checkpoints/*/*"))
    assert record.status == "completed"


@pytest.fixture
def first_release_on_cuda(monkeypatch):
    """Until it is undone, trials are stored with a GPU's name, and without `fp16_rnns`."""
    with monkeypatch.context() as patch:
        patch.setattr(devices, "describe", lambda _: "cuda: NVIDIA H100")
        patch.setattr(TrainingRecord, "ran_rnns_in_fp16", lambda *_: None)
        yield patch


def test_the_advice_on_a_trial_that_ran_in_fp16_trains_it_again(cli, tiny, first_release_on_cuda):
    (old,) = train_all(tiny(), BF16).finished
    first_release_on_cuda.undo()
    (reused,) = train_all(tiny(), [*BF16, "base.beam_size=1"]).finished
    assert reused.reused_weights and "ran the RNNs in fp16" in markdown_report(cli)
    train_all(tiny(), BF16)
    for folder in re.findall(r"(?:trials|weights)/\w+", markdown_report(cli)):
        shutil.rmtree(Path("runs", folder))
    (new,) = train_all(tiny(), BF16).finished
    assert (new.task, new.reused_weights) == (old.task, False)
    assert "fp16" not in markdown_report(cli)


def test_a_checkpoint_that_ran_in_fp16_marks_its_trial(cli, tiny, first_release_on_cuda):
    first_attempt(queue_for(tiny(), BF16)).advance()
    first_release_on_cuda.undo()
    reply = cli("train", tiny(), *(f"--set={change}" for change in BF16))
    assert "remove checkpoints/" in reply.err
    assert "ran the RNNs in fp16" in markdown_report(cli)


@pytest.mark.parametrize(
    ("precision", "stored", "is_fp16"),
    [
        ("bf16", {"device": "cuda: H100"}, True),
        ("bf16", {"device": "cuda: H100", "fp16_rnns": False}, False),
        ("bf16", {"device": "cpu: EPYC (given GPU 0, which torch cannot use)"}, False),
        ("fp32", {"device": "cuda: H100"}, False),
    ],
)
def test_only_the_first_releases_bf16_on_cuda_ran_in_fp16(tiny, precision, stored, is_fp16):
    task = queue_for(tiny(), [f"base.precision={precision}"]).next_task()
    assert TrainingRecord.model_validate_json(json.dumps(stored)).ran_rnns_in_fp16(task) == is_fp16
