"""Trials on a failing GPU or store."""

import errno
from contextlib import nullcontext

import pytest
import torch
from helpers import data_of, queue_for

from study.nmt import devices
from study.nmt.training.trainer import Trainer
from study.store import files
from study.trial.attempt import Attempt, Guesses, WrongGuess
from study.trial.latency import in_pytorch
from study.trial.training_loop import TrainingLoop


def first_attempt(queue):
    """It saves a checkpoint after every step."""
    task = next(iter(queue.plan.tasks.values()))
    data = data_of(queue, task)
    return Attempt(task, data, queue.store.trials, "cpu", in_pytorch, 1e-9)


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
    for resources in ("{require_gpu: true}", "{gpus: 0.5}"):
        required = cli("train", tiny(f"resources: {resources}"))
        assert (required.status, "asks for a GPU. Update the driver." in required.err) == (1, True)
    asked = cli("train", tiny("resources: {gpus: 1, require_gpu: false}"), "--set=base.epochs=0.1")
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


@pytest.mark.parametrize(
    ("guesses", "key"),
    [((True, True), "gpus"), ((False, True), "cuda_graphs"), ((False, False), None)],
)
def test_too_little_memory_is_the_configs_failure_only_if_we_chose_nothing(
    tiny, monkeypatch, guesses, key
):
    def step(_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr(Trainer, "train_step", step)
    task = (queue := queue_for(tiny())).next_task()
    given = task, data_of(queue, task), queue.store.trials, "cpu", in_pytorch, 300
    attempt = Attempt(*given, guesses=Guesses(*guesses))
    if key:
        with pytest.raises(WrongGuess) as wrong:
            attempt.advance()
        assert (wrong.value.key, queue.store.trials.find(task.trial_id)) == (key, None)
    else:
        assert attempt.advance().record.error.startswith("Out of memory")


def test_missed_checkpoints_are_one_warning(tiny, tmp_path):
    attempt = first_attempt(queue_for(tiny(), ["base.epochs=0.5"]))
    (tmp_path / "runs/checkpoints").write_text("not a folder")
    (warning,) = [*attempt.advance().warnings, *attempt.advance().warnings]
    (tmp_path / "runs/checkpoints").unlink()
    assert "missed a checkpoint, and trains on. Cannot" in warning
    while not (record := attempt.advance().record):
        assert list(tmp_path.glob("runs/checkpoints/*/*"))
    assert record.status == "completed"


def test_a_truncated_checkpoint_is_named(tiny, tmp_path):
    queue = queue_for(tiny(), ["base.epochs=0.5"])
    first_attempt(queue).advance()
    (path,) = tmp_path.glob("runs/checkpoints/*/*")
    path.write_bytes(path.read_bytes()[:-1])
    progress = first_attempt(queue).advance()
    (warning,) = progress.warnings
    assert f"{path.name} is damaged" in warning and progress.running.step == 1


@pytest.mark.parametrize("has_checkpoint", [True, False])
def test_on_a_full_disk_the_weights_take_their_checkpoints_place(
    tiny, tmp_path, monkeypatch, has_checkpoint
):
    def used():
        return sum(path.stat().st_size for path in tmp_path.glob("runs/**/*") if path.is_file())

    def write(path, content):
        if used() + len(content) > room:
            raise OSError(errno.ENOSPC, "No space left on device")
        real(path, content)

    attempt, real = first_attempt(queue_for(tiny(), ["base.epochs=0.5"])), files._write_atomically
    if has_checkpoint:
        attempt.advance()
    room = used()
    monkeypatch.setattr(files, "_write_atomically", write)
    with nullcontext() if has_checkpoint else pytest.raises(files.StoreFull, match="study clean"):
        while not (record := attempt.advance().record):
            pass
        assert record.status == "completed"
