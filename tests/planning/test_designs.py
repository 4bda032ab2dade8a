from collections import Counter

import pytest
from helpers import finish, queue_for, results_of, simulate

from study.analysis.comparing.comparisons import Comparisons
from study.spec.settings import SCORES
from study.store.records import TrialRecord

GRID = "space: {attention: [none, local_m], window: [1, 2]}\n"


def ids(tasks):
    return {task.trial_id for task in tasks}


def test_more_seeds_and_values_add_only_what_is_missing(tiny):
    first = simulate(tiny(GRID + "seeds: [1, 2]"))
    assert [task.seed for task in first] == [1, 1, 1, 2, 2, 2]
    assert simulate(tiny(GRID + "seeds: [1, 2]")) == []
    more = simulate(tiny(GRID.replace("[1, 2]", "[1, 2, 3]") + "seeds: [1, 2, 3]"))
    assert len(more) == 12 - 6
    assert simulate(tiny(GRID, name="another")) == []


def test_changed_data_is_never_mixed_in(tiny, tmp_path, caplog):
    path = tiny(GRID)
    before = simulate(path)
    (tmp_path / "test.yy").write_text((tmp_path / "test.yy").read_text().replace("a", "e"))
    after = simulate(path, most=2)
    assert "has changed" in caplog.text
    assert set(results_of(path).records) == ids(after)
    assert not ids(after) & ids(before)
    assert after[0].weights_id == before[0].weights_id


@pytest.mark.parametrize(
    "axis", ["layers: [1, 2, 3, 4, 5, 6, 7, 8, 9]", "dropout: {low: 0, high: 0.5}"]
)
def test_a_random_design_keeps_its_draws_when_it_grows(tiny, axis):
    text = f"design: random\nseeds: [1]\nspace:\n  {axis}\nbudget: {{configs: 4}}"
    first = simulate(tiny(text))
    wider = tiny(
        text.replace("9]", "9, 10, 11]").replace("0.5", "0.6").replace("configs: 4", "configs: 6")
    )
    assert (len(first), len(simulate(wider))) == (4, 2)
    assert ids(first) < set(results_of(wider).records)


def compared(path):
    return [(found.a.label, found.b.label) for found in Comparisons(results_of(path)).planned]


def test_an_ablation_changes_one_thing_at_a_time(tiny):
    path = tiny("design: ablation\nspace: {cell: [lstm, gru], layers: [2]}\nseeds: [1]")
    found = [(task.values["cell"], task.values["layers"]) for task in simulate(path)]
    assert found == [("lstm", 1), ("gru", 1), ("lstm", 2)]
    assert compared(path) == [("cell=gru", "base"), ("layers=2", "base")]


def test_a_ladder_adds_each_step_to_the_last(tiny):
    path = tiny("steps:\n- {name: gated, cell: gru}\n- {name: deep, layers: 2}\nseeds: [1]")
    found = [(task.values["cell"], task.values["layers"]) for task in simulate(path)]
    assert found == [("lstm", 1), ("gru", 1), ("gru", 2)]
    assert compared(path) == [("gated", "base"), ("deep", "gated")]


@pytest.mark.parametrize("axis", ["[0.001, 0.01, 0.1]", "{low: 0.001, high: 0.1, log: true}"])
def test_every_arm_is_tuned_alike_and_judged_on_other_seeds(tiny, axis):
    path = tiny(f"space: {{cell: [lstm, gru]}}\ntune: {{learning_rate: {axis}}}")

    def outcome(task):
        rate = task.values["learning_rate"] ** 0.1
        return {"gain": 100 * (rate - 0.7 if task.values["cell"] == "gru" else 0.7 - rate)}

    simulate(path, outcome, most=2, sentences=3000)
    simulate(path, outcome, sentences=3000)
    results = results_of(path)
    tried = {
        cell: sorted(
            r.task.values["learning_rate"]
            for r in results.records.values()
            if (r.task.seed, r.task.values["cell"]) == (1, cell)
        )
        for cell in ("lstm", "gru")
    }
    assert tried["lstm"] == tried["gru"]
    chosen = {c.values["cell"]: c.values["learning_rate"] for c in results.contenders}
    assert chosen == {"lstm": tried["lstm"][0], "gru": tried["gru"][-1]}
    assert [[r.task.seed for r in c.trials] for c in results.contenders] == [[2, 3, 4]] * 2


def test_hours_are_a_total_over_all_runs(tiny):
    assert len(simulate(tiny(GRID + "budget: {trial_hours: 0.35}"))) == 4  # each takes 0.1
    assert simulate(tiny(GRID + "budget: {trial_hours: 0.35}")) == []
    assert len(simulate(tiny(GRID + "budget: {trial_hours: 0.55}"))) == 2


def failing(queue, error):
    def fail(task):
        record = TrialRecord(task=task, status="failed", error=error(task))
        queue.store.trials.commit(record)
        return record

    return finish(queue, fail)


def test_a_study_stops_when_its_first_trials_fail_alike_and_tries_them_again(tiny):
    queue = queue_for(tiny(GRID))
    failed = failing(queue, lambda task: f"no room for {task.seed} MB")
    assert len(failed) == 5
    assert "failed alike" in queue.stop_reason
    again = simulate(tiny(GRID))
    assert (len(again), ids(again[-5:])) == (9, ids(failed))
    assert Counter(r.status for r in results_of(tiny(GRID)).records.values()) == {"completed": 9}


def test_different_failures_do_not_stop_it(tiny):
    assert len(failing(queue_for(tiny(GRID)), lambda task: task.values["attention"])) == 9


def test_divergence_is_a_final_result_and_never_stops_a_study(tiny):
    path = tiny(f"space: {{learning_rate: [9, 0.01], score: [{', '.join(SCORES)}]}}\nseeds: [1]")
    tasks = simulate(path, lambda task: None if task.values["learning_rate"] == 9 else {})
    assert [task.values["learning_rate"] for task in tasks] == [9] * 6 + [0.01] * 6
    assert simulate(path) == []


def test_trials_that_share_weights_do_not_train_side_by_side(tiny):
    queue = queue_for(tiny("space: {beam_size: [1, 3]}\nseeds: [1]"))
    assert queue.next_task()
    assert queue.next_task() is None
    assert queue.trials_left == 2


def test_with_one_seed_tuned_and_untuned_arms_are_ranked_together(tiny):
    path = tiny("space: {attention: [global, local_p]}\ntune: {window: [2, 5]}\nseeds: [1]")
    simulate(path, lambda task: {"gain": 5 * task.values.get("window", 0)}, sentences=2000)
    assert [config.values.get("window") for config in results_of(path).contenders] == [5, None]


def test_an_arm_that_a_lowered_vocabulary_makes_the_base_is_refused(cli, tiny):
    reply = cli("plan", tiny("design: ablation\nspace: {vocab_size: 8000}"))
    assert (reply.status, "would change nothing" in reply.err) == (2, True)


def test_a_lost_worker_is_retried_five_times_and_then_recorded(tiny):
    queue = queue_for(tiny("seeds: [1]"))
    assert len(finish(queue, queue.on_lost)) == 6
    assert [record.status for record in results_of(tiny()).records.values()] == ["failed"]
