"""Whether a GPU or a config is blamed for a fault. tests/cluster/test_faults.py runs it on Ray."""

import pytest
from helpers import finish_simulated, schedule_for

from study.designs.suggester import Suggester
from study.store.records import TrialRecord
from study.sweep.gpus import Gpu, GpuHealth

FIRST, SECOND = Gpu("node", "host", "0"), Gpu("node", "host", "1")
ECC = "CUDA error: uncorrectable ECC error encountered"
GRID = "space: {dropout: [0, 0.1, 0.2, 0.3, 0.4]}\nseeds: [1]\n"


@pytest.fixture
def schedule(tiny):
    return schedule_for(tiny(GRID))


def fault(health, schedule, gpu, times=1):
    for _ in range(times):
        health.on_fault(gpu, task := schedule.next_task(), ECC)
    return task


def train(health, schedule, gpu):
    record = TrialRecord(task=schedule.next_task(), status="completed")
    schedule.on_record(record)
    health.on_record(gpu, record)
    return record.task


@pytest.mark.parametrize(("share", "sharing"), [(1, 1), (0.25, 4)])
def test_one_error_of_each_trial_on_a_gpu_is_forgiven(schedule, share, sharing):
    health = GpuHealth(schedule, share)
    for _ in range(2):
        for task in [schedule.next_task() for _ in range(sharing)]:
            health.on_fault(FIRST, task, ECC)
        assert health.on_probe(FIRST, None)
        train(health, schedule, FIRST)
    assert schedule.counts()["failed"] == 0


def test_a_gpu_stays_out_if_its_trial_trains_on_another(schedule):
    health = GpuHealth(schedule, 1)
    assert fault(health, schedule, FIRST, times=2) == train(health, schedule, SECOND)
    assert (health.on_probe(FIRST, None), health.on_probe(SECOND, None)) == (False, True)
    assert not health.try_other_configs()


def test_a_gpu_comes_back_if_its_trial_fails_on_a_good_one(schedule):
    health = GpuHealth(schedule, 1)
    train(health, schedule, SECOND)
    task = fault(health, schedule, FIRST, times=2)
    assert [*health.out_of_use()] == [FIRST]
    fault(health, schedule, SECOND)
    assert not health.out_of_use()
    assert schedule.store.trials.find(task.trial_id).status == "failed"


def test_the_only_gpu_is_given_up_after_three_configs_and_fails_no_trial(schedule):
    health, tried = GpuHealth(schedule, 1), []
    for is_retried in (True, True, False):
        tried.append(fault(health, schedule, FIRST, times=2))
        assert health.try_other_configs() == is_retried
    assert len({task.config_id for task in tried}) == 3
    assert (schedule.trials_left, schedule.store.trials.load(None)) == (5, {})
    assert f"GPU 0 on host ({ECC})" in health.why_none_is_left()


def test_a_gpu_that_stops_passing_its_probe_is_not_replaced_by_the_cpu(schedule):
    health = GpuHealth(schedule, 1)
    assert health.on_probe(FIRST, None)
    assert not health.on_probe(FIRST, "No CUDA GPUs are available.")
    assert [*health.out_of_use()] == [FIRST]


def test_a_search_does_not_score_a_trial_whose_workers_were_lost(tiny, monkeypatch):
    scored, choose = [], Suggester.choose

    def noting(suggester, candidates, observed, *rest):
        scored.append(len(observed))
        return choose(suggester, candidates, observed, *rest)

    monkeypatch.setattr(Suggester, "choose", noting)
    schedule = schedule_for(tiny(GRID + "design: search"))
    while not schedule.finished:
        schedule.on_lost(schedule.next_task())
    finish_simulated(schedule)
    assert (schedule.counts()["failed"], scored) == (1, [0, 0, 1, 2, 3])
