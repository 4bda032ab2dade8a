"""A study keeps the defaults of its first run on its training data."""

import pytest
from helpers import markdown_report, queue_for, simulate

from study.spec import current_defaults

KEEPS = "keeps the defaults of its first run"


@pytest.fixture
def raise_dropout(monkeypatch):
    return lambda: monkeypatch.setitem(current_defaults._TABLE, "dropout", 0.3)


def dropouts(cli, path, *changes):
    reply = cli("plan", path, "--no-estimate", "--json", *(f"--set={each}" for each in changes))
    return {trial["settings"]["dropout"] for trial in reply.json["trials"]}


@pytest.mark.parametrize(
    "design",
    [
        "space: {cell: [lstm, gru]}",
        "design: ablation\nspace: {cell: gru, dropout: 0.2}",
        "steps: [{name: a, cell: gru}, {name: b, attention: local_m}]",
        "design: random\nspace: {window: [1, 2], attention: [none, local_m]}\nbudget: {configs: 2}",
        "design: search\nspace: {clip_norm: {low: 1, high: 9}}\nbudget: {configs: 3}",
    ],
)
def test_other_defaults_change_nothing_of_a_stored_study(cli, tiny, change_defaults, design):
    simulate(path := tiny(design))
    report = markdown_report(cli)
    change_defaults()
    assert markdown_report(cli) == report
    assert simulate(path) == []
    assert markdown_report(cli) == report


def test_new_arms_and_overrides_take_the_stored_ones(cli, tiny, raise_dropout):
    simulate(path := tiny("seeds: [1]"))
    assert KEEPS not in cli("plan", path).err
    raise_dropout()
    for change in ("space.layers=[1, 2]", "base.epochs=1", "data.valid=test", "data.test=valid"):
        assert dropouts(cli, path, change) == {0.1}
    assert dropouts(cli, path, "base.architecture=transformer") == {0.05}


def test_a_new_name_or_other_training_data_takes_the_current_ones(cli, tiny, raise_dropout):
    simulate(path := tiny("seeds: [1]"))
    raise_dropout()
    assert dropouts(cli, path, "name=new") == dropouts(cli, path, "data.limit=100") == {0.3}
    simulate(path, overrides=["data.limit=100"])
    assert dropouts(cli, path) == {0.1}


@pytest.mark.parametrize("command", ["plan", "run"])
def test_one_line_says_what_differs_and_how_to_take_it(cli, tiny, raise_dropout, command):
    simulate(path := tiny("seeds: [1]"))
    raise_dropout()
    (line,) = (line for line in cli(command, path).err.splitlines() if KEEPS in line)
    assert "dropout=0.1 (now 0.3)." in line and "--set name=" in line
    assert KEEPS not in cli("plan", path, "--no-estimate", "--set=base.dropout=0.1").err


def test_train_stores_them_and_plan_does_not(cli, tiny, raise_dropout):
    assert dropouts(cli, planned := tiny(name="planned")) == {0.1}
    simulate(path := tiny("seeds: [1]"))
    short = "data.limit=50", "base.epochs=0.1"
    cli("train", path, *(f"--set={each}" for each in short))  # which leaves the study's plan alone
    raise_dropout()
    assert (dropouts(cli, planned), dropouts(cli, path, *short)) == ({0.3}, {0.1})


def test_they_outlast_damage_to_their_file(tiny, tmp_path, raise_dropout):
    simulate(path := tiny("seeds: [1]"))
    raise_dropout()
    (stored,) = tmp_path.glob("runs/defaults/tiny/*/*")
    stored.write_text("cut")
    assert not queue_for(path).has_work()


def test_a_study_keeps_its_bleu_tokenizer(cli, tiny, monkeypatch):
    simulate(path := tiny("seeds: [1]"))
    for module in ("study.data.corpus", "study.planning.inputs"):
        monkeypatch.setattr(f"{module}.bleu_tokenizer_for", lambda *_: "char")
    assert simulate(path) == []
    assert "bleu_tokenizer=13a (now char)" in cli("plan", path, "--no-estimate").err
    assert queue_for(path, ["name=new"]).plan.study.corpus.bleu_tokenizer == "char"
