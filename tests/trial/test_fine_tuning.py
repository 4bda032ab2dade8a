"""`start_from` and `freeze`."""

import json
import shutil
from dataclasses import replace
from itertools import count
from pathlib import Path

import pytest
import torch
from helpers import generated, markdown_report, one_line, queue_for, resolve, train_all, write_lines

import study
from study.data.tokens import TokenPairs
from study.data.vocabulary import learn_vocabulary
from study.errors import InputError
from study.metrics.translation import bleu
from study.nmt import tensors
from study.nmt.training.schedules import learning_rate
from study.nmt.training.trainer import Trainer
from study.spec.current_defaults import current_defaults

DATA = (
    "data: {source: xx, target: yy, train: train, valid: valid, test: test, tests: {old: gold}}\n"
)
AXIS = "base: {updates: 8, batch_tokens: 200}\nspace: {start_from: [none, parent]}\n"


@pytest.fixture
def tuned(exports, tmp_path):
    def write(rest=AXIS):
        (path := tmp_path / "tuned.yaml").write_text(DATA + rest)
        return path

    return write


def test_a_parent_is_fine_tuned_and_scored_as_it_is(cli, tuned, tmp_path):
    queue = train_all(tuned(AXIS + "seeds: [1, 2]"))
    scratch, child, *_ = queue.finished
    parent = json.loads((tmp_path / "parent/settings.json").read_text())["settings"]
    for record in (scratch, child):
        assert (record.task.values["hidden_size"], record.task.values["beam_size"]) == (24, 2)
        assert record.task.values["vocab_size"] == parent["vocab_size"]
    usual = current_defaults().resolve({})
    for name in ("learning_rate", "weight_decay"):
        assert scratch.task.values[name] == getattr(usual, name)
    assert child.task.values["learning_rate"] == min(usual.learning_rate, parent["learning_rate"])
    assert child.training.curve[0].loss < scratch.training.curve[-1].loss / 2
    scores = study.load_table("tuned", "scores").to_pylist()
    for name, prefix in (("test", "test"), ("old", "gold")):
        source, target = (
            (tmp_path / f"{prefix}.{x}").read_text().splitlines() for x in ("xx", "yy")
        )
        own = bleu([*study.Translator("parent").translate(source)], target, "13a").score
        key = {"trial_id": "parent", "set": name, "metric": "bleu"}
        assert [row["value"] for row in scores if key.items() <= row.items()] == [
            pytest.approx(own)
        ]
    verdict = study.compare("tuned", "start_from=parent", "start_from=none")
    assert "It holds only for fine-tuning the model in 'parent'." in verdict["note"]
    assert study.compare("tuned", "start_from=parent", "parent", on="old")["low"] is not None
    report = markdown_report(cli, "tuned")
    assert "what it forgot" in report and "On old, parent has" in report
    assert "parent, on old" in cli("report", "tuned").out
    shutil.rmtree(tmp_path / "parent")
    assert not queue_for(tmp_path / "tuned.yaml").has_work()
    for record, start in ((child, "parent"), (scratch, "none")):
        exported = study.export("tuned", f"from-{start}", config=f"start_from={start}")
        card = (tmp_path / f"from-{start}/README.md").read_text()
        assert ("Fine-tuned from parent (trial " in card) == (record is child)
        again = queue_for(tmp_path / f"from-{start}/study.yaml").plan.tasks.values()
        weights = queue.plan.tasks[exported["trial_id"]].weights_id
        assert weights in {task.weights_id for task in again}


def test_the_export_names_the_trial_and_its_folder_does_not(tuned, tmp_path, caplog):
    def weights(folder):
        (task,) = queue_for(
            tuned(f"base: {{start_from: {folder}}}\nseeds: [1]")
        ).plan.tasks.values()
        return task.weights_id

    first = weights("parent")
    shutil.move(tmp_path / "parent", tmp_path / "moved")
    assert weights("./moved/") == first
    manifest = json.loads((tmp_path / "back/settings.json").read_text())
    shutil.rmtree(tmp_path / "moved")
    shutil.move(tmp_path / "back", tmp_path / "moved")
    languages = {"source": "xx", "target": "yy"}
    (tmp_path / "moved/settings.json").write_text(json.dumps(manifest | languages))
    assert weights("moved") != first
    assert "Trials that depend on moved are trained again" in caplog.text


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        (
            "base: {start_from: parent,\n hidden_size: 32}",
            "tuned.yaml:3: hidden_size cannot be 32: ",
        ),
        (
            "space: {start_from: [none, parent], attention: [global, none]}",
            "attention cannot be none",
        ),
        ("base: {start_from: back}", "back translates yy to xx, the other way round"),
        ("base: {start_from: missing}", "found no folder"),
        ("base: {start_from: .}", "is no export"),
        ("base: {start_from: parent}\nbaselines: {parent: test.yy}", "called 'parent' too"),
    ],
)
def test_what_contradicts_a_parent_is_refused_by_name(tuned, tmp_path, rest, message):
    with pytest.raises(InputError) as error:
        queue_for(tuned(rest))
    assert message in str(error.value)
    assert not (tmp_path / "runs").exists()


def test_a_damaged_parent_is_refused_and_its_damaged_copy_is_repaired(tuned, tmp_path):
    queue_for(path := tuned())
    (copy,) = tmp_path.glob("runs/exports/*/model.safetensors")
    copy.write_bytes(b"damaged")
    queue_for(path)
    weights = tmp_path / "parent/model.safetensors"
    assert copy.read_bytes() == weights.read_bytes()
    weights.write_bytes(weights.read_bytes()[:-1] + b"!")
    with pytest.raises(InputError, match="safetensors is damaged"):
        queue_for(path)


def test_none_beside_parents_of_two_shapes_is_ambiguous(tuned, tiny, tmp_path):
    train_all(tiny("seeds: [1]"), ["base.hidden_size=8", "base.epochs=0.1"])
    study.export("tiny", tmp_path / "narrow", store=tmp_path / "runs")
    tasks = queue_for(tuned("space: {start_from: [parent, narrow]}")).plan.tasks.values()
    assert {(t.values["start_from"], t.values["hidden_size"]) for t in tasks} == {
        ("parent", 24),
        ("narrow", 8),
    }
    with pytest.raises(InputError, match="parent and narrow differ in hidden_size"):
        queue_for(tuned("space: {start_from: [none, parent, narrow]}"))


def test_text_that_the_parent_cannot_spell_is_counted(tuned, tmp_path, caplog):
    lines = (tmp_path / "train.yy").read_text().splitlines()
    write_lines(tmp_path / "train.yy", [f"{line} ж" for line in lines[:7]] + lines[7:])
    queue_for(tuned())
    assert "parent cannot spell some lines: 7 of 800 in the corpus train." in caplog.text


def test_freeze_applies_only_with_a_parent(tuned):
    path = tuned("space: {start_from: [none, parent], freeze: [none, encoder]}\nseeds: [1]")
    tasks = queue_for(path).plan.tasks.values()
    assert [(t.values["start_from"], t.values.get("freeze")) for t in tasks] == [
        ("none", None),
        ("parent", "none"),
        ("parent", "encoder"),
    ]


@pytest.mark.parametrize(
    ("values", "total", "warmup"),
    [
        ({"epochs": "auto"}, 10**9, 300),
        ({"updates": 2000}, 2000, 300),
        ({"updates": 100}, 100, 50),
        ({"updates": 100, "optimizer": "sgd"}, 100, 50),
        ({"updates": 100, "optimizer": "adadelta"}, 100, 50),
    ],
)
def test_a_parents_rate_rises_slowly(values, total, warmup):
    def shares(settings):
        steps = warmup // 5 - 1, warmup - 1
        return [learning_rate(settings, s, 100, total) / settings.learning_rate for s in steps]

    scratch = current_defaults().resolve(values)
    assert shares(scratch) == [1, 1]
    assert shares(replace(scratch, start_from="parent")) == pytest.approx([0.2, 1])


def test_a_fixed_length_keeps_a_parents_more_accurate_weights(tuned, monkeypatch):
    calls = count(1)

    def worse_but_more_accurate(model, pairs):
        return (call := next(calls)) * 100.0, call / 100

    monkeypatch.setattr("study.trial.training_loop.validate", worse_but_more_accurate)
    scratch, child = train_all(tuned(AXIS + "seeds: [1]")).finished
    assert (scratch.training.best_step, child.training.best_step) == (1, 8)


def test_the_default_rate_is_at_most_the_parents():
    slow = resolve({"learning_rate": 0.001}).applicable()
    defaults = current_defaults().model_copy(update={"parents": {"wide": slow}})
    assert defaults.resolve({"start_from": "wide"}).learning_rate == 0.001
    assert defaults.resolve({"start_from": "wide", "learning_rate": 0.1}).learning_rate == 0.1


@pytest.mark.parametrize("part", ["embeddings", "encoder"])
@pytest.mark.parametrize(
    "values",
    [
        {},
        {"share_embeddings": False, "tie_embeddings": False, "optimizer": "sgd", "cell": "gru"},
        {"architecture": "transformer", "share_embeddings": False, "optimizer": "adam"},
        {"decoder": "bahdanau", "attention": "local_p", "self_attention": "general", "layers": 2},
    ],
)
def test_frozen_weights_stay_and_all_others_move(part, values):
    pairs = generated()[0]["train"].spread(60)
    vocabulary = learn_vocabulary("word", 100, pairs.source + pairs.target)
    sizes = {"hidden_size": 8, "embedding_size": 8, "updates": 4, "start_from": "a", "freeze": part}
    tokens = TokenPairs.encode(vocabulary, pairs.source, pairs.target)
    trainer = Trainer(resolve(sizes | values), len(vocabulary), tokens, 1, "cpu")
    before = tensors.copy_to_host(trainer.model.state_dict())
    for _ in range(2):
        trainer.train_step()
    trainer.restore(trainer.state())
    trainer.train_step()
    unchanged = {k for k, w in trainer.model.state_dict().items() if torch.equal(w, before[k])}
    own = ("source_embedding", "encoder" if part == "encoder" else "target_embedding")
    assert unchanged == {name for name in before if name.startswith(own)} != set()


def test_a_parents_code_runs_only_if_it_is_the_users_own(cli, tiny, tuned, tmp_path):
    code = (
        "from study.plugins import Score\n\n\nclass Half(Score):\n"
        "    def forward(self, query, keys):\n        return query @ keys.mT / 2\n"
    )
    (tmp_path / "own.py").write_text(code)
    train_all(tiny("seeds: [1]"), ["base.score=own.py:Half", "base.epochs=0.1"])
    assert cli("export", "tiny", "coded").status == 0
    path = tuned("base: {start_from: coded, updates: 2}\nseeds: [1]")
    assert train_all(path).finished[0].status == "completed"
    (tmp_path / "own.py").unlink()
    assert "coded would run its own.py" in one_line(cli("plan", path).err)


def test_an_int8_export_keeps_the_tokens_that_only_the_parent_has_seen(tuned, tmp_path):
    train_all(tuned("base: {start_from: parent, train_pairs: 1, updates: 1}\nseeds: [1]"))
    exported = study.export(
        "tuned", tmp_path / "int8", format="onnx", int8=True, store=tmp_path / "runs"
    )
    assert exported["identical_share"] > 0.5


def test_a_released_export_can_be_a_parent_and_a_teacher(tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "fixtures/format-1/model", tmp_path / "old")
    write_lines(tmp_path / "lines", generated()[0]["train"].source[:30])
    (path := tmp_path / "new.yaml").write_text(
        "data: {corpus: toy, limit: 50, corpora: {made: {source: lines, translate_with: old}}}\n"
        "base: {start_from: old, train_on: made, updates: 2, beam_size: 1}\nseeds: [1]"
    )
    assert train_all(path).finished[0].status == "completed"


def test_held_out_sets_get_a_warning_unless_the_parent_had_the_same(
    tiny, exports, tmp_path, caplog
):
    data = "data={source: xx, target: yy, train: train}"
    train_all(path := tiny("seeds: [1]"), [data, "base.epochs=0.1"])
    study.export("tiny", tmp_path / "alike", store=tmp_path / "runs")
    for name in ("alike", "parent"):
        queue_for(path, [data, f"base.start_from={name}"])
    assert "If parent was trained on them" in caplog.text and "If alike" not in caplog.text


def test_the_direction_between_two_varieties_is_told_by_their_codes(tuned, tmp_path):
    manifest = tmp_path / "parent/settings.json"
    manifest.write_text(manifest.read_text().replace('"xx"', '"pt"').replace('"yy"', '"pt_BR"'))
    files = "{source: train.xx, target: train.yy}"
    data = f"data={{source: pt, target: pt_BR, train: {files}}}"
    assert queue_for(tuned(), [data]).has_work()
    with pytest.raises(InputError, match="needs a model from pt_BR to pt"):
        queue_for(tuned(), [data, "data.corpora.b={target: train.yy, translate_with: parent}"])


def test_the_copy_outlasts_a_run_without_the_parent(tuned, tmp_path, caplog):
    before = queue_for(tuned()).plan.tasks
    shutil.rmtree(tmp_path / "parent")
    queue_for(tuned("base: {updates: 8}"))
    assert "any such are trained again" in caplog.text
    assert queue_for(tuned()).plan.tasks.keys() == before.keys()
