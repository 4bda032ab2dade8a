"""Memory, hangs, and studies that share a store."""

import os
from types import SimpleNamespace

import pytest
from helpers import checkpoint_with, one_line, queue_for, simulate

from study.execution import watchdog
from study.nmt.training.trainer import Trainer
from study.spec.sizes import training_bytes
from study.store.files import Files
from study.store.records import TrialRecord

SEARCH = "design: search\nspace: {dropout: {low: 0, high: 0.5}}\nbudget: {configs: 3}\nseeds: [1]"


@pytest.mark.parametrize("command", [["plan"], ["plan", "--no-estimate"], ["run"], ["train"]])
def test_what_cannot_fit_is_refused_unbuilt(cli, tiny, monkeypatch, command):
    monkeypatch.setattr(Trainer, "__init__", None)
    reply = cli(*command, tiny("seeds: [1]"), "--set", "base.hidden_size=512000")
    assert reply.status == 2 and "cannot fit. The largest config (" in reply.err
    assert "hidden_size=512000" in reply.err


def test_a_plan_goes_by_a_trials_share_of_the_gpu(cli, tiny, tmp_path, monkeypatch):
    path = tiny("space: {hidden_size: [24, 4096]}\nresources: {gpus: 0.5}")
    (tool := tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 8000\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    assert "0.5 of a GPU has 4.2 GB" in cli("plan", path, "--set=base.layers=2").err
    shown = cli("plan", path, "--no-estimate", "--set=resources.gpus=1").out
    assert "hidden_size=4096" in one_line(shown)
    tool.write_text("#!/bin/sh\nexit 9\n")  # then the study is for another machine
    assert "time is not estimated" in cli("plan", path, "--set=space.hidden_size=[512000]").out


@pytest.mark.parametrize("optimizer", ["sgd", "adadelta", "adam", "muon"])
def test_the_memory_is_a_close_lower_bound(tiny, optimizer):
    plan = queue_for(tiny("seeds: [1]"), [f"base.optimizer={optimizer}"]).plan
    settings = next(iter(plan.tasks.values())).settings
    trainer = Trainer(
        settings,
        settings.vocab_size,
        plan.corpus.sample_tokens(plan.corpus.data_for(settings))[0],
        1,
        "cpu",
    )
    trainer.train_step()
    held = sum(t.nbytes for t in trainer.state().values() if t.is_floating_point())
    gradients = sum(weight.nbytes for weight in trainer.model.parameters())
    assert 0.8 < training_bytes(settings) / (held + gradients) <= 1


@pytest.fixture
def wait(monkeypatch):
    """Lets so many seconds pass for the watchdog `wait.dog`, and returns who hung."""
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(watchdog, "time", clock)

    def wait(seconds, tick=1):
        hung = set()
        for _ in range(seconds // tick):
            clock.now += tick
            hung |= {*wait.dog.take_hung()}
        return hung

    wait.dog = watchdog.Watchdog()
    return wait


def test_a_hang_is_judged_by_the_trials_own_pace(wait):
    wait.dog.heard("slow", "training")
    wait(60)
    for name in ("quick", "slow"):
        wait.dog.heard(name, "training")
    wait.dog.heard("scoring", "evaluating")
    assert not wait(3600, tick=3600)  # the driver itself was suspended
    assert not wait(110) and wait(10) == {"quick"}
    wait.dog.heard("quick", "training")
    assert not wait(470) and wait(20) == {"quick"}
    assert wait(600) == {"slow", "scoring"}


def test_a_trial_that_always_hangs_fails_in_the_end(tiny):
    queue, attempts = queue_for(tiny("seeds: [1]")), 0
    while task := queue.next_task():
        queue.on_hung(task, 7200)
        attempts += 1
    (record,) = queue.finished
    assert attempts == 4 and record.is_infrastructure_failure and "2.0 h" in record.error


@pytest.mark.parametrize("own", ["seeds: [1]", SEARCH])
def test_no_command_reads_the_trials_of_others(cli, tiny, tmp_path, monkeypatch, own):
    others = simulate(tiny("space: {layers: [2, 3]}", "other"))
    simulate(path := tiny(own), lambda task: {})
    touched, read, entries = [], Files.read, Files.entries

    def listing(files, *arguments, **options):
        found = entries(files, *arguments, **options)
        touched.extend(entry.path for entry in found)
        return found

    monkeypatch.setattr(Files, "read", lambda files, p: touched.append(p) or read(files, p))
    monkeypatch.setattr(Files, "entries", listing)
    for command in ("run", "plan"):
        assert cli(command, path).status == 0
    for command in ("status", "pick"):
        assert cli(command, "tiny").status == 0
    assert any(p.startswith("trials/") for p in touched)
    assert not [p for p in touched if any(task.trial_id in p for task in others)]


def test_a_divergence_holds_for_another_studys_evaluation(tiny):
    simulate(tiny("seeds: [1]", "other"), lambda task: None)
    queue = queue_for(tiny("seeds: [1]"), ["base.beam_size=3"])
    assert queue.counts()["diverged"] == 1 and not queue.has_work()


@pytest.mark.parametrize("status", ["pruned", "diverged"])
def test_a_stopped_trial_leaves_another_study_its_checkpoint(tiny, status):
    queue = queue_for(tiny("seeds: [1]"))
    task, trials = queue.next_task(), queue.store.trials
    trials.save_checkpoint(task.weights_id, 90, checkpoint_with("ahead"))
    trials.save_checkpoint(task.weights_id, 20, checkpoint_with("behind"))
    trials.commit(TrialRecord(task=task, status=status))
    assert trials.find_checkpoint(task).content == checkpoint_with("ahead")
    trials.save_checkpoint(task.weights_id, 100, b"further")
    assert len(trials.files.entries("checkpoints", recursive=True)) == 1


def test_a_checkpoint_that_is_replaced_as_it_is_read_is_still_found(tiny, monkeypatch):
    queue = queue_for(tiny())
    task, trials, get = queue.next_task(), queue.store.trials, Files.get
    trials.save_checkpoint(task.weights_id, 1, checkpoint_with("old"))

    def get_too_late(files, path):
        monkeypatch.setattr(Files, "get", get)
        trials.save_checkpoint(task.weights_id, 2, checkpoint_with("new"))
        return get(files, path)

    monkeypatch.setattr(Files, "get", get_too_late)
    assert trials.find_checkpoint(task).content == checkpoint_with("new")
