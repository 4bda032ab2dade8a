"""`schedule: resumable`: its rate, its average of the weights, and its kept states."""

import shutil
from statistics import fmean

import pytest
import torch
from helpers import (
    data_of,
    one_step_of_a_new_attempt,
    queue_for,
    resolve,
)
from trainings import OVERFITTING, RESUMABLE, assert_the_same

from study.nmt.decoding.forced import validate
from study.nmt.training.averaging import WeightAverage
from study.nmt.training.schedules import decay_start, learning_rate, total_with_decay
from study.trial.convergence import validation_steps


def test_the_rate_warms_up_holds_and_decays():
    settings = resolve({"schedule": "resumable", "learning_rate": 2.0})
    short, long = (
        [learning_rate(settings, n, 100, total) for n in range(total)] for total in (800, 999)
    )
    assert short[:640] == long[:640]
    assert [short[n] for n in (14, 29, 640, 720, 799)] == [1.0, 2.0, 2.0, 1.0, 2 / 160]
    assert all(decay_start(total_with_decay(step)) == step for step in range(1, 99))


def test_validations_follow_the_updates_and_not_the_epochs():
    steps = [100, 126, 159, 200, 225, 252, 283, 318, 357, 400]
    assert [*validation_steps(400, 400)] == [*validation_steps(10**6, 9999)][:10] == steps
    assert [*validation_steps(60, 400)] == [63, 80, *steps]
    assert [*validation_steps(1, 5)] == [1, 2, 3, 4, 5]


def test_an_updates_share_of_the_average_grows_as_the_cube_of_its_number():
    layer = torch.nn.Linear(1, 1, bias=False)
    average, values = WeightAverage(layer, resolve({})), [100.0, 1.0, 2.0, 6.0]
    for step, value in enumerate(values, start=1):
        layer.weight.data.fill_(value)
        average.add(step)
    with average.applied():
        shares = [t * (t + 1) * (t + 2) for t in (1, 2, 3, 4)]
        assert layer.weight.item() == pytest.approx(fmean(values, shares))
    assert layer.weight.item() == 6


@pytest.mark.parametrize(
    ("given", "window"),
    [
        ({"learning_rate": 0.01, "weight_decay": 0.2}, 250),
        ({"learning_rate": 0.01, "weight_decay": 0}, 5000),
        ({"learning_rate": 1e-4, "weight_decay": 0.2}, 5000),
        ({"learning_rate": 0.5, "weight_decay": 5}, 1),
        ({"optimizer": "sgd"}, 5000),
    ],
)
def test_late_in_a_training_the_average_forgets_faster_than_weight_decay(given, window):
    layer = torch.nn.Linear(1, 1, bias=False)
    layer.weight.data.zero_()
    average = WeightAverage(layer, resolve(given))
    layer.weight.data.fill_(1)
    average.add(100_000)
    assert average.means["weight"].item() == pytest.approx(1 / window)
    average.means["weight"].zero_()
    average.add(100_000, is_decaying=True)
    assert average.means["weight"].item() == pytest.approx(1 / 5000)


def test_the_average_is_told_of_exactly_the_updates_of_the_decay(train, monkeypatch):
    add, decaying = WeightAverage.add, []

    def record(self, step, is_decaying):
        decaying.extend([step] if is_decaying else [])
        add(self, step, is_decaying)

    monkeypatch.setattr(WeightAverage, "add", record)
    train(1, RESUMABLE, "base.updates=20")
    assert decaying == [17, 18, 19, 20]


@pytest.mark.parametrize(
    ("changes", "is_averaged"),
    [(["base.updates=20"], False), (["base.updates=400", *OVERFITTING], True)],
)
def test_the_last_validation_takes_the_better_of_the_weights_and_their_mean(
    train, monkeypatch, changes, is_averaged
):
    # On so few sentences the more accurate of the two depends on the CPU, so perplexity decides.
    monkeypatch.setattr("study.trial.training_loop.validate", lambda *a: (validate(*a)[0], 0.5))
    *before, last = train(1, RESUMABLE, *changes)[0].training.curve
    assert all(point.is_averaged for point in before) and last.is_averaged == is_averaged


@pytest.mark.parametrize(
    "more",
    [
        [],
        ["base.attention=hard", "base.sampling_warmup=9", "base.optimizer=sgd"],
        ["base.optimizer=adadelta"],
    ],
)
def test_more_epochs_cost_only_the_rest_and_give_a_straight_runs_weights(train, tmp_path, more):
    straight = train(5, RESUMABLE, *more)
    shutil.rmtree(tmp_path / "runs")
    shorter = train(4, RESUMABLE, *more, name="other")[2]
    longer = train(5, RESUMABLE, *more)
    assert longer[2] == straight[2][len(shorter) * 4 // 5 :]
    assert_the_same(longer, straight)
    assert longer[0].metrics["train_tokens"] == straight[0].metrics["train_tokens"]


def test_only_an_earlier_whole_state_of_the_same_training_is_used(train, tmp_path):
    first = len(train(1, RESUMABLE)[2]) * 4 // 5
    train(3, RESUMABLE)
    assert train(2, RESUMABLE, "base.beam_size=1")[2][0] == first
    assert train(2.5, RESUMABLE, "base.dropout=0.2")[2][0] == 0
    assert train(2.5, RESUMABLE, "seeds=[2]")[2][0] == 0
    for path in tmp_path.glob("runs/states/*/*/*"):
        if int(path.parent.name) != first:
            path.write_bytes(path.read_bytes()[:-1])
    assert train(4, RESUMABLE)[2][0] == first


def test_a_stopped_training_skips_to_a_state_that_was_kept_meanwhile(train, tiny, tmp_path):
    straight = train(4, RESUMABLE)
    shutil.rmtree(tmp_path / "runs")
    queue = queue_for(tiny("seeds: [1]"), ["base.epochs=4", RESUMABLE])
    task = queue.next_task()
    assert not one_step_of_a_new_attempt(task, data_of(queue, task), queue.store.trials)
    assert queue.store.trials.find_checkpoint(task)
    shorter = train(2, RESUMABLE, name="other")[2]
    resumed = train(4, RESUMABLE)
    assert resumed[2][0] == len(shorter) * 4 // 5
    assert_the_same(resumed, straight)


def test_a_state_that_cannot_be_kept_is_a_warning(cli, tiny, tmp_path, monkeypatch):
    from study.store.files import StoreError

    def refuse(*_):
        raise StoreError("The disk is full.")

    monkeypatch.setattr("study.store.trials.Trials.keep_state", refuse)
    reply = cli("train", tiny(), "--set", RESUMABLE)
    assert (reply.status, reply.err.count("could not keep its state")) == (0, 1)


def test_lengths_of_one_training_wait_for_each_other(tiny):
    queue = queue_for(tiny("space: {epochs: [2, 3]}\nseeds: [1, 2]"), [RESUMABLE])
    started = [queue.next_task() for _ in range(3)]
    assert [task and (task.seed, task.values["epochs"]) for task in started] == [
        (1, 2),
        (2, 2),
        None,
    ]
