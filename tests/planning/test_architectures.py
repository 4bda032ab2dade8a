"""The Transformer in studies: its defaults, what is no config, and a trial from end to end."""

import pytest
from helpers import one_line, queue_for, resolve, simulate, train_all

import study

RECURRENT = ["cell", "decoder", "embedding_size", "input_feeding", "self_attention", "maxout_size"]
BOTH = "space: {architecture: [rnn, transformer], attention: [none, global], heads: [4, 5]}\n"


def test_each_architecture_has_its_own_settings_and_defaults():
    rnn, transformer = resolve({}), resolve({"architecture": "transformer", "decoder": "bahdanau"})
    assert {getattr(transformer, name) for name in RECURRENT} == {None}
    assert (rnn.heads, rnn.feedforward_size, rnn.decoder_layers) == (None, None, None)
    assert (rnn.score, transformer.score) == ("dot", "scaled_dot")
    chosen = resolve({"architecture": "transformer", "layers": 3, "score": "dot"})
    assert (chosen.decoder_layers, chosen.score) == (3, "dot")


@pytest.mark.parametrize(
    "rest",
    ["", "design: random\n", "design: search\nbudget: {configs: 9}\n", "budget: {configs: 3}\n"],
)
def test_a_combination_with_no_meaning_is_left_out_with_the_reason(tiny, cli, rest):
    path = tiny(BOTH + rest + "seeds: [1]")
    said = one_line(cli("plan", path, "--no-estimate").err)
    assert "attention=none" in said and "see nothing of the source" in said
    assert "heads=5" in said and "multiple of heads" in said
    configs = [task.values for task in simulate(path)]
    assert sorted((c["architecture"], c["attention"], c.get("heads")) for c in configs) == [
        ("rnn", "global", None),
        ("rnn", "none", None),
        ("transformer", "global", 4),
    ]


@pytest.mark.parametrize("design", ["random", "search"])
def test_a_range_of_widths_gives_only_those_that_the_heads_divide(tiny, design):
    space = "space: {hidden_size: {low: 8, high: 99}, dropout: {low: 0, high: 0.3}}\n"
    path = tiny(f"{space}design: {design}\nbudget: {{configs: 4}}\nseeds: [1]")
    tasks = simulate(path, overrides=["base.architecture=transformer"])
    assert [task.settings.hidden_size % 4 for task in tasks] == [0] * 4


@pytest.mark.parametrize(
    ("rest", "change"),
    [("", "base.heads=5"), ("design: ablation\nspace: {attention: [none]}", "base.heads=4")],
)
def test_a_base_or_an_arm_with_no_meaning_is_refused(tiny, rest, change):
    with pytest.raises(study.InputError, match="is no config"):
        queue_for(tiny(rest), ["base.architecture=transformer", change])


def test_a_transformer_is_trained_compared_exported_and_used(tiny, cli, tmp_path):
    path = tiny("design: ablation\nspace: {architecture: [transformer]}\nseeds: [1]")
    train_all(path, ["base.epochs=auto", "base.max_epochs=3"])
    assert cli("report", "tiny").status == 0
    rows = {row["architecture"]: row for row in study.load_table("tiny", "trials").to_pylist()}
    assert rows["transformer"]["aer"] > 0 and rows["transformer"]["cell"] is None
    for name in rows:
        assert cli("export", "tiny", name, "--config", f"architecture={name}").status == 0
    sources = (tmp_path / "test.xx").read_text().splitlines()
    sentences = study.load_table("tiny", "sentences").to_pylist()
    key = rows["transformer"]["trial_id"], "test"
    stored = [row["hypothesis"] for row in sentences if (row["trial_id"], row["split"]) == key]
    assert [*study.Translator("transformer").translate(sources)] == stored
    assert len([*study.Translator(*rows).translate(sources)]) == len(sources)
