import logging

import pytest
from helpers import queue_for, train_all

from study.execution.progress import time_left
from study.store.records import CurvePoint, Running, TrainingRecord, TrialRecord


def test_the_time_left_follows_the_share_done(tiny):
    queue = queue_for(tiny())
    assert time_left(queue, 10) is None
    queue.running[queue.next_task().trial_id] = Running(share_done=0.5)
    assert time_left(queue, 10) == pytest.approx(50)


def test_under_auto_it_goes_by_the_lengths_of_finished_trials_and_not_by_the_cap(tiny):
    queue = queue_for(tiny(), ["base.epochs=auto"])
    first, second = queue.next_task(), queue.next_task()
    queue.running[second.trial_id] = Running(share_done=0.1, step=100)
    assert time_left(queue, 30) is None
    scores = {"loss": 1, "valid_perplexity": 2, "valid_greedy_bleu": 3}
    training = TrainingRecord(
        curve=[CurvePoint(checkpoint=1, step=200, epoch=10, **scores)], converged=True
    )
    queue.on_record(TrialRecord(task=first, status="completed", training=training))
    assert time_left(queue, 30) == pytest.approx(30)
    queue.running[second.trial_id] = Running(share_done=0.4, step=400)
    assert time_left(queue, 60) is None


def test_a_trial_is_expected_to_last_as_long_as_its_configs_other_seeds(tiny):
    queue = queue_for(tiny("space: {cell: [lstm, gru]}\nseeds: [1, 2]"), ["base.epochs=auto"])
    lengths, scores = {"lstm": 100, "gru": 900}, {"loss": 1, "valid_perplexity": 2}
    for _ in range(3):
        task = queue.next_task()
        step = lengths[task.values["cell"]]
        point = CurvePoint(checkpoint=1, step=step, epoch=10, valid_greedy_bleu=3, **scores)
        training = TrainingRecord(curve=[point], converged=True)
        queue.on_record(TrialRecord(task=task, status="completed", training=training))
    # At one update a second.
    assert time_left(queue, 1100) == pytest.approx(900)
    queue.running[queue.next_task().trial_id] = Running(step=600)
    assert time_left(queue, 1700) == pytest.approx(300)
    queue.set_aside(queue.plan.tasks[next(iter(queue.running))])
    assert time_left(queue, 1100) == pytest.approx(900)


def test_updates_before_a_checkpoint_of_an_earlier_run_took_none_of_the_time(tiny):
    queue = queue_for(tiny())
    task, scores = queue.next_task(), {"loss": 1, "valid_perplexity": 2, "valid_greedy_bleu": 3}
    # At one update a second, of 1,000 for each of the three trials.
    queue.on_progress(task, Running(share_done=0.9, step=900, resumed_step=600), TrainingRecord())
    assert time_left(queue, 300) == pytest.approx(2100)
    # Its worker is lost, and it resumes again.
    queue.on_progress(task, Running(share_done=0.9, step=900, resumed_step=899), TrainingRecord())
    training = TrainingRecord(curve=[CurvePoint(checkpoint=1, step=1000, epoch=10, **scores)])
    queue.on_record(TrialRecord(task=task, status="completed", training=training))
    assert time_left(queue, 400) == pytest.approx(2000)


@pytest.mark.parametrize("quiet_seconds", [0, 3600])
def test_a_decay_prints_its_progress_after_a_silence(tiny, monkeypatch, caplog, quiet_seconds):
    monkeypatch.setattr("study.execution.trial_log.QUIET_SECONDS", quiet_seconds)
    monkeypatch.setattr("study.trial.stored_training._SLICE_SECONDS", 0)
    monkeypatch.setattr("study.trial.convergence.FEWEST_UPDATES", 30)
    with caplog.at_level(logging.INFO, "study"):
        queue = train_all(tiny("seeds: [1]"), ["base.epochs=auto", "base.learning_rate=1e-9"])
    curve = queue.finished[0].training.curve
    assert sum("validation perplexity" in line for line in caplog.messages) == len(curve)
    decaying = [line for line in caplog.messages if "decaying the learning rate" in line]
    assert bool(decaying) == (quiet_seconds == 0)
    assert all(float(line.split()[1][:-1]) >= round(curve[-2].epoch, 2) for line in decaying)
