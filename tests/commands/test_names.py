"""Finding a store and a study, and what a pick remembers."""

import pytest
from helpers import one_line, simulate

import study
from study.execution.tune.cluster import Placement


def sized(task):
    layers = task.values["layers"]
    return {"gain": 9 * layers, "parameters": 1000.0 * layers}


def test_list_gives_each_studys_state_and_best_config(cli, tiny, tmp_path):
    assert "there is no store" in cli("list").err
    simulate(tiny("space: {layers: [1, 2]}", "whole"), sized)
    simulate(tiny("space: {layers: [3, 4]}", "half"), sized, most=1)
    simulate(tiny(name="broken"), most=0)
    for plan in tmp_path.glob("runs/studies/broken/*"):
        plan.write_bytes(b"")
    shown = ["name", "state", "ended", "planned", "label"]
    assert [[each[key] for key in shown] for each in cli("list", "--json").json["studies"]] == [
        ["broken", "damaged", None, None, None],
        ["half", "stopped", 1, 6, "layers=3"],
        ["whole", "finished", 6, 6, "layers=2"],
    ]
    assert "whole finished 6 of 6 layers=2" in one_line(cli("list").out)


def test_the_store_may_come_from_the_environment(cli, tiny, tmp_path, monkeypatch):
    simulate(tiny())
    (tmp_path / "runs").rename(tmp_path / "moved")
    monkeypatch.setenv("STUDY_STORE", "moved")
    assert cli("status", "tiny", "--json").json["completed"] == len(study.load_table("tiny")) == 3
    assert "there is no store" in cli("status", "tiny", "--store", "runs").err


@pytest.mark.parametrize("rest", ["", "name: other\n"])
def test_a_file_stands_for_its_studys_name(cli, tiny, tmp_path, rest):
    simulate(path := tiny(rest + "space: {layers: [1, 2]}"), sized)
    (tmp_path / "train.xx").unlink()
    name = "other" if rest else "tiny"
    for command, *more in (["status"], ["report"], ["pick"], ["compare", "layers=1", "layers=2"]):
        assert (
            cli(command, "tiny.yaml", *more, "--json").json
            == cli(command, name, *more, "--json").json
        )
    assert "is no config of " + name in cli("export", path, "out", "--config", "x").err
    assert study.load_table(path) == study.load_table(name)
    assert study.report(path) == study.report(name) and study.pick(path) == study.pick(name)
    assert "no such study file" in cli("status", "missing.yaml").err


def test_a_pick_keeps_its_requirements_until_they_are_changed_or_cleared(cli, tiny):
    simulate(tiny("space: {layers: [1, 2, 3]}"), sized)

    def layers(*options):
        return cli("pick", "tiny", *options, "--json").json["settings"]["layers"]

    assert layers("--require", "parameters<=1000") == layers() == layers("--margin", 2) == 1
    assert "--clear" in cli("pick", "tiny").out
    assert layers("--require", "parameters<=2000") == 2
    assert study.pick("tiny")["margin"] == 2
    assert layers("--clear") == layers() == 3
    assert "--clear" not in cli("pick", "tiny").out


def test_the_one_config_of_a_study_is_called_base(cli, tiny, tmp_path):
    simulate(tiny("baselines: {theirs: test.yy}"))
    assert cli("compare", "tiny", "base", "theirs", "--json").json["label_a"] == "base"


def test_the_way_back_blames_only_edited_files(cli, tiny, tmp_path):
    code = "from study.plugins import Score\nclass Own(Score):\n    def forward(self, q, k):\n"
    (tmp_path / "own.py").write_text(code + "        return q @ k.mT\n")
    own = ["base.score=own.py:Own", "base.epochs=auto"]
    simulate(path := tiny(), overrides=[*own, "base.max_epochs=5"])
    simulate(path, overrides=[*own, "base.max_epochs=9"])
    advice = one_line(cli("report", "tiny").err)
    assert "--set base.max_epochs=5" in advice and "own.py" not in advice
    (tmp_path / "own.py").write_text(code + "        return q @ k.mT / 2\n")
    simulate(path, overrides=[*own, "base.max_epochs=9"])
    advice = one_line(cli("report", "tiny").err)
    assert "restore that run's own.py, and run it again with --set base.max_epochs=5" in advice


@pytest.mark.parametrize("autoscales", [False, True])
def test_max_concurrent_limits_the_trials_that_run(autoscales):
    assert Placement(1, 0, autoscales, max_concurrent=3).most_running(16) == 3
    assert Placement(1, 0, False, max_concurrent=3).most_running(2) == 2
