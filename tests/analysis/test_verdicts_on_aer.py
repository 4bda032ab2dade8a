"""Studies whose question is alignment, on simulated trials."""

import re
from collections import Counter
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from helpers import lengthened, markdown_report, one_line, simulate, write_lines

from study.render.sections.methods import _READ_OUTS
from study.spec.measures import AER_METRICS
from study.spec.schema import StudySpec

ABLATION = "design: ablation\nspace: {layers: [2, 3, 4]}\nverdict_metric: aer\n"
AERS = {1: 0.3, 2: 0.4, 3: 0.3, 4: 0.2}


def planted(task):
    """The better aligners are the worse translators."""
    aer = AERS[task.values["layers"]]
    return {"aer": aer, "gain": 50 * (aer - 0.3)}


def run(path, sentences=500):
    return simulate(lengthened(path, sentences), planted, sentences=sentences)


def rows_of(table):
    return pq.read_table(f"reports/tiny/{table}.parquet").to_pylist()


def test_settle_adds_seeds_until_each_aer_has_a_verdict(cli, tiny):
    tasks = run(tiny(ABLATION + "settle: {margin: 0.015}"))
    report = markdown_report(cli)
    assert {row["label_a"]: (row["metric"], row["verdict"]) for row in rows_of("comparisons")} == {
        "layers=2": ("aer", "worse"),
        "layers=3": ("aer", "equivalent"),
        "layers=4": ("aer", "better"),
    }
    seeds = Counter(task.values["layers"] for task in tasks)
    assert seeds[2] == seeds[4] == 3 < seeds[3]
    assert re.search(r"layers=4 is better than base: -0\.\d{3} \(95% CI -0\.\d{3} to", report)
    assert "equivalent to base within 0.015 AER" in report
    assert "The best config is layers=4" in report
    assert "The verdicts are on the sentences that chose it" in report
    assert "Significantly better on AER than" in report
    assert "write 0.01" in one_line(cli("pick", "tiny", "--margin", "0.5").err)
    assert "Its test BLEU, which had no part in the choice" in report


def test_bleu_keeps_its_verdicts_on_the_verdict_sets_and_against_baselines(cli, tiny):
    run(tiny(ABLATION + "baselines: {copy: test.xx}"))
    shown = cli("report", "tiny").out
    assert "Difference in AER" in shown and "Difference in BLEU" in shown
    of_the_arm = {
        (row["label_b"], row["metric"], row["sets"]): row["verdict"]
        for row in rows_of("other_comparisons")
        if row["label_a"] == "layers=2"
    }
    assert of_the_arm["base", "test_bleu", "test"] == of_the_arm["copy", "test_bleu", "test"]
    assert of_the_arm["base", "test_bleu", "test"] == "better"
    assert ("base", "aer", "aligned") not in of_the_arm
    arguments = ("compare", "tiny", "layers=2", "base", "--json")
    assert cli(*arguments).json["verdict"] == "worse"
    assert cli(*arguments, "--metric", "bleu").json["verdict"] == "better"
    assert cli("compare", "tiny", "layers=2", "copy", "--json").json["metric"] == "test_bleu"


def test_each_aer_can_be_the_question_and_has_its_description():
    choices = StudySpec.model_json_schema()["properties"]["verdict_metric"]["enum"]
    assert {*choices} - {"test_bleu", "test_chrf"} == {*AER_METRICS} == {*_READ_OUTS}


def test_the_advice_is_in_terms_of_aer(cli, tiny):
    run(tiny(ABLATION), sentences=2000)
    assert "study run tiny.yaml --set settle.margin=0.01\n" in markdown_report(cli)


def test_a_joint_report_gives_aer_its_own_digits(cli, tiny):
    for name in ("one", "two"):
        run(tiny(ABLATION, name))
    report = Path(cli("report", "one", "two", "--json").json["report"]).with_suffix(".md")
    assert re.search(r"layers=2 against base, in AER \| \**worse: \+0\.\d{3} ", report.read_text())


@pytest.mark.parametrize(("links", "metric"), [("gold", "AER"), ("other", "BLEU")])
def test_winners_are_compared_on_aer_only_if_they_share_their_links(cli, tiny, links, metric):
    run(tiny(ABLATION, "one"))
    for side in ("xx", "yy", "links"):
        write_lines(Path(f"other.{side}"), Path(f"gold.{side}").read_text().splitlines()[::-1])
    path = tiny("verdict_metric: aer", "two")
    simulate(path, planted, [f"data.alignments={links}"], sentences=500)
    winners = cli("report", "one", "two").out.rpartition("Difference in ")[2]
    assert winners.startswith(metric)
    assert ("better" if metric == "AER" else "worse") in winners


def test_short_references_still_get_chrf_as_the_measure_of_translation(cli, tiny):
    path = tiny(ABLATION)
    for name in ("valid.yy", "test.yy"):
        write_lines(Path(name), [line.split()[0] for line in Path(name).read_text().splitlines()])
    run(path)
    assert "Its test chrF, which had no part in the choice" in markdown_report(cli)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("verdict_metric: aer\nsettle: {margin: 2}", "For one point of AER, write 0.01."),
        ("verdict_metric: aer\nspace: {attention: [none, global]}", "none` has no AER"),
        ("verdict_metric: aer_symmetric", "aer_symmetric needs both directions"),
    ],
)
def test_what_could_get_no_sound_verdict_is_refused(cli, tiny, text, message):
    assert message in one_line(cli("plan", tiny(text), "--no-estimate").err)
