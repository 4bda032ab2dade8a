import pytest
from helpers import queue_for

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
