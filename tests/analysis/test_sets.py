"""Further test sets, several references, baselines, and the verdicts on them."""

import json
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from helpers import (
    TINY,
    corpus_of,
    generated,
    lengthened,
    markdown_report,
    one_line,
    results_of,
    simulate,
    train_all,
    write_lines,
    write_tiny_corpus,
)

from study.cli import main

SETS = (
    "alignments: gold, tests: {extra: extra, news: {source: news.xx, target: [news.1, news.2]}}}\n"
)
REST = """\
design: ablation
space: {beam_size: [1]}
seeds: [1, 2]
verdict_sets: [test, news]
baselines:
  production: {test: production.test, news: production.news}
  other: [production.test, test.yy]
"""
REFERENCES = {
    "valid": ["valid.yy"],
    "test": ["test.yy"],
    "extra": ["extra.yy"],
    "news": ["news.1", "news.2"],
}


def write_sets(folder):
    pairs = generated()[0]["test"]
    extra, news = pairs.select(range(100, 130)), pairs.select(range(130, 170))
    write_lines(folder / "extra.xx", extra.source)
    write_lines(folder / "extra.yy", extra.target)
    write_lines(folder / "news.xx", news.source)
    write_lines(folder / "news.1", news.target)
    second = [" ".join(line.split()[:0:-1]) for line in news.target]
    write_lines(folder / "news.2", [*second[:5], "", *second[6:]])
    for name, lines in {
        "test": (folder / "test.yy").read_text().splitlines(),
        "news": second,
    }.items():
        write_lines(folder / f"production.{name}", [line.rpartition(" ")[0] for line in lines])


def with_sets(path, rest):
    path.write_text(TINY.replace("alignments: gold}\n", SETS) + rest)
    return path


@pytest.fixture
def study(tiny, tmp_path):
    path = tiny()
    write_sets(tmp_path)
    return lambda rest=REST: with_sets(path, rest)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A study that was really trained on one test set, and then given the others."""
    folder = tmp_path_factory.mktemp("sets")
    write_tiny_corpus(folder)
    write_sets(folder)
    (path := folder / "tiny.yaml").write_text(TINY + REST.partition("verdict_sets")[0])
    train_all(path)
    counts = train_all(with_sets(path, REST)).counts()
    places = "--store", str(folder / "runs"), "--reports", str(folder)
    assert CliRunner().invoke(main, ["report", "tiny", *places]).exit_code == 0
    return folder, counts


def rows(folder, table):
    return pq.read_table(folder / "tiny" / f"{table}.parquet").to_pylist()


def sacrebleu(references, output):
    command = [sys.executable, "-m", "sacrebleu", *references, "-i", output, "-b", "-w", "8"]
    reply = subprocess.run([*command, "-m", "bleu", "chrf"], capture_output=True, check=True)
    return dict(zip(("bleu", "chrf"), json.loads(reply.stdout), strict=True))


def translations(folder, trial_id, *sets):
    sentences = [row for row in rows(folder, "sentences") if row["trial_id"] == trial_id]
    return [row["hypothesis"] for name in sets for row in sentences if row["split"] == name]


def test_a_new_set_costs_only_an_evaluation(trained):
    assert (trained[1]["trained"], trained[1]["reused"]) == (0, 4)


def test_every_score_is_the_sacrebleu_commands(trained, tmp_path):
    folder, trial = trained[0], rows(trained[0], "trials")[0]
    outputs = {
        (trial["trial_id"], name): write_lines(
            tmp_path / name, translations(folder, trial["trial_id"], name)
        )
        for name in REFERENCES
    }
    outputs |= {("production", name): folder / f"production.{name}" for name in ("test", "news")}
    outputs["other#2", "test"] = folder / "test.yy"
    scores = {(r["trial_id"], r["set"], r["metric"]): r["value"] for r in rows(folder, "scores")}
    assert len(scores) == 2 * (4 * 4 + 2 + 2)
    for (system, name), output in outputs.items():
        expected = sacrebleu([folder / file for file in REFERENCES[name]], output)
        assert {m: scores[system, name, m] for m in expected} == pytest.approx(expected, abs=1e-6)
    assert trial["test_bleu"] == scores[trial["trial_id"], "test", "bleu"]
    alone = sacrebleu([folder / "news.1"], folder / "production.news")
    assert scores["production", "news", "bleu"] > alone["bleu"] + 10


def test_pooled_sets_are_scored_as_one_corpus(cli, trained, tmp_path):
    folder = trained[0]
    joined = [(folder / f"{name}.yy").read_text() for name in ("test", "extra")]
    (tmp_path / "reference").write_text("".join(joined))
    expected = 0
    for trial in rows(folder, "trials"):
        lines = translations(folder, trial["trial_id"], "test", "extra")
        score = sacrebleu(["reference"], write_lines(tmp_path / "output", lines))["bleu"]
        expected += score / 2 if trial["beam_size"] == 1 else -score / 2
    arguments = "compare", "tiny", "beam_size=1", "base", "--store", folder / "runs", "--json"
    row = cli(*arguments, "--on", "extra,test").json
    assert (row["sets"], row["difference"]) == ("test,extra", pytest.approx(expected, abs=1e-6))
    (planned,) = rows(folder, "comparisons")
    assert planned["sets"] == "test,news"
    assert cli(*arguments).json.items() <= planned.items()
    assert cli(*arguments, "--on", "news,test").json.items() <= planned.items()
    assert "Did you mean 'news'" in cli(*arguments, "--on", "new").err
    assert "Remove it" in cli(*arguments, "--on", "news", "--metric", "aer").err


def test_other_verdicts_have_a_table_of_their_own(trained):
    others = rows(trained[0], "other_comparisons")
    of_the_arm = {(r["metric"], r["sets"]) for r in others if r["label_b"] == "base"}
    singles = {("test_bleu", name) for name in ("test", "extra", "news")}
    assert of_the_arm >= {("test_chrf", "test,news"), ("aer", "aligned"), *singles}
    against = {(r["label_b"], r["sets"]) for r in others if r["label_b"] != "base"}
    assert against == {("production", s) for s in ("test,news", "test", "news")} | {
        ("other", "test")
    }
    report = (trained[0] / "tiny/report.md").read_text()
    assert ("Secondary verdicts" in report, "Against the baselines" in report) == (True, True)
    assert (report.count("training noise is unknown"), "mean of 2 outputs" in report) == (1, True)


def test_a_baseline_is_compared_like_a_config(cli, trained):
    def compare(*arguments):
        return cli("compare", "tiny", *arguments, "--store", trained[0] / "runs")

    one, two = (compare(name, "base", "--json").json for name in ("production", "other"))
    assert (one["label_a"], one["sets"], one["low"] < one["high"]) == (
        "production",
        "test,news",
        True,
    )
    assert ["training noise is unknown" in row["note"] for row in (one, two)] == [True, False]
    assert compare("base", "production", "--json").json["difference"] == -one["difference"]
    for option in (["--on", "extra"], ["--metric", "aer"], ["--metric", "valid_bleu"]):
        reply = compare("production", "base", *option)
        assert (reply.status, "has only test scores, on test, news" in reply.err) == (2, True)


def test_an_export_trains_again_on_the_same_sets(cli, trained):
    trial_id = cli("export", "tiny", "model", "--store", trained[0] / "runs", "--json").json
    plan = cli("plan", "model/study.yaml", "--store", trained[0] / "runs", "--json").json
    assert [(t["trial_id"], t["done"]) for t in plan["trials"]] == [(trial_id["trial_id"], True)]


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("baselines: {old: extra.yy}", "has 30 lines, but the set 'test' has 20"),
        ("baselines: {old: {news: test.yy}}", "has 20 lines, but the set 'news' has 40"),
        ("baselines: {old: missing.txt}", "missing.txt"),
        ("baselines: {old: {nwes: news.1}}", "Did you mean 'news'"),
        ("baselines: {base: test.yy}", "an arm is called 'base' too"),
        ("baselines: {old: {test: test.yy, news: [news.1, news.2]}}", "more files for one set"),
        ("verdict_sets: [test, extr]", "Did you mean 'extra'"),
        ("verdict_sets: [valid]", "no test set 'valid'"),
    ],
)
def test_bad_input_is_refused_before_any_training(cli, study, rest, message):
    reply = cli("run", study(rest))
    assert (reply.status, "tiny.yaml:4" in reply.err) == (2, True)
    assert message in one_line(reply.err)
    assert not Path("runs/trials").exists()


def test_the_same_sentences_cannot_be_pooled_twice(cli, study):
    reply = cli("plan", study("verdict_sets: [test, extra]"), "--set", "data.tests.extra=test")
    assert (reply.status, "count twice" in one_line(reply.err)) == (2, True)


def test_references_of_unequal_length_are_refused(cli, study, tmp_path):
    path = study("")
    write_lines(tmp_path / "news.2", ["short"])
    assert "news.2 has 1" in one_line(cli("plan", path).err)


def test_settle_judges_on_the_pooled_sets(study):
    path = study("space: {layers: [1, 2]}\nsettle: {margin: 1.2}\nverdict_sets: test")
    alone = len(simulate(path, sentences=250))
    pooled = simulate(path, overrides=["verdict_sets=[test, news, extra]"], sentences=250)
    assert (alone, len(pooled) > 0) == (6, True)


def test_multi30k_offers_its_other_sets_and_only_their_overlap_changes_training(
    real_data, tmp_path
):
    path = tmp_path / "study.yaml"
    path.write_text("data: {corpus: multi30k, source: de, target: en}")
    names = "[test_2017_flickr, test_2017_mscoco, test_2018_flickr]"
    plain, more = (corpus_of(path, o).info for o in ([], [f"data.tests={names}"]))
    assert sum(more.pairs[name] for name in more.test_sets) == 3532
    assert plain.pairs["train"] - more.pairs["train"] == 6  # their sources are in these sets
    kept = (
        corpus_of(path, ["data.keep_overlap=true", *o]).info for o in ([], [f"data.tests={names}"])
    )
    assert next(kept).shares_training(next(kept))


def test_a_verdict_on_the_sentences_that_chose_is_marked(cli, tiny):
    path = tiny("space: {layers: [1, 2]}\nobjective: aer")
    simulate(path, lambda task: {"aer": 0.2 * task.values["layers"]})
    assert "AER †" in markdown_report(cli)
    notes = {
        metric: cli("compare", "tiny", "layers=1", "layers=2", "--metric", metric).out
        for metric in ("aer", "valid_bleu", "test_bleu")
    }
    assert ["also chose the best" in note for note in notes.values()] == [True, True, False]


def test_one_ablation_on_two_corpora_shows_where_they_disagree(cli, tiny, tmp_path):
    text = "design: ablation\nspace: {layers: [2], cell: [gru]}"
    for name, sign in {"one": 1, "two": -1}.items():

        def planted(task, sign=sign):
            return {"gain": 8 * (sign * task.values["layers"] + (task.values["cell"] == "gru"))}

        limit = [f"data.limit={300 + sign}"]
        simulate(lengthened(tiny(text, name), 1000), planted, overrides=limit, sentences=1000)
    assert results_of(tmp_path / "one.yaml").study.corpus.pairs["train"] == 301
    report = Path(cli("report", "one", "two", "--json").json["report"]).with_suffix(".md")
    lines = report.read_text().splitlines()
    assert "The studies disagree on: layers=2 against base." in one_line(report.read_text())
    (row,) = (line for line in lines if line.startswith("| cell=gru against base"))
    assert row.count("better") == 2
