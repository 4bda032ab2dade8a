import pytest
from helpers import schedule_for

from study.store.records import CurvePoint, Running, Training, TrialRecord
from study.sweep.progress import time_left


def test_the_time_left_follows_the_share_done(tiny):
    schedule = schedule_for(tiny())
    assert time_left(schedule, 10) is None
    schedule.running[schedule.next_task().trial_id] = Running(share_done=0.5)
    assert time_left(schedule, 10) == pytest.approx(50)


def test_under_auto_it_goes_by_the_lengths_of_finished_trials_and_not_by_the_cap(tiny):
    schedule = schedule_for(tiny(), ["base.epochs=auto"])
    first, second = schedule.next_task(), schedule.next_task()
    schedule.running[second.trial_id] = Running(share_done=0.1, step=100)
    assert time_left(schedule, 30) is None
    scores = {"loss": 1, "valid_perplexity": 2, "valid_greedy_bleu": 3}
    training = Training(
        curve=[CurvePoint(checkpoint=1, step=200, epoch=10, **scores)], converged=True
    )
    schedule.on_record(TrialRecord(task=first, status="completed", training=training))
    assert time_left(schedule, 30) == pytest.approx(30)
