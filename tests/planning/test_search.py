import gzip
import json
from collections import Counter

from helpers import finish, queue_for, results_of, simulate

from benchmarks.statistics import search as search_benchmark
from benchmarks.statistics import stopping
from benchmarks.statistics.simulation import World
from study.planning.halving import Halving
from study.store.records import Running

SMALL = """design: search
space: {attention: [none, global, local_m], window: [1, 2, 3], cell: [lstm, gru]}
"""
WIDE = """design: search
space:
  attention: [global, local_m]
  window: {low: 1, high: 9}
  dropout: {low: 0, high: 0.9}
"""


def test_it_uses_a_space_up_without_repeats_and_gives_seeds_to_contenders(tiny):
    path = tiny(SMALL)
    tasks = simulate(path, lambda task: {"gain": 4 * task.values.get("window", -1)}, sentences=3000)
    assert Counter(task.seed for task in tasks) == {1: 10, 2: 3, 3: 3}
    assert len({task.trial_id for task in tasks}) == 16
    contenders = results_of(path).contenders
    assert [config.values["window"] for config in contenders] == [3, 3, 2]
    assert {record.task.seed for config in contenders for record in config.trials} == {2, 3}
    assert simulate(path) == []


def test_it_homes_in_on_the_best(tiny):
    path = tiny(WIDE + "budget: {configs: 16}\nseeds: [1]")
    tasks = simulate(
        path, lambda task: {"gain": -40 * abs(task.values["dropout"] - 0.6)}, sentences=3000
    )
    assert sum(abs(task.values["dropout"] - 0.6) < 0.15 for task in tasks[-8:]) >= 6


def test_a_resumed_search_runs_what_was_in_flight_and_keeps_to_its_budget(tiny):
    path = tiny(WIDE + "budget: {configs: 7}\nseeds: [1]")
    simulate(path, most=5)
    killed = queue_for(path)
    in_flight = [killed.next_task(), killed.next_task()]
    assert killed.next_task() is None
    assert simulate(path) == in_flight
    assert len(simulate(path, overrides=["budget.configs=8"])) == 1


def test_it_starts_from_matching_results_in_the_store(tiny):
    simulate(
        tiny("space: {attention: [none, global, hard], cell: [lstm, gru]}\nseeds: [1]", "grid")
    )
    path = tiny(SMALL + "seeds: [1]\nbudget: {configs: 2}")
    assert [task.values["attention"] for task in simulate(path)] == ["local_m"] * 2
    assert len(results_of(path).records) == 6


def test_an_hours_budget_leaves_room_for_the_contenders(tiny):
    tasks = simulate(tiny(WIDE + "budget: {trial_hours: 1.25}"))  # each takes 0.1
    assert Counter(task.seed for task in tasks) == {1: 6, 2: 3, 3: 3}


def test_with_two_objectives_the_front_gets_the_seeds(tiny):
    def outcome(task):
        window = task.values.get("window", 0)
        is_dominated = task.values["cell"] == "gru" or task.values["attention"] == "global"
        return {
            "gain": 4 * window - 12 * is_dominated,
            "latency_ms": 1.0 + window + 9 * is_dominated,
        }

    path = tiny(SMALL + "objective: [valid_bleu, latency_ms]")
    simulate(path, outcome, sentences=3000)
    front = [(c.values["cell"], c.values.get("window")) for c in results_of(path).contenders]
    assert front == [("lstm", 3), ("lstm", 2), ("lstm", 1), ("lstm", None)]


def run_with_curves(path, most=None, gain=lambda task, number: -3.0 * number):
    """Each trial is worse than the last, so that all are stopped that can be."""
    queue = queue_for(path)

    def run(task):
        record, outputs = World(0, 2000).full_trial(
            task, gain(task, min(5, len(queue.plan.results)))
        )
        for n in range(1, 8):
            so_far = record.training.model_copy(update={"curve": record.training.curve[:n]})
            if not queue.on_progress(task, Running(share_done=n / 8), so_far):
                return None
        queue.store.trials.commit(record, outputs)
        return record

    finish(queue, run, most)
    return [record.status for record in results_of(path).records.values()]


def test_rungs_survive_a_resume_and_pruned_trials_are_never_ranked(tiny):
    path = tiny(SMALL + "budget: {configs: 4}")
    assert run_with_curves(path, most=2) == ["completed"] * 2
    assert run_with_curves(path) == ["completed"] * 2 + ["pruned"] * 2 + ["completed"] * 4
    results = results_of(path)
    pruned = [record for record in results.records.values() if record.status == "pruned"]
    assert [(record.metrics, len(record.training.curve)) for record in pruned] == [({}, 2)] * 2
    assert len(results.leaderboard) == 2
    grid = simulate(tiny(SMALL.replace("search", "grid") + "seeds: [1]", "grid"))
    assert {record.task.trial_id for record in pruned} < {task.trial_id for task in grid}


def test_ablations_are_never_pruned(tiny):
    assert set(run_with_curves(tiny("design: ablation\nspace: {layers: [2, 3, 4, 5]}"))) == {
        "completed"
    }


def test_a_slow_starter_is_not_stopped_for_trailing_other_kinds(tiny):
    text = "design: search\nspace: {attention: [global, local_m], layers: [1, 2]}\nseeds: [1]"
    run_with_curves(tiny(text))
    path = tiny(text.replace("local_m]", "local_m, local_p]"))
    assert run_with_curves(path)[2:] == ["pruned", "pruned", "completed", "completed"]


def test_nothing_is_stopped_within_the_grace_period_or_between_rungs():
    halving = Halving()
    for trial in range(9):
        halving.note(trial, [5] * 8)
    assert [halving.should_stop("weak", [1] * n) for n in range(1, 6)] == [
        False,
        True,
        False,
        True,
        False,
    ]


def test_the_benchmark_picks_distinct_rows_of_any_table(tmp_path):
    rows = [(a, b) for a in range(8) for b in (1, 10, 100, 1000) if a != b]
    (tmp_path / "t.hyps").write_text("".join(f"{a}\t{b}\t7\n" for a, b in rows))
    (tmp_path / "t.evals").write_text("".join(f"{a - abs(b - 100) / 900}\t0\n" for a, b in rows))
    axes, points, bleu = search_benchmark.read_table(tmp_path / "t")
    chosen = search_benchmark.ours(axes, points, bleu.__getitem__, 12, seed=0)
    assert len(set(chosen)) == 12
    assert rows.index((7, 100)) in chosen


def test_stopping_on_the_recorded_curves(real_data):
    with gzip.open(real_data / "nmthpo/curves.jsonl.gz") as lines:
        rows = [*map(json.loads, lines)]
    found = [
        stopping.measure([row["perplexity"] for row in rows if row["corpus"] == corpus], 100, 4)
        for corpus in ("sw-en", "ja-en", "zh-en")
    ]
    assert sum(kept for kept, _ in found) / 3 >= 0.9
    assert sum(share for _, share in found) / 3 <= 1 / 3


def test_a_search_goes_on_after_its_space_is_edited(tiny):
    text = WIDE.replace("{low: 1, high: 9}", "[2, 5]") + "budget: {configs: 8}\nseeds: [1]"
    simulate(tiny(text), lambda task: {"gain": -20 * ("window" in task.values)})
    again = simulate(tiny(text.replace("[2, 5]", "[20, 30]").replace("configs: 8", "configs: 10")))
    assert again
    assert {task.values.get("window") for task in again} <= {None, 20, 30}


def test_borrowed_results_cost_no_hours(tiny):
    simulate(tiny("space: {attention: [global, local_m], window: [1, 2, 3]}\nseeds: [1]", "grid"))
    assert len(simulate(tiny(SMALL + "seeds: [1]\nbudget: {trial_hours: 0.25}"))) == 2


def test_a_requirement_brings_up_configs_that_were_no_contenders(cli, tiny):
    def outcome(task):
        return {"gain": 3 * task.values["layers"], "latency_ms": 10.0 * task.values["layers"]}

    space = "space: {layers: [1, 2, 3, 4, 5, 6, 7, 8]}\nobjective: [valid_bleu, latency_ms]"
    simulate(path := tiny(f"design: search\n{space}"), outcome, sentences=4000)
    assert [config.values["layers"] for config in results_of(path).contenders] == [8, 7, 5, 4, 2, 1]
    shown = " ".join(cli("pick", "tiny", "--require", "latency_ms<=60").out.split())
    assert "which --confirm can test: layers=6." in shown


def test_its_first_configs_cover_every_attention_type(tiny):
    space = "space: {attention: [none, global, local_m, local_p], window: {low: 1, high: 50}}"
    tasks = simulate(tiny(f"design: search\n{space}\nbudget: {{configs: 4}}\nseeds: [1]"))
    assert len({task.values["attention"] for task in tasks}) == 4
