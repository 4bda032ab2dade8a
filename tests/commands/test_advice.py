"""What the terminal says at the end of a study, and what `export` does before that end."""

import re
import shlex

import pytest
from helpers import markdown_report, one_line, queue_for, simulate, train_all

SPACE = "space: {attention: [none, global]}\nseeds: [1, 2]\n"


def advised(reply):
    return shlex.split(re.search("^  study run .*", reply.out, re.MULTILINE)[0])[3:]


@pytest.mark.parametrize(
    ("length", "warning", "longer"),
    [
        (["base.epochs=1"], "still improving", "base.epochs=auto"),
        (["base.updates=12"], "still improving", "base.updates=24"),
        (["base.epochs=auto", "base.max_epochs=1"], "reached max_epochs", "base.max_epochs=2"),
    ],
)
def test_half_trained_arms_get_a_warning_and_more_training_before_more_seeds(
    cli, tiny, length, warning, longer
):
    length = [*length, "base.learning_rate=0.005"]
    train_all(path := tiny(SPACE), length)
    reply = cli("run", path, *(f"--set={each}" for each in length))
    assert warning in one_line(reply.out) and warning in one_line(markdown_report(cli))
    changes = advised(reply)[1::2]
    assert changes[-1] == longer and not any("settle" in each for each in changes)
    assert len({each.partition("=")[0] for each in changes}) == len(changes)


def test_a_study_of_the_length_itself_is_not_told_to_train_on(cli, tiny):
    train_all(tiny("space: {epochs: [0.5, 1]}\nseeds: [1, 2]"), ["base.learning_rate=0.005"])
    printed = one_line(cli("report", "tiny").out)
    assert "still improving" in printed and "To train on" not in printed


@pytest.mark.parametrize("cut_lines", [0, 100])
def test_a_losing_arm_that_repeats_itself_is_named(cli, tiny, cut_lines):
    outcomes = {"none": {"cut_lines": cut_lines}, "global": {"gain": 5, "cut_lines": 0}}
    simulate(tiny(SPACE), lambda task: outcomes[task.values["attention"]])
    printed = one_line(cli("report", "tiny").out)
    assert ("more training or more pairs: attention=none." in printed) == bool(cut_lines)


def test_the_baselines_verdicts_are_printed(cli, tiny):
    simulate(path := tiny(f"{SPACE}baselines: {{perfect: test.yy}}"))
    rows = [line.split() for line in cli("run", path).out.splitlines() if "perfect" in line]
    verdicts = {row[0]: row[-2] for row in rows if row[0].startswith("attention=")}
    assert verdicts == {"attention=none": "worse", "attention=global": "worse"}


@pytest.mark.parametrize("has_failed", [False, True])
def test_an_unfinished_study_is_exported_only_by_its_configs_name(cli, tiny, tmp_path, has_failed):
    train_all(tiny("space: {attention: [none]}\nseeds: [1]"), ["base.epochs=0.1"])
    queue = queue_for(tiny("space: {attention: [none, global]}\nseeds: [1]"), ["base.epochs=0.1"])
    if has_failed:
        queue.fail(queue.next_task(), "Its worker died.")
    reply = cli("export", "tiny", "out")
    assert reply.status == 1 and "1 trial to go" in reply.err
    assert not (tmp_path / "out").exists()
    assert cli("export", "tiny", "out", *reply.err.strip(".\n").split()[-2:]).status == 0


def test_a_run_with_nothing_to_do_draws_the_report_only_if_it_is_outdated(cli, tiny, tmp_path):
    def is_drawn(*options):
        before = report.stat().st_mtime_ns
        assert "Report: reports/tiny/report.html" in cli("run", path, *options).out
        return report.stat().st_mtime_ns != before

    simulate(path := tiny("seeds: [1, 2]"))
    cli("run", path)
    report = tmp_path / "reports/tiny/report.html"
    assert not is_drawn()
    report.with_name("trials.parquet").unlink()
    assert [is_drawn(), is_drawn(), is_drawn("--set=seeds=[1]")] == [True, False, True]
