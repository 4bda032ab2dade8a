"""`epochs: auto`: when a training stops, and which weights it keeps."""

import shutil

import pyarrow.parquet as pq
import pytest
import torch
from helpers import (
    data_of,
    markdown_report,
    one_step_of_a_new_attempt,
    queue_for,
    results_of,
    simulate,
    train_all,
)
from trainings import OVERFITTING, RESUMABLE, assert_the_same

from study.nmt import tensors
from study.nmt.decoding.translation import Translation
from study.nmt.training.order import TrainingOrder
from study.planning import estimate
from study.planning.halving import on_rungs
from study.store.records import CurvePoint, TrainingRecord
from study.trial.convergence import best_point, converged_at, end_of_decay
from study.trial.probe import Seconds


def curve_of(perplexities, losses, first_epoch=2, first_step=400):
    return [
        CurvePoint(
            checkpoint=n + 1,
            step=first_step + n,
            epoch=first_epoch * 2 ** (n / 3),
            loss=loss,
            valid_perplexity=perplexity,
            valid_greedy_bleu=n,
            is_averaged=True,
        )
        for n, (perplexity, loss) in enumerate(zip(perplexities, losses, strict=True))
    ]


FALLING, FLAT = [3 - n / 10 for n in range(9)], [3] * 9
PLATEAU = [20, 15, 14.99, 14.98, 14.97, 14.96, 14.95, 14.94, 14.93]
SLOW_AND_NOISY = [10, 9.9, 9.8, 9.7, 9.6, 9.59, 9.58, 9.3, 9.2]


@pytest.mark.parametrize(
    ("perplexities", "losses", "first_step", "last"),
    [
        ([9 * 0.99**n for n in range(9)], FALLING, 400, None),
        ([9, 8, 7, 6, 5.99, 5.98, 7, 8, 9], FALLING, 400, 5),
        ([9, 8, 7, 6, 5.99, 5.98, 7, 8, 9], FALLING, 100, None),
        ([*PLATEAU[:6], 9, 8, 7], FLAT, 400, None),
        (PLATEAU, FLAT, 400, 7),
        (PLATEAU[1:], FLAT[1:], 4000, 2),
        (PLATEAU, FLAT, 4000, 7),
        (SLOW_AND_NOISY, FLAT, 4000, None),
        (SLOW_AND_NOISY, FALLING, 4000, 5),
        ([*SLOW_AND_NOISY[:5], *[SLOW_AND_NOISY[4]] * 4], FLAT, 4000, 7),
    ],
    ids=[
        "improving",
        "overfitting",
        "too few updates",
        "a slow starter's plateau",
        "flat for long",
        "at its capacity",
        "the same just after a steep gain",
        "one flat window in a slow descent",
        "the same while it overfits",
        "the end of a slow descent",
    ],
)
@pytest.mark.parametrize("first_epoch", [0.01, 500])
def test_the_rule(perplexities, losses, first_step, last, first_epoch):
    step = converged_at(curve_of(perplexities, losses, first_epoch, first_step))
    assert step == (last and first_step + last)


def with_accuracies(curve, accuracies):
    return [
        point.model_copy(update={"valid_accuracy": accuracy})
        for point, accuracy in zip(curve, accuracies, strict=True)
    ]


OVERCONFIDENT = [9, 8, 7, 7.1, 7.2, 7.3, 7.4, 7.5, 7.6]


@pytest.mark.parametrize(
    ("accuracies", "last", "kept"),
    [
        ([0.3, 0.35, 0.44, 0.446, 0.45, 0.451, 0.452, 0.45, 0.45], 8, 6),
        ([0.3, 0.35, 0.4, 0.401, 0.402, 0.403, 0.404, 0.4, 0.39], 4, 2),
        ([0] * 9, 4, 2),
        ([None] * 9, 4, 2),
        ([None] * 4 + [0.4] * 5, 4, 2),
    ],
    ids=["still rising", "nearly flat", "none right", "an earlier release", "resumed from one"],
)
def test_accuracy_overrules_perplexity_only_where_it_clearly_gains(accuracies, last, kept):
    curve = with_accuracies(curve_of(OVERCONFIDENT, FALLING), accuracies)
    assert (converged_at(curve), best_point(curve).step) == (400 + last, 400 + kept)


def test_one_flat_window_does_not_stop_a_model_whose_accuracy_trends_up():
    accuracies = [0.3, 0.35, 0.4, 0.42, 0.44, 0.45, 0.451, 0.452, 0.47]
    assert converged_at(with_accuracies(curve_of(OVERCONFIDENT, FALLING), accuracies)) is None


@pytest.mark.parametrize("schedule", ["resumable", "standard"])
def test_an_overconfident_model_keeps_its_later_weights_or_the_report_says_why_not(
    cli, train, monkeypatch, schedule
):
    def worse_but_more_accurate(model, pairs):
        seen.append(tensors.copy_to_host(model.state_dict()))
        return len(seen) * 100.0, len(seen) / 100

    seen = []
    monkeypatch.setattr("study.trial.training_loop.validate", worse_but_more_accurate)
    record, weights, _ = train(4, f"base.schedule={schedule}")
    kept, report = (-1 if schedule == "resumable" else 0), markdown_report(cli)
    assert record.training.best_step == record.training.curve[kept].step
    torch.testing.assert_close(weights, seen[kept], atol=0, rtol=0)
    assert ("higher validation token accuracy" in report) == (schedule == "resumable")
    assert ("may score too low" in report) == (schedule == "standard")
    curves = pq.read_table("reports/tiny/curves.parquet")
    assert curves["valid_accuracy"][-1].as_py() == len(seen) / 100


@pytest.mark.parametrize(
    ("percent_cut", "last", "kept"),
    [
        ([60, 45, 30, 25, 20, 15, 11, 8, 5], None, 8),
        ([60, 45, 30, 20, 12, 6, 2, 3, 3], 6, 6),
        ([20, 21, 19, 20, 21, 19, 20, 21, 19], 4, 2),
        ([0, 0, 10, 10, 10, 10, 10, 10, 10], 4, 2),
        ([60, 25, 2, 1, 0, 0, 1, 0, 0], 4, 2),
    ],
    ids=["ever fewer", "until few are left", "never fewer", "none before it had learned", "few"],
)
def test_a_model_that_repeats_itself_trains_on_while_that_helps(percent_cut, last, kept):
    curve = curve_of(OVERCONFIDENT, FALLING)
    for point, percent in zip(curve, percent_cut, strict=True):
        point.valid_greedy_cut = percent / 100
    assert (converged_at(curve), best_point(curve).step) == (last and 400 + last, 400 + kept)


def test_weights_that_repeat_less_are_kept_despite_their_perplexity(cli, train, monkeypatch):
    def ever_worse(model, pairs):
        seen.append(tensors.copy_to_host(model.state_dict()))
        return len(seen) * 100.0, 0.5

    def cut_until_the_third(models, vocabulary, lines, search):
        return [Translation("a", is_cut=len(seen) != 3) for _ in lines]

    seen = []
    monkeypatch.setattr("study.trial.training_loop.validate", ever_worse)
    monkeypatch.setattr("study.trial.training_loop.translate", cut_until_the_third)
    record, weights, _ = train(8, "base.schedule=resumable")
    assert record.training.best_step == record.training.curve[2].step
    torch.testing.assert_close(weights, seen[2], atol=0, rtol=0)
    assert "fewer translations that reached the length limit" in markdown_report(cli)
    curves = pq.read_table("reports/tiny/curves.parquet")
    assert curves["valid_greedy_cut"].to_pylist()[:4] == [1, 1, 0, 1]


@pytest.mark.parametrize(
    ("losses", "steps_per_epoch", "end"),
    [(FALLING, 100, 510), (FLAT, 100, 1608), (FLAT, 5, 510), (FLAT, 10**6, 2040)],
    ids=["still fitting", "stalled", "short epochs", "a huge corpus"],
)
def test_the_decay_is_longer_where_the_training_loss_has_stalled(losses, steps_per_epoch, end):
    assert end_of_decay(curve_of(PLATEAU, losses), steps_per_epoch) == end


def test_a_long_decay_starts_at_convergence_and_a_cap_cuts_it(train, monkeypatch):
    rates = []
    monkeypatch.setattr(
        "study.nmt.training.trainer.set_learning_rate", lambda _, rate: rates.append(rate)
    )
    monkeypatch.setattr("study.trial.convergence.FEWEST_UPDATES", 30)
    stalled = ["base.learning_rate=1e-9"]
    capped = train("auto", "base.max_epochs=9", *stalled)[0].training
    assert (capped.converged, capped.curve[-1].epoch) == (False, 9)
    rates.clear()
    record, _, steps = train("auto", *stalled)
    *_, before, last = record.training.curve
    assert record.training.converged and last.epoch - before.epoch == pytest.approx(12)
    assert steps == [*range(before.step, last.step)]
    shares = [1 - n / len(steps) for n in range(len(steps))]
    assert [rate / 1e-9 for rate in rates] == pytest.approx(shares)


def test_auto_is_a_resumable_run_of_the_length_that_it_finds(cli, train, tmp_path):
    auto = train("auto", *OVERFITTING)
    assert "reached max_epochs" not in markdown_report(cli)
    (row,) = pq.read_table("reports/tiny/trials.parquet").to_pylist()
    assert (row["converged"], row["epochs"], row["schedule"]) == (True, None, "resumable")
    assert row["max_epochs"] is None and row["epochs_trained"] > 50
    shutil.rmtree(tmp_path / "runs")
    fixed = train(row["epochs_trained"], RESUMABLE, *OVERFITTING)
    assert_the_same(auto, fixed)
    assert fixed[0].training.converged is None


def test_auto_goes_on_from_its_cap_but_not_from_past_its_end(cli, train, tmp_path):
    whole = train("auto", *OVERFITTING)
    shutil.rmtree(tmp_path / "runs")
    train(200, RESUMABLE, *OVERFITTING)
    capped = train("auto", "base.max_epochs=3", *OVERFITTING)
    assert (capped[0].training.converged, capped[0].training.curve[-1].epoch) == (False, 3)
    assert "These reached max_epochs before they converged" in markdown_report(cli)
    raised = train("auto", *OVERFITTING)
    assert raised[2] == whole[2][len(capped[2]) * 4 // 5 :]
    assert_the_same(raised, whole)
    assert raised[0].training.converged is True


def test_auto_ends_the_same_after_a_kill_at_every_step(train, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr("study.trial.convergence.FEWEST_UPDATES", 30)
    whole = train("auto", *OVERFITTING)
    shutil.rmtree(tmp_path / "runs")
    queue = queue_for(tiny("seeds: [1]"), ["base.epochs=auto", *OVERFITTING])
    task, trials = queue.next_task(), queue.store.trials
    data = data_of(queue, task)
    while not (record := one_step_of_a_new_attempt(task, data, trials)):
        pass
    assert_the_same((record, tensors.from_bytes(trials.weights(record))), whole)


def test_auto_takes_no_state_that_another_stopping_rule_validated(train, monkeypatch):
    with monkeypatch.context() as older:
        older.setattr("study.trial.training_loop.validation_steps", lambda *_: [3, 7])
        train(9, RESUMABLE, *OVERFITTING)
    assert train("auto", "base.max_epochs=12", *OVERFITTING)[2][0] == 0


def test_the_standard_schedule_needs_a_length(cli, tiny):
    reply = cli("plan", tiny(), "--no-estimate", "--set=base={schedule: standard}")
    assert reply.status == 2 and "needs a length, in epochs or updates" in reply.err


def test_an_export_of_auto_translates_and_trains_again(cli, train):
    record, *_ = train("auto", *OVERFITTING)
    assert cli("export", "tiny", "model").status == 0
    (trial,) = cli("plan", "model/study.yaml", "--no-estimate", "--json").json["trials"]
    assert (trial["trial_id"], trial["done"]) == (record.task.trial_id, True)


@pytest.mark.figures
def test_a_search_stops_poor_configs_early_and_reports_unlike_lengths(cli, tiny):
    space = "space: {learning_rate: [0.02, 0.015, 0.01, 1e-6, 1e-7, 1e-8]}"
    path = tiny(f"design: search\n{space}\nbudget: {{configs: 6}}\nseeds: [1, 2]")
    records = train_all(path, ["base.epochs=auto", "base.max_epochs=12"]).finished
    pruned = [record for record in records if record.status == "pruned"]
    assert pruned and all("Stopped at epoch" in record.error for record in pruned)
    assert results_of(path).contenders[0].values["learning_rate"] >= 0.01
    assert cli("report", "tiny").status == 0


@pytest.mark.parametrize(
    ("values", "epochs", "expected"),
    [
        ({"epochs": "auto"}, 3.2, [3, 6]),
        ({"epochs": "auto"}, 4, [3, 6, 8, 9]),
        ({"epochs": 10.0, "schedule": "resumable"}, 2.6, [4, 7]),
    ],
)
def test_rungs_stand_at_equal_epochs(tiny, values, epochs, expected):
    overrides = [f"base.{name}={value}" for name, value in values.items()]
    task = queue_for(tiny(), overrides).next_task()
    curve = [point for point in curve_of(range(12), range(12), 0.5) if point.epoch <= epochs]
    assert on_rungs(task, TrainingRecord(curve=curve))[0] == expected


@pytest.mark.parametrize("design", ["grid", "ablation", "search\nbudget: {configs: 7}"])
def test_auto_is_a_value_among_numbers(cli, tiny, design):
    space = "space: {epochs: [1, 2, 4, 5, 6, Auto], max_epochs: [10, 20]}"
    base = ["base.epochs=auto", "base.max_epochs=10"] if design == "ablation" else []
    tasks = simulate(tiny(f"design: {design}\n{space}"), overrides=base)
    assert len({task.config_id for task in tasks}) == 7
    assert cli("report", "tiny").status == 0
    assert cli("compare", "tiny", "epochs=auto,max_epochs=20", "epochs=1").status == 0


def test_a_range_of_epochs_has_no_cap(cli, tiny):
    path = tiny("design: random\nspace: {epochs: {low: 1, high: 2}}\nbudget: {configs: 4}")
    assert len({task.values["epochs"] for task in simulate(path)}) == 4
    reply = cli("plan", path, "--no-estimate", "--set=base.max_epochs=9")
    assert "max_epochs applies to no config, only where epochs is auto" in reply.err
    assert "or auto" in cli("plan", tiny(), "--set=base.epochs=automatic").err


def test_the_plan_gives_a_range_and_counts_kept_states(cli, train, tiny, monkeypatch):
    def an_epoch_in_100_seconds(settings, data, *_):
        order = TrainingOrder(data.training.train, settings.batch_tokens, 1)
        return Seconds(100 / order.steps_per_epoch, 0, 0)

    monkeypatch.setattr("study.trial.probe.probe", an_epoch_in_100_seconds)
    monkeypatch.setattr(estimate, "_STARTUP_SECONDS", 0)

    def epochs(*changes):
        plan = cli("plan", tiny("seeds: [1]"), "--json", *(f"--set={c}" for c in changes)).json
        return pytest.approx([plan["estimated_seconds"] / 100, plan["most_seconds"] / 100], abs=0.1)

    assert epochs("base.epochs=auto", "base.batch_tokens=100") == [10, 60]
    assert epochs("base.epochs=auto", "base.max_epochs=8") == [8, 8]
    assert epochs(RESUMABLE, "base.epochs=10") == [10, 10]
    train(8, RESUMABLE)
    assert epochs(RESUMABLE, "base.epochs=10") == [3.6, 3.6]
    assert epochs("base.epochs=10") == [10, 10]
