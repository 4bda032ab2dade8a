"""Where references are too short for BLEU, chrF picks the config and gives the verdicts."""

from pathlib import Path

import pytest
from helpers import markdown_report, queue_for, simulate, train_all, write_lines


def shorten_references(path):
    for name in ("train", "valid", "test"):
        lines = (file := path.with_name(f"{name}.yy")).read_text().splitlines()
        write_lines(file, (" ".join(line.split()[:2]) for line in lines))
    return path


def metrics(path, *overrides):
    spec = queue_for(path, overrides).plan.spec
    return spec.verdict_metric, *spec.objective


def test_a_model_that_learns_beats_one_that_does_not_though_both_have_no_bleu(cli, tiny):
    text = "design: ablation\nspace: {learning_rate: 1e-9}\nsettle: {margin: 1, max_seeds: 3}"
    train_all(shorten_references(tiny(text)), ["base.epochs=8"])
    sides = "tiny", "learning_rate=1e-09", "base"
    assert cli("compare", *sides, "--metric=test_bleu", "--json").json["difference"] < 0.5
    verdict = cli("compare", *sides, "--json").json
    assert (verdict["metric"], verdict["verdict"]) == ("test_chrf", "worse")
    report = markdown_report(cli)
    assert "The best config is base" in report
    assert "Differences in test chrF:" in report
    assert "a margin of 1 chrF" in report


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ([], ("test_chrf", "valid_chrf")),
        (["verdict_metric=test_bleu"], ("test_bleu", "valid_bleu")),
        (["objective=latency_ms"], ("test_chrf", "latency_ms")),
    ],
)
def test_the_file_overrides_the_default(tiny, overrides, expected):
    assert metrics(shorten_references(tiny()), *overrides) == expected


def test_ordinary_references_keep_bleu(tiny):
    assert metrics(tiny()) == ("test_bleu", "valid_bleu")
    assert metrics(tiny(), "objective=valid_chrf") == ("test_bleu", "valid_chrf")


def test_a_search_on_chrf_stops_no_trial_by_its_bleu(tiny):
    path = tiny("design: search\nspace: {dropout: {low: 0, high: 0.5}}\nbudget: {configs: 4}")
    assert queue_for(path).plan.spec.stops_early
    assert not queue_for(shorten_references(path)).plan.spec.stops_early


def test_a_joint_report_never_sets_chrf_beside_bleu(cli, tiny):
    text = "design: ablation\nspace: {cell: gru}\n"
    for name, metric in (("a", "bleu"), ("b", "chrf"), ("c", "chrf")):
        simulate(tiny(f"{text}verdict_metric: test_{metric}", name=name))
    page = Path(cli("report", "a", "b", "c", "--json").json["report"]).with_suffix(".md")
    (row,) = (line for line in page.read_text().splitlines() if ", in chrF |" in line)
    assert [cell.strip() == "–" for cell in row.split("|")[2:5]] == [True, False, False]
