"""Running a study otherwise, and then as before, loses nothing and hides nothing."""

import re
import shlex

import pytest
from helpers import (
    markdown_report,
    one_line,
    queue_for,
    results_of,
    simulate,
    train_all,
    write_lines,
)

import study
from study.store.store import Store

GRID = "space: {layers: [1, 2, 3]}\n"
SEARCH = "design: search\nspace: {dropout: {low: 0, high: 0.9}}\nseeds: [1, 2]\n"
DETOURS = [
    ["base.epochs=0.1"],
    ["data.limit=100"],
    ["data.test=valid"],
    ["seeds=[7, 8]"],
    ["design=grid", "space={cell: gru}"],
]


@pytest.mark.parametrize("detour", DETOURS, ids=str)
def test_a_confirmation_survives(cli, tiny, simulated_confirmation, detour):
    simulate(path := tiny(GRID))
    confirmed = cli("pick", "tiny", "--confirm", "2", "--json").json
    simulate(path, overrides=detour)
    simulate(path, overrides=["base.epochs=0.2"])
    assert simulate(path) == []
    assert cli("pick", "tiny", "--json").json == confirmed
    assert confirmed["seeds"] == [1001, 1002]


@pytest.mark.parametrize("detour", DETOURS, ids=str)
@pytest.mark.parametrize("budget", ["{configs: 4}", "{trial_hours: 0.75}"])
def test_a_search_remembers_its_spent_budget(tiny, budget, detour):
    path = tiny(f"{SEARCH}budget: {budget}")
    assert len(simulate(path)) == 4 + 3
    before = set(results_of(path).records)
    simulate(path, overrides=detour)
    assert simulate(path) == []
    assert set(results_of(path).records) == before


def test_an_unfinished_search_goes_on_where_it_was(tiny):
    path = tiny(SEARCH + "budget: {configs: 4}")
    simulate(path, most=3)
    simulate(path, overrides=["base.epochs=0.1"])
    assert [task.seed for task in simulate(path)] == [1, 2, 2, 2]


def test_a_larger_search_on_another_seed_does_not_raise_the_budget(tiny):
    path = tiny(SEARCH + "budget: {configs: 3}")
    simulate(path)
    simulate(path, overrides=["seeds=[7]", "budget.configs=5"])
    assert simulate(path) == []


def test_a_random_design_keeps_its_draws(tiny):
    text = "design: random\nspace: {dropout: {low: 0, high: 0.5}}\nseeds: [1]\nbudget: {configs: 4}"
    simulate(tiny(text))
    path = tiny(text.replace("0.5", "0.9"))
    assert simulate(path) == []
    simulate(path, overrides=["space.dropout={low: 0.7, high: 0.9}"])
    assert simulate(path) == []


@pytest.mark.parametrize(
    ("first", "then", "message"),
    [
        (GRID, "space: {layers: [1]}", "2 finished configs (layers=2; layers=3)"),
        (GRID, GRID + "seeds: [1, 2]", "3 finished trials on other seeds"),
        ("steps: [{name: a, layers: 2}, {name: b, cell: gru}]", "", "2 finished configs (a; b)"),
        ("tune: {dropout: {low: 0.2, high: 0.5}}\nbudget: {tuning: 2}", "", "2 finished configs"),
    ],
)
def test_what_is_left_out_is_counted_and_can_be_got_back(cli, tiny, first, then, message):
    simulate(tiny(first))
    assert "Left out" not in markdown_report(cli)
    before = set(results_of(tiny(first)).records)
    simulate(path := tiny(then))
    warning = cli("report", "tiny").err
    assert message in warning
    assert message in markdown_report(cli)
    assert message in one_line(cli("pick", "tiny").out)
    assert simulate(path, overrides=shlex.split(re.search("--set.*", warning)[0])[1::2]) == []
    assert set(results_of(path).records) == before


QUICK = ["base.epochs=1", "data.limit=100"]
PRUNING = """design: search
space: {learning_rate: [1e37, 1e-6, 1e-5, 1e-4, 0.01, 0.02, 0.03, 0.04, 0.05]}
budget: {configs: 7}
seeds: [1, 2]
"""


def outcomes(path):
    return {r.task.weights_id: r.status for r in results_of(path).records.values()}


def test_a_search_with_another_evaluation_trains_nothing(tiny, monkeypatch):
    path = tiny(PRUNING)
    train_all(path, ["base.epochs=4"])
    before = outcomes(path)
    assert {"pruned", "diverged"} <= set(before.values())
    monkeypatch.delattr("study.trial.attempt.TrainingLoop")
    counts = train_all(path, ["base.epochs=4", "data.test=valid"]).counts()
    assert (counts["trained"], counts["failed"], outcomes(path)) == (0, 0, before)
    queue = queue_for(path, ["base.epochs=4", "base.beam_size=1"])
    assert {task.weights_id for task in queue.plan.tasks.values()} == set(before)


def test_new_latencies_choose_no_new_contenders(tiny):
    path = tiny(SEARCH + "objective: [valid_bleu, latency_ms]\nbudget: {configs: 5}")
    first = simulate(path, lambda task: {"latency_ms": task.values["dropout"]})
    again = simulate(path, lambda t: {"latency_ms": 1 - t.values["dropout"]}, ["data.test=valid"])
    assert {task.weights_id for task in again} == {task.weights_id for task in first}


def greedy_bleu():
    return study.load_table("tiny", "curves")["valid_greedy_bleu"].to_pylist()


def test_a_curve_keeps_no_bleu_of_another_tokenizer(cli, tiny):
    train_all(path := tiny("seeds: [1]"))
    before = greedy_bleu()
    train_all(path, ["data.bleu_tokenizer=char"])
    assert greedy_bleu() == [None] * 8
    assert cli("report", "tiny").status == 0
    train_all(path, ["data.test=valid"])
    assert greedy_bleu() == before
    assert None not in before


def test_early_stopping_compares_no_two_tokenizers(tiny, tmp_path):
    for split in ("valid", "gold"):  # so that BLEU is far higher on characters than on words
        lines = (tmp_path / f"{split}.yy").read_text().splitlines()
        write_lines(tmp_path / f"{split}.yy", [line.replace(" ", "x ") for line in lines])
    path = tiny("design: search\nspace: {dropout: [0, 0.1, 0.2]}\nseeds: [1]")
    train_all(path, [*QUICK, "data.bleu_tokenizer=char", "early_stopping=false"])
    queue = train_all(path, [*QUICK, "space.dropout=[0, 0.1, 0.2, 0.3]"])
    assert (queue.counts()["trained"], queue.counts()["pruned"]) == (1, 0)


def test_a_damaged_earlier_plan_is_named_and_passed_over(tiny, tmp_path, caplog):
    simulate(path := tiny(GRID))
    simulate(path, overrides=["seeds=[1]"])
    (entry,) = Store(tmp_path / "runs").files.entries("history/tiny")
    (tmp_path / "runs" / entry.path).write_text("cut")
    assert simulate(path) == []
    assert entry.path in caplog.text
