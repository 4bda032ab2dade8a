"""`updates`: a length of training that does not depend on the corpus."""

import pytest
from helpers import simulate
from trainings import RESUMABLE, assert_the_same

import study
from study.planning import estimate
from study.trial.probe import Seconds


def test_it_takes_the_place_of_epochs(cli, train):
    by_epochs = train(2)
    steps = len(by_epochs[2])
    assert_the_same(train("auto", f"base.updates={steps}", name="other"), by_epochs)
    (row,) = study.load_table("other").to_pylist()
    assert (row["updates"], row["updates_trained"], row["epochs"]) == (steps, steps, None)
    assert study.load_table("tiny")["updates_trained"].to_pylist() == [steps]


def test_more_updates_cost_only_the_rest(train):
    train(1, RESUMABLE, "base.updates=20")
    assert train(1, RESUMABLE, "base.updates=30")[2] == [*range(16, 30)]


@pytest.mark.parametrize("axis", ["[10, 20, 30]", "{low: 10, high: 99}"])
def test_it_can_be_varied(cli, tiny, axis):
    path = tiny(f"design: random\nspace: {{updates: {axis}}}\nbudget: {{configs: 3}}")
    assert len({task.values["updates"] for task in simulate(path)}) == 3
    assert cli("report", "tiny").status == 0


def test_epochs_beside_it_get_a_warning(cli, tiny):
    reply = cli("plan", tiny("space: {epochs: [1, 2]}"), "--no-estimate", "--set=base.updates=9")
    assert "epochs applies to no config, only where updates is not set" in reply.err


def test_the_plan_counts_it(cli, tiny, monkeypatch):
    monkeypatch.setattr("study.trial.probe.probe", lambda *_: Seconds(100, 0, 0))
    monkeypatch.setattr(estimate, "_STARTUP_SECONDS", 0)
    plans = [cli("plan", tiny(), "--json", f"--set=base.updates={n}").json for n in (50, 150)]
    assert plans[1]["estimated_seconds"] == pytest.approx(3 * plans[0]["estimated_seconds"], 0.02)
