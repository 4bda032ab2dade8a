"""A study keeps the defaults of its first run on its training data."""

import pytest
from helpers import markdown_report, queue_for, simulate, write_lines

from study.spec import current_defaults
from study.spec.sizes import parameter_count

KEEPS = "keeps the defaults of its first run"


@pytest.fixture
def raise_smoothing(monkeypatch):
    return lambda: monkeypatch.setitem(current_defaults._TABLE, "label_smoothing", 0.2)


def smoothings(cli, path, *changes):
    reply = cli("plan", path, "--no-estimate", "--json", *(f"--set={each}" for each in changes))
    return {trial["settings"]["label_smoothing"] for trial in reply.json["trials"]}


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


def test_new_arms_and_overrides_take_the_stored_ones(cli, tiny, raise_smoothing):
    simulate(path := tiny("seeds: [1]"))
    assert KEEPS not in cli("plan", path).err
    raise_smoothing()
    for change in ("space.layers=[1, 2]", "base.epochs=1", "data.valid=test", "data.test=valid"):
        assert smoothings(cli, path, change) == {0.1}
    assert smoothings(cli, path, "base.architecture=transformer") == {0.1}


def test_a_new_name_or_other_training_data_takes_the_current_ones(cli, tiny, raise_smoothing):
    simulate(path := tiny("seeds: [1]"))
    raise_smoothing()
    assert smoothings(cli, path, "name=new") == smoothings(cli, path, "data.limit=100") == {0.2}
    simulate(path, overrides=["data.limit=100"])
    assert smoothings(cli, path) == {0.1}


@pytest.mark.parametrize("command", ["plan", "run"])
def test_one_line_says_what_differs_and_how_to_take_it(cli, tiny, raise_smoothing, command):
    simulate(path := tiny("seeds: [1]"))
    raise_smoothing()
    (line,) = (line for line in cli(command, path).err.splitlines() if KEEPS in line)
    assert "label_smoothing=0.1 (now 0.2)." in line and "--set name=" in line
    assert KEEPS not in cli("plan", path, "--no-estimate", "--set=base.label_smoothing=0.1").err


def test_train_stores_them_and_plan_does_not(cli, tiny, raise_smoothing):
    assert smoothings(cli, planned := tiny(name="planned")) == {0.1}
    simulate(path := tiny("seeds: [1]"))
    short = "data.limit=50", "base.epochs=0.1"
    cli("train", path, *(f"--set={each}" for each in short))  # which leaves the study's plan alone
    raise_smoothing()
    assert (smoothings(cli, planned), smoothings(cli, path, *short)) == ({0.2}, {0.1})


def test_they_outlast_damage_to_their_file(tiny, tmp_path, raise_smoothing):
    simulate(path := tiny("seeds: [1]"))
    raise_smoothing()
    (stored,) = tmp_path.glob("runs/defaults/tiny/*/*")
    stored.write_text("cut")
    assert not queue_for(path).has_work()


def test_a_study_keeps_its_bleu_tokenizer(cli, tiny, monkeypatch):
    simulate(path := tiny("seeds: [1]"))
    for module in ("study.prepare.reading", "study.planning.inputs"):
        monkeypatch.setattr(f"{module}.bleu_tokenizer_for", lambda *_: "char")
    assert simulate(path) == []
    assert "bleu_tokenizer=13a (now char)" in cli("plan", path, "--no-estimate").err
    assert queue_for(path, ["name=new"]).plan.study.corpus.bleu_tokenizer == "char"


@pytest.mark.parametrize(
    ("pairs", "size", "widths"), [(100, "small", {128}), (2000, "medium", {256, 128})]
)
def test_they_follow_the_corpus_size_and_all_arms_share_them(
    cli, tiny, tmp_path, pairs, size, widths
):
    path = tiny("space: {architecture: [rnn, transformer], attention: [global, local_p]}")
    for side, words in (("xx", 90), ("yy", 40)):
        write_lines(tmp_path / f"train.{side}", (f"{n} " * words for n in range(pairs)))
    for languages in (["data.source=xx", "data.target=yy"], ["data.source=yy", "data.target=xx"]):
        changes = [f"--set={each}" for each in (*languages, "base={}", "data.alignments=null")]
        plan = cli("plan", path, "--no-estimate", "--json", *changes).json
        settings = [trial["settings"] for trial in plan["trials"]]
        assert (plan["corpus_size"], {each["hidden_size"] for each in settings}) == (size, widths)
        assert len({(s["vocab_size"], s["epochs"], s["max_epochs"]) for s in settings}) == 1
        assert (settings[0]["epochs"], settings[0]["max_epochs"]) == ("auto", None)
    text = cli("plan", path, "--no-estimate", "--set=base={dropout: 0}").out
    lines = [line for line in text.splitlines() if line.startswith(f"Defaults for a {size} corpus")]
    assert len(lines) == 2 and all("hidden_size=" in a and "dropout" not in a for a in lines)


def test_a_corpus_of_wmts_size_gets_the_published_shapes():
    large = current_defaults.current_defaults(words=100_000_000)
    sizes = [
        parameter_count(large.resolve({"architecture": a})) / 1e6 for a in large.by_architecture
    ]
    assert sizes == pytest.approx(
        [25, 60], abs=1
    )  # the base Transformer has 65, with 37,000 pieces


def test_a_tiny_corpus_gets_a_shorter_warmup():
    local_p = {"attention": "local_p"}
    tables = map(current_defaults.current_defaults, (5000, 30_000, 10**6))
    assert [each.resolve(local_p).position_warmup for each in tables] == [100, 500, 1000]


def test_weight_decay_falls_as_a_medium_corpus_grows():
    tables = map(current_defaults.current_defaults, (30_000, 370_000, 1_130_000, 4_000_000, 10**8))
    assert [each.resolve({}).weight_decay for each in tables] == [0.2, 0.2, 0.06, 0.02, 0.1]


def test_tuning_leaves_three_seeds_for_verdicts_unless_the_study_began_with_two(tiny, monkeypatch):
    def seeds(path, *overrides):
        return queue_for(path, overrides).plan.spec.seeds

    text = "space: {layers: [1, 2]}\ntune: {dropout: [0.1, 0.2]}"
    with monkeypatch.context() as patch:
        earlier = {"seeds_under_tune": 3}
        patch.setattr(
            "study.planning.inputs.current_defaults",
            lambda *given: current_defaults.current_defaults(*given).model_copy(update=earlier),
        )
        simulate(path := tiny(text, name="earlier"))
    assert seeds(path) == [1, 2, 3]
    assert seeds(path := tiny(text)) == [1, 2, 3, 4]
    assert seeds(path, "seeds=[1, 2, 3]") == [1, 2, 3]
    assert seeds(path, "settle={margin: 1, max_seeds: 3}") == [1, 2, 3]
