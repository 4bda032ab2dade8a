"""`settle`, on simulated trials that go through the real planner and store."""

import logging
from collections import Counter

import pyarrow.parquet as pq
import pytest
from helpers import (
    inputs_of,
    lengthened,
    markdown_report,
    one_line,
    queue_for,
    results_of,
    simulate,
)

from study.analysis.comparing.comparisons import Comparisons
from study.analysis.comparing.settling import looks

ABLATION = "design: ablation\nspace: {layers: [2, 3, 4]}\nsettle: {margin: 1.5, max_seeds: 12}\n"
GAINS = {1: 0, 2: -9, 3: 0, 4: 1.5}


def planted(task):
    return {"gain": GAINS[task.values["layers"]], "seed_deviation": 0.4}


def run(path, outcome=planted, sentences=2000, **options):
    return simulate(lengthened(path, sentences), outcome, sentences=sentences, **options)


def verdicts_of(path):
    return {each.a.label: result for each, result in Comparisons(results_of(path)).planned.items()}


@pytest.mark.parametrize(
    ("text", "counts"),
    [
        ("settle: {margin: 1}", [3, 5, 8, 12]),
        ("settle: {margin: 1, max_seeds: 20}\nseeds: [7]", [2, 4, 6, 9, 14, 20]),
        ("settle: {margin: 1, max_seeds: 3}", [3]),
        ("seeds: [1, 2]", [2]),
    ],
)
def test_the_looks(tiny, text, counts):
    schedule = looks(inputs_of(tiny(text)).file.spec)
    assert [len(set(seeds)) for seeds in schedule] == counts


def test_only_open_comparisons_get_seeds_until_all_are_settled(cli, tiny):
    tasks = run(path := tiny(ABLATION))
    verdicts, seeds = verdicts_of(path), Counter(task.values["layers"] for task in tasks)
    assert {label: result.verdict for label, result in verdicts.items()} == {
        "layers=2": "worse",
        "layers=3": "equivalent",
        "layers=4": "better",
    }
    assert [seeds[n] for n in (2, 3, 4)] == [result.seeds for result in verdicts.values()]
    assert (seeds[2], seeds[1]) == (3, max(seeds[3], seeds[4]))
    assert seeds[1] > 3
    assert run(path) == []
    assert cli("status", "tiny", "--json").json["waiting"] == 0
    assert "equivalent" in cli("report", "tiny").out
    rows = pq.read_table("reports/tiny/comparisons.parquet").to_pylist()
    assert {(row["comparisons"], row["sets"]) for row in rows} == {(3 * 4, "test")}
    for row in rows:
        assert cli("compare", "tiny", row["label_a"], "base", "--json").json.items() <= row.items()
        opposite = cli("compare", "tiny", "base", row["label_a"], "--json").json
        assert (opposite["low"], opposite["seeds"]) == (-row["high"], row["seeds"])


def test_a_run_that_is_stopped_again_and_again_ends_the_same(tiny, tmp_path):
    whole = run(path := tiny(ABLATION))
    expected = verdicts_of(path)
    (tmp_path / "runs").rename(tmp_path / "first")
    in_parts = []
    while tasks := run(path, most=5):
        in_parts += tasks
    assert (in_parts, verdicts_of(path)) == (whole, expected)


def test_seeds_that_the_store_already_has_change_no_verdict(tiny, tmp_path):
    run(path := tiny(ABLATION))
    expected = verdicts_of(path)
    run(tiny(ABLATION.partition("settle")[0] + f"seeds: {[*range(1, 13)]}", "other"))
    assert (run(path), verdicts_of(path)) == ([], expected)


def test_an_unfinished_look_is_reported_as_open(cli, tiny):
    run(path := tiny(ABLATION), most=13)
    assert "Still open" in verdicts_of(path)["layers=3"].note
    assert cli("status", "tiny", "--json").json["waiting"] > 0
    assert "The study is unfinished" in markdown_report(cli)


def test_the_budget_stops_it(tiny):
    path = tiny(ABLATION + "budget: {trial_hours: 1.35}")  # a simulated trial takes 0.1 hours
    assert len(run(path)) == 14
    assert "Still open" in verdicts_of(path)["layers=3"].note


def test_it_ends_at_max_seeds(tiny):
    path = tiny("space: {layers: [1, 3]}\nsettle: {margin: 1, max_seeds: 5}")
    assert len(run(path, lambda task: {"seed_deviation": 3})) == 10
    (result,) = verdicts_of(path).values()
    assert (result.verdict, "ended at max_seeds" in result.note) == ("inconclusive", True)


def test_a_test_set_too_small_for_the_margin_gets_no_more_seeds(cli, tiny, caplog):
    path = tiny("design: ablation\nspace: {layers: [3]}\nsettle: {margin: 0.05}")
    with caplog.at_level(logging.WARNING):
        assert len(run(path, sentences=100)) == 6
    needed = verdicts_of(path)["layers=3"].sentences_needed
    assert needed > 10_000
    assert f"About {needed:,} sentences are needed" in caplog.text
    assert "The test set is too small for the margin" in markdown_report(cli)


def test_the_plan_gives_the_least_and_the_most(cli, tiny):
    plan = cli("plan", path := tiny(ABLATION), "--json").json
    assert (plan["least_trials"], plan["most_trials"]) == (12, 48)
    assert plan["most_seconds"] > plan["estimated_seconds"]
    run(path)
    plan = cli("plan", path, "--json").json
    assert (plan["least_trials"], plan["most_trials"], plan["most_seconds"]) == (0, 0, 0)


@pytest.mark.parametrize(
    "text",
    [
        "design: ablation\nspace: {layers: [3, 4]}\ntune: {dropout: [0.1, 0.2]}",
        "steps: [{name: a, layers: 3}, {name: b, layers: 4}, {name: c, dropout: 0.2}]",
        "space: {layers: [1, 4], cell: [lstm, gru]}",
        "design: search\nspace: {layers: [1, 2, 3, 4]}\nbudget: {configs: 4}",
    ],
    ids=["tune", "ladder", "grid", "search"],
)
def test_each_design_is_settled(cli, tiny, text):
    path = tiny(f"{text}\nsettle: {{margin: 2, max_seeds: 18}}")
    queue = queue_for(path)
    planned = len(queue.plan.tasks) + queue.plan.study.trials_to_come
    most = planned + queue.planner.most_trials_to_settle()
    assert planned < len(run(path)) <= most
    comparisons = Comparisons(results_of(path))
    results = (comparisons.planned | comparisons.effects).values()
    assert len(comparisons.effects) == (2 if "cell" in text else 0)
    assert results
    assert "inconclusive" not in {result.verdict for result in results}
    if "tune" in text or "search" in text:
        seeds = {r.task.seed for each in comparisons.planned for r in each.a.trials + each.b.trials}
        assert 1 not in seeds


def test_an_arm_that_always_diverges_gets_no_more_seeds(tiny):
    tasks = run(tiny(ABLATION), lambda task: None if task.values["layers"] == 3 else planted(task))
    assert sum(task.values["layers"] == 3 for task in tasks) == 3


def test_without_settle_nothing_is_equivalent_and_the_note_points_to_it(tiny):
    run(path := tiny(ABLATION.partition("settle")[0]))
    result = verdicts_of(path)["layers=3"]
    assert (result.verdict, "settle" in result.note) == ("inconclusive", True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("settle: {max_seeds: 5}", "'margin' is missing"),
        ("settle: {margin: 0}", "margin"),
        ("settle: {margin: 1, max_seed: 5}", "Did you mean 'max_seeds'"),
        ("settle: {margin: 1, max_seeds: 2}", "starts with 3 seeds"),
        ("settle: true", "settle"),
    ],
)
def test_a_bad_rule_is_refused_with_its_line(cli, tiny, text, message):
    reply = cli("plan", tiny(text))
    assert (reply.status, "tiny.yaml:4" in reply.err) == (2, True)
    assert message in one_line(reply.err)
