"""Every face of a study gives the same answer, and leaves out no finding."""

from pathlib import Path

import pytest
from helpers import markdown_report, one_line, results_of, simulate, train_all

import study


def by_layers(task):
    return {"gain": 12 * task.values["layers"] - 24, "latency_ms": 10.0 * task.values["layers"]}


def label_of(config_id):
    return results_of(Path("tiny.yaml").absolute()).labels[config_id]


def check_all_faces_name(cli, label):
    (picked,) = [row for row in study.load_table("tiny", "configs").to_pylist() if row["picked"]]
    assert picked["label"] == label
    assert f"The best config is {label} " in Path("reports/tiny/report.md").read_text()
    assert f"The best config is {label} " in one_line(cli("report", "tiny").out)
    assert label_of(cli("status", "tiny", "--json").json["best"]) == label


def test_a_requirement_reaches_every_face(cli, tiny):
    simulate(tiny("space: {layers: [1, 2, 3]}"), by_layers)
    simulate(tiny(name="other"))
    cli("report", "tiny")
    check_all_faces_name(cli, "layers=3")
    shown = one_line(cli("pick", "tiny", "--require", "latency_ms<=20").out)
    check_all_faces_name(cli, "layers=2")
    assert "better on validation: layers=3 (latency_ms is 30.0, not <= 20)" in shown
    assert "Significantly better on validation than layers=1." in shown
    cli("report", "tiny", "other")
    assert "| tiny | layers=2 |" in Path("reports/tiny+other/report.md").read_text()


def test_a_diverged_seed_excludes_a_config_from_every_face(cli, tiny):
    def outcome(task):
        return None if (task.values["layers"], task.seed) == (3, 1) else by_layers(task)

    simulate(tiny("space: {layers: [1, 2, 3]}"), outcome)
    text = markdown_report(cli)
    check_all_faces_name(cli, "layers=2")
    assert "better on validation: layers=3 (a seed diverged)" in text
    assert "every other" not in text


def test_export_follows_the_last_pick_and_refuses_after_an_unmet_one(cli, tiny, tmp_path):
    train_all(tiny("space: {layers: [1, 2]}\nseeds: [1]"), ["base.epochs=0.2"])
    smallest = min(study.load_table("tiny")["parameters"].to_pylist())
    picked = cli("pick", "tiny", "--require", f"parameters<={smallest}", "--json").json
    assert cli("export", "tiny", "small", "--json").json["trial_id"] == picked["trial_id"]
    assert cli("pick", "tiny", "--require", "parameters<=1").status == 1
    assert cli("pick", "tiny", "--require", "no such limit").status == 2
    refused = cli("export", "tiny", "none")
    assert (refused.status, "No config meets" in refused.err) == (1, True)
    assert not (tmp_path / "none").exists()
    assert "There is no answer. No config meets" in markdown_report(cli)
    assert cli("status", "tiny", "--json").json["best"] is None
    forced = cli("export", "tiny", "forced", "--config", "layers=2")
    assert (forced.status, "misses the requirements" in forced.err) == (0, True)
    assert cli("pick", "tiny", "--clear").status == cli("export", "tiny", "any").status == 0


def with_aer(task):
    return {} if task.values["attention"] == "none" else {"aer": 0.2 + task.seed / 100}


@pytest.mark.parametrize("order", ["[none, global]", "[global, none]"])
def test_a_missing_objective_never_wins_the_tuning(tiny, order):
    simulate(path := tiny(f"objective: aer\ntune: {{attention: {order}}}"), with_aer)
    (best,) = results_of(path).contenders
    assert (best.values["attention"], best.role) == ("global", "verdict")


def test_an_arm_without_the_objective_is_tuned_on_bleu_and_keeps_its_verdict(cli, tiny):
    text = "design: ablation\nobjective: aer\nspace: {attention: none}\ntune: {layers: [1, 3]}"
    simulate(tiny(text), lambda task: by_layers(task) | with_aer(task))
    (row,) = study.load_table("tiny", "comparisons").to_pylist()
    assert (row["label_a"], row["low"] < row["high"]) == ("attention=none (layers=3)", True)
    assert "Not ranked, since aer does not apply: attention=none" in markdown_report(cli)


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("design: ablation\nspace: {layers: [2, 3]}", "layers=3"),
        ("space: {layers: [1, 2, 3]}", "layers=3"),
        ("steps: [{name: two, layers: 2}, {name: three, layers: 3}]", "three"),
        ("design: ablation\nspace: {layers: [2, 3]}\ntune: {cell: [lstm, gru]}", "layers=3"),
    ],
)
@pytest.mark.figures
def test_an_arm_that_always_diverged_is_a_finding(cli, tiny, text, label):
    simulate(tiny(text), lambda task: None if task.values["layers"] == 3 else {})
    report = markdown_report(cli)
    assert f"Every seed diverged for {label}" in report.split("## Leaderboard")[0]
    assert f"Every seed diverged for {label}" in cli("report", "tiny").out
    assert "| diverged | Every seed of" in report
    other, row = study.load_table("tiny", "comparisons").to_pylist()
    assert (row["label_a"].startswith(label), row["difference"]) == (True, None)
    assert other["comparisons"] == 1
    compared = cli("compare", "tiny", row["config_a"], row["config_b"], "--json").json
    assert compared.items() <= row.items()


def test_a_base_that_always_diverged_is_named_in_every_verdict(cli, tiny):
    path = tiny("design: ablation\nspace: {layers: [2, 3]}")
    simulate(path, lambda task: None if task.values["layers"] == 1 else {})
    assert markdown_report(cli).count("Every seed of base diverged") == 2


def test_a_step_back_to_an_earlier_config_keeps_its_own_name(cli, tiny):
    steps = "{name: deep, layers: 3}, {name: back, layers: 1}, {name: gated, cell: gru}"
    simulate(tiny(f"steps: [{steps}]"), by_layers)
    rows = study.load_table("tiny", "comparisons").to_pylist()
    pairs = [(row["label_a"], row["label_b"]) for row in rows]
    assert pairs == [("deep", "base"), ("back", "deep"), ("gated", "back")]
    assert "back is worse than deep: -" in markdown_report(cli)
    assert cli("compare", "tiny", "back", "deep", "--json").json.items() <= rows[1].items()


def test_a_selection_seed_is_marked_on_the_front_and_displaces_no_mean(cli, tiny):
    def outcome(task):
        layers, is_gru = task.values["layers"], task.values["cell"] == "gru"
        luck = 40 if task.seed == 1 else 0
        return {"gain": 20 * layers - 12 * is_gru - 45 + luck, "latency_ms": 10.0 * layers - is_gru}

    text = "space: {layers: [1, 2]}\ntune: {cell: [lstm, gru]}\nobjective: [valid_bleu, latency_ms]"
    simulate(tiny(text), outcome)
    report = markdown_report(cli)
    front = report.split("## The Pareto front")[1].split("##")[0]
    marked = {line.split()[1]: "Biased upward" in line for line in front.splitlines()[4:] if line}
    assert marked == {
        "layers=2,cell=lstm": False,
        "layers=1,cell=lstm": False,
        "layers=2,cell=gru": True,
        "layers=1,cell=gru": True,
    }
    assert "latency and size. Hollow: one seed, biased upward" in report
