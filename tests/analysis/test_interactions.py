"""Interactions in a grid, and a report that gives each fact once."""

import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from helpers import lengthened, markdown_report, one_line, results_of, simulate

import study

GRID = "space: {attention: [none, global, local_m], score: [dot, general], window: [1, 2]}"


def run(path, gain, sentences=1500, **more):
    def outcome(task):
        return {"gain": gain(task.values), "seed_deviation": 0.1, **more}

    simulate(lengthened(path, sentences), outcome, sentences=sentences)
    return path


def crossing(values):
    """`general` loses 3 in global attention, and gains 3 in local."""
    return {"global": -3, "local_m": 3}.get(values["attention"], 0) * (
        values.get("score") == "general"
    )


@pytest.mark.figures
def test_an_interaction_is_found_and_its_effects_are_given_by_level(cli, tiny):
    configs = results_of(run(tiny(GRID), crossing)).contenders
    rows = study.load_table("tiny", "interactions").to_pylist()
    names = ["axis_a", "value_a", "reference_a", "axis_b", "value_b", "pairs", "verdict"]
    assert [[row[name] for name in names] for row in rows] == [
        ["attention", "local_m", "global", "score", "general", 2, "better"],
        ["score", "general", "dot", "window", "2", 1, "inconclusive"],
    ]

    def mean(**values):
        own = [c.mean("test_bleu") for c in configs if values.items() <= c.values.items()]
        return sum(own) / len(own)

    local, whole = (
        mean(attention=kind, score="general") - mean(attention=kind, score="dot")
        for kind in ("local_m", "global")
    )
    assert rows[0]["difference"] == pytest.approx(local - whole)
    assert rows[0]["low"] < 6 < rows[0]["high"] and rows[0]["comparisons"] == 2
    summary = markdown_report(cli).partition("## Leaderboard")[0]
    assert "The effect of attention=local_m against global depends on score" in summary
    assert f"With attention=global, score=general is worse than score=dot: {whole:+.2f}" in summary
    assert (
        f"With attention=local_m, score=general is better than score=dot: {local:+.2f}" in summary
    )
    assert "\n- score=general" not in summary and "\n- window=2 against window=1" in summary
    assert re.findall(r"figures/(.*)\.svg", summary) == ["attention-by-score"]
    assert Path("reports/tiny/figures/score-by-window.svg").exists()
    assert not Path("reports/tiny/figures/attention-by-window.svg").exists()
    printed = cli("report", "tiny").out
    assert "score=general, with attention=global" in printed and "No interaction" not in printed
    assert re.findall(r"^(\S+)  +\S+  +[-+]", printed.partition("averaged")[2], re.M) == [
        "window=2"
    ]


def test_effects_that_add_up_have_no_interaction(cli, tiny):
    path = tiny("space: {layers: [1, 2, 3], cell: [lstm, gru], dropout: [0, 0.1]}")
    run(path, lambda values: 2 * values["layers"] - 3 * (values["cell"] == "gru"), sentences=600)
    rows = study.load_table("tiny", "interactions").to_pylist()
    assert [row["verdict"] for row in rows] == ["inconclusive"] * 5
    assert "No interaction between two axes is significant." in markdown_report(cli)
    printed = cli("report", "tiny").out
    (gru,) = (r for r in study.load_table("tiny", "effects").to_pylist() if r["axis"] == "cell")
    assert re.search(rf"^cell=gru +cell=lstm +{gru['difference']:.2f} .* worse", printed, re.M)
    assert "No interaction between two axes is significant." in printed


@pytest.mark.parametrize("design", ["grid", "ablation"])
def test_a_verdict_stands_once_in_the_report_and_in_each_file(cli, tiny, design):
    run(tiny(f"design: {design}\nspace: {{layers: [1, 2, 3]}}"), lambda v: 3 * v["layers"], 600)
    report = markdown_report(cli)
    page = Path("reports/tiny/report.html").read_text()
    rows = [
        r for name in ("comparisons", "effects") for r in study.load_table("tiny", name).to_pylist()
    ]
    assert len(rows) == (4 if design == "grid" else 2)
    for row in rows:
        ends = sorted(f"{abs(row[end]):.2f}" for end in ("low", "high"))
        either_way = rf"{ends[0]} to [-+]{ends[1]}|{ends[1]} to [-+]{ends[0]}"
        assert [len(re.findall(either_way, text)) for text in (report, page)] == [1, 1]
    assert report.startswith("# tiny\n\n## Summary\n\nThe best config is layers=3")
    assert "`" not in report and "attention-by-score" not in report
    assert len(Path("reports/tiny/tables/comparisons.csv").read_text().splitlines()) == 3
    assert "Test BLEU" in Path("reports/tiny/tables/secondary.tex").read_text()


def test_settle_is_not_advised_where_no_seeds_can_help(cli, tiny):
    simulate(
        tiny("space: {layers: [1, 2]}\nseeds: [1, 2, 3, 4, 5]"), lambda t: {"seed_deviation": 0}
    )
    (row,) = study.load_table("tiny", "comparisons").to_pylist()
    assert "on any number of seeds" in row["note"] and "settle" not in row["note"]
    assert "settle.margin" not in markdown_report(cli)
    assert "Add test sets" in markdown_report(cli)


def test_the_summary_says_which_significant_differences_are_small(cli, tiny):
    gains = {1: 0, 2: 5, 3: 15}
    path = tiny("design: ablation\nspace: {layers: [2, 3]}\nsettle: {margin: 10}")
    run(path, lambda values: gains[values["layers"]], 2000)
    report = markdown_report(cli)
    assert "layers=2 is better than base, by less than 10 BLEU: +" in report
    assert "layers=3 is better than base: +" in report


def test_two_models_that_fail_are_not_just_called_equivalent(cli, tiny):
    run(tiny("space: {layers: [1, 2]}\nsettle: {margin: 1}"), lambda values: -60, 600)
    verdict = study.compare("tiny", "layers=1", "layers=2")
    assert (verdict["verdict"], "Both sides fail" in verdict["note"]) == ("equivalent", True)
    assert re.search("is equivalent to .* Both sides fail", markdown_report(cli))
    assert "The chosen config fails" in one_line(cli("report", "tiny").out)


@pytest.mark.figures
def test_a_config_looks_the_same_in_every_figure_and_any_name_gives_valid_svg(cli, tiny):
    steps = 'steps: [{name: "bell\\a", layers: 2}, {name: three, layers: 3, attention: local_m}]'
    run(tiny(steps), lambda values: -3 * values["layers"], 100)
    cli("report", "tiny")
    colours = {}
    for path in Path("reports/tiny/figures").glob("*.svg"):
        legend = ElementTree.parse(path).find(".//*[@id='legend_1']")
        text = ElementTree.tostring(legend, "unicode")
        own = re.findall(r"<\w+:use [^>]*fill: (#\w+).*?>([^<>\n]+)</\w+:text>", text, re.S)
        colours[path.stem] = {name: c for c, name in own if name in ("base", "bell?", "three")}
    assert len({*colours["curves"].values()}) == 3
    assert colours["curves"] == colours["lengths"] == colours["costs"]
