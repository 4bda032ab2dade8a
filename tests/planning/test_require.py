"""`require:` in the study file."""

import math

import pytest
from helpers import lengthened, markdown_report, one_line, queue_for, simulate, train_all

from study.analysis.loading import load_findings
from study.spec.requirements import timed_against
from study.spec.sizes import parameter_count
from study.store.store import Store

SEARCH = "design: search\nspace: {hidden_size: {low: 8, high: 400}}\nseeds: [1, 2]\n"


def wider_is_better_and_slower(task):
    size = task.settings.hidden_size
    return {"gain": 8 * math.log(size / 8), "latency_ms": size / 4}


def test_a_search_skips_configs_with_too_many_parameters(tiny, cli):
    path = tiny(f"{SEARCH}budget: {{configs: 6}}\nrequire: parameters<=90000")
    counts = [parameter_count(task.settings) for task in simulate(path)]
    assert len(set(counts)) == 6 and max(counts) <= 90_000
    reply = cli("plan", path, "--set", "require=parameters<=10", "--store", "new")
    assert reply.status == 2 and "few enough parameters" in reply.err


def test_a_search_spends_its_budget_near_a_limit_on_latency(tiny, tmp_path):
    path = tiny(f"{SEARCH}budget: {{configs: 13}}\nrequire: ['latency_ms<=25']")
    assert not queue_for(path).plan.spec.stops_early
    tasks = simulate(path, wider_is_better_and_slower)
    guided = [task.settings.hidden_size for task in tasks[5:13]]
    assert sum(size <= 110 for size in guided) >= 6, guided
    assert all(task.settings.hidden_size <= 100 for task in tasks if task.seed == 2)
    assert (
        80
        <= load_findings(Store(tmp_path / "runs"), "tiny").pick.config.values["hidden_size"]
        <= 100
    )


def test_the_pick_and_the_report_heed_it_and_a_pick_adds_to_it(tiny, cli):
    path = tiny("space: {hidden_size: [8, 96, 400]}\nrequire: ['latency_ms<=25']")
    simulate(path, wider_is_better_and_slower)

    def picked(*flags):
        return cli("pick", "tiny", "--json", *flags).json["settings"]["hidden_size"]

    assert [picked("--require", f"latency_ms<={limit}") for limit in (500, 15)] == [96, 8]
    assert (picked(), picked("--clear")) == (8, 96)
    summary = one_line(markdown_report(cli)).replace("\\", "").replace("&lt;", "<")
    assert "The study requires latency_ms<=25. The best config is hidden_size=96" in summary
    simulate(path, overrides=["require=latency_ms<=1"])
    assert "No config meets" in cli("export", "tiny", "out").err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("latency<=20", "Did you mean 'latency_ms'"),
        ("test_bleu>3", "valid_bleu"),
        ("fast", "Write it"),
    ],
)
def test_a_bad_requirement_is_refused_with_its_line(tiny, cli, text, message):
    reply = cli("plan", tiny(f"require: ['{text}']"))
    assert reply.status == 2 and message in reply.err and "tiny.yaml:4" in reply.err


@pytest.mark.parametrize(
    ("readings", "latency"), [([14.7, 13, 30, 13.5, 12], 13.5), ([18], 18), ([10], 10)]
)
def test_only_a_reading_near_a_limit_is_taken_again(readings, latency):
    left = iter(readings)
    assert timed_against(left.__next__, ["parameters<=10", "latency_ms<=14"]) == latency
    assert not [*left]


def test_a_trial_is_timed_against_the_studys_limit(tiny, monkeypatch):
    readings = iter([14.7, 13, 13, 13, 13])
    monkeypatch.setattr("study.trial.latency.latency_ms", lambda *_: next(readings))
    path = tiny("seeds: [1]\nrequire: latency_ms<=14")
    (record,) = train_all(path, ["base.epochs=0.1"]).finished
    assert record.metrics["latency_ms"] == 13


def test_a_search_keeps_its_best_config_after_a_near_miss(tiny, cli):
    def outcome(task):
        size = task.settings.hidden_size
        latency = {40: 14.7 if task.seed == 1 else 12, 48: 30}.get(size, 10)
        return {"gain": size / 2, "latency_ms": latency}

    space = "space: {hidden_size: [8, 16, 24, 32, 40, 48]}\nbudget: {configs: 6}"
    path = lengthened(tiny(f"design: search\n{space}\nrequire: latency_ms<=14"), 1000)
    tasks = simulate(path, outcome, sentences=1000)
    assert {40, 48} & {task.settings.hidden_size for task in tasks if task.seed > 1} == {40}
    assert cli("pick", "tiny", "--json").json["settings"]["hidden_size"] == 40
