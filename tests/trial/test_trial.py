import subprocess
import sys

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
from helpers import data_of, one_step_of_a_new_attempt, queue_for, train_all, write_lines

from study.metrics import aggregate
from study.metrics.translation import bleu, chrf
from study.nmt import tensors
from study.nmt.training.trainer import Trainer


def test_the_sacrebleu_command_gives_the_same_scores(cli, tiny, tmp_path):
    row = cli("train", tiny(), "--set", "base.epochs=20", "--json").json
    cli("report", "tiny")
    sentences = pq.read_table(tmp_path / "reports/tiny/sentences.parquet").to_pylist()
    assert pq.read_table(tmp_path / "reports/tiny/trials.parquet").to_pylist() == [row]
    for split, metric in (("valid", "bleu"), ("test", "bleu"), ("test", "chrf")):
        write_lines(tmp_path / "found", [s["hypothesis"] for s in sentences if s["split"] == split])
        command = [
            sys.executable,
            "-m",
            "sacrebleu",
            f"{split}.yy",
            "-i",
            "found",
            "-m",
            metric,
            "-bw6",
        ]
        assert float(subprocess.check_output(command)) == pytest.approx(
            row[f"{split}_{metric}"], abs=1e-5
        )
    assert row["test_bleu"] > 10
    assert row["aer_posterior"] < row["aer_diagonal"]


@pytest.mark.parametrize(
    "found", ["the cat sat on a mat", "cat the on", "the cat on sat mat", "x", ""]
)
def test_scores_from_summed_statistics_are_sacrebleus(found):
    texts = [found, found[::-1][:3]], ["the cat sat on the mat", "a dog"]
    for scored, score in ((bleu(*texts, "13a"), aggregate.bleu), (chrf(*texts), aggregate.chrf)):
        assert score(np.sum(scored.statistics, 0, float)) == pytest.approx(scored.score)


def test_scores_are_those_of_the_best_checkpoint_not_the_last(tiny):
    overfitting = ["data.limit=12", "base.epochs=200", "base.label_smoothing=0", "seeds=[1]"]
    (record,) = train_all(tiny(), overfitting).finished
    best = min(record.training.curve, key=lambda point: point.valid_perplexity)
    assert record.training.best_step == best.step < record.training.curve[-1].step
    assert record.metrics["valid_perplexity"] == pytest.approx(best.valid_perplexity)


def test_a_new_beam_needs_no_new_training(tiny, monkeypatch):
    (first,) = train_all(tiny("seeds: [1]")).finished
    monkeypatch.delattr(Trainer, "train_step")
    queue = train_all(tiny("seeds: [1]"), ["base.beam_size=1"])
    assert (queue.finished[0].status, queue.finished[0].weights) == (
        "completed",
        first.weights,
    )
    assert queue.counts()["trained"] == 0


def test_what_does_not_apply_is_null(cli, tiny, tmp_path):
    row = cli("train", tiny(), "--set", "base.attention=none", "--json").json
    assert {
        row[name] for name in ("score", "window", "aer", "links_kind", "attention_entropy")
    } == {None}
    lines = (tmp_path / "train.yy").read_text().splitlines()
    assert row["train_tokens"] == 3 * sum(len(line.split()) + 1 for line in lines)


def test_a_trial_resumed_at_every_checkpoint_equals_an_unbroken_one(tiny, tmp_path):
    path = tiny("seeds: [1]")
    unbroken = train_all(path)
    weights = unbroken.store.trials.weights(unbroken.finished[0])
    (tmp_path / "runs").rename(tmp_path / "unbroken")
    queue = queue_for(path)
    task, trials, attempts = queue.next_task(), queue.store.trials, 1
    data = data_of(queue, task)
    while not (record := one_step_of_a_new_attempt(task, data, trials)):
        assert len(list(tmp_path.glob("runs/checkpoints/*/*"))) == 1
        attempts += 1
    assert attempts > 20
    assert record.training.curve == unbroken.finished[0].training.curve
    found = tensors.from_bytes(trials.weights(record))
    torch.testing.assert_close(found, tensors.from_bytes(weights), atol=0, rtol=0)
    assert not list(tmp_path.glob("runs/checkpoints/*"))


def test_a_nan_loss_is_recorded_and_the_study_goes_on(tiny):
    queue = train_all(tiny("space: {learning_rate: [1e37, 0.01]}\nseeds: [1]"))
    assert [record.status for record in queue.finished] == ["diverged", "completed"]
    assert "Lower learning_rate" in queue.finished[0].error


def test_running_out_of_memory_is_recorded_with_advice_and_the_memory_is_freed(tiny, monkeypatch):
    import weakref

    held, real_step = [], Trainer.train_step

    def step(trainer):
        assert all(reference() is None for reference in held)
        if trainer.settings.layers == 2:
            held.append(weakref.ref(trainer.model))
            torch.empty(2**60, dtype=torch.uint8)
        real_step(trainer)

    monkeypatch.setattr(Trainer, "train_step", step)
    first, second = train_all(tiny("space: {layers: [2, 1]}\nseeds: [1]")).finished
    assert (first.status, second.status) == ("failed", "completed")
    assert first.error.startswith("Out of memory. Lower batch_tokens")


def test_plan_shows_the_data_and_a_cost_that_follows_the_work(cli, tiny):
    path = tiny("seeds: [1]")
    shown = cli("plan", path, "--no-estimate").out
    assert "train: 400 pairs; median words" in shown
    assert (path.parent / "train.xx").read_text().splitlines()[0] in shown
    assert cli("plan", path, "--json").json["estimated_seconds"] > 0
    cli("train", path)
    done = cli("plan", path, "--json").json
    assert (done["estimated_seconds"], done["trials"][0]["done"]) == (0, True)
