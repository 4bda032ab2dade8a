"""Whether a GPU or a config is blamed for a fault. tests/cluster/test_faults.py runs it on Ray."""

import pytest
from helpers import finish_simulated, queue_for

from study.execution.gpu_health import Gpu, GpuHealth
from study.planning.designs.suggester import Suggester
from study.store.records import TrialRecord

FIRST, SECOND = Gpu("node", "host", "0"), Gpu("node", "host", "1")
ECC = "CUDA error: uncorrectable ECC error encountered"
GRID = "space: {dropout: [0, 0.1, 0.2, 0.3, 0.4]}\nseeds: [1]\n"


@pytest.fixture
def queue(tiny):
    return queue_for(tiny(GRID))


def fault(health, queue, gpu, times=1):
    for _ in range(times):
        health.on_fault(gpu, task := queue.next_task(), ECC)
    return task


def train(health, queue, gpu):
    record = TrialRecord(task=queue.next_task(), status="completed")
    queue.on_record(record)
    health.on_record(gpu, record)
    return record.task


@pytest.mark.parametrize(("share", "sharing"), [(1, 1), (0.25, 4)])
def test_one_error_of_each_trial_on_a_gpu_is_forgiven(queue, share, sharing):
    health = GpuHealth(queue, share)
    for _ in range(2):
        for task in [queue.next_task() for _ in range(sharing)]:
            health.on_fault(FIRST, task, ECC)
        assert health.on_probe(FIRST, None)
        train(health, queue, FIRST)
    assert queue.counts()["failed"] == 0


def test_a_gpu_stays_out_if_its_trial_trains_on_another(queue):
    health = GpuHealth(queue, 1)
    assert fault(health, queue, FIRST, times=2) == train(health, queue, SECOND)
    assert (health.on_probe(FIRST, None), health.on_probe(SECOND, None)) == (False, True)
    assert not health.try_other_configs()


def test_a_gpu_comes_back_if_its_trial_fails_on_a_good_one(queue):
    health = GpuHealth(queue, 1)
    train(health, queue, SECOND)
    task = fault(health, queue, FIRST, times=2)
    assert [*health.out_of_use()] == [FIRST]
    fault(health, queue, SECOND)
    assert not health.out_of_use()
    assert queue.store.trials.find(task.trial_id).status == "failed"


def test_the_only_gpu_is_given_up_after_three_configs_and_fails_no_trial(queue):
    health, tried = GpuHealth(queue, 1), []
    for is_retried in (True, True, False):
        tried.append(fault(health, queue, FIRST, times=2))
        assert health.try_other_configs() == is_retried
    assert len({task.config_id for task in tried}) == 3
    assert (queue.trials_left, queue.store.trials.load(None)) == (5, {})
    assert f"GPU 0 on host ({ECC})" in health.why_none_is_left()


def test_a_gpu_that_stops_passing_its_probe_is_not_replaced_by_the_cpu(queue):
    health = GpuHealth(queue, 1)
    assert health.on_probe(FIRST, None)
    assert not health.on_probe(FIRST, "No CUDA GPUs are available.")
    assert [*health.out_of_use()] == [FIRST]


def test_a_search_does_not_score_a_trial_whose_workers_were_lost(tiny, monkeypatch):
    scored, choose = [], Suggester.choose

    def noting(suggester, candidates, observed, *rest):
        scored.append(len(observed))
        return choose(suggester, candidates, observed, *rest)

    monkeypatch.setattr(Suggester, "choose", noting)
    queue = queue_for(tiny(GRID + "design: search"))
    while not queue.finished:
        queue.on_lost(queue.next_task())
    finish_simulated(queue)
    assert (queue.counts()["failed"], scored) == (1, [0, 0, 1, 2, 3])
