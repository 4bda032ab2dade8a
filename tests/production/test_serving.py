"""Exports for ONNX Runtime and CTranslate2, and picks by the latency there."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from helpers import STUDY, TINY, markdown_report, one_line, train_all, write_tiny_corpus

import study
from study.commands import timing
from study.data.pairs import Pairs
from study.data.tokenizer import END
from study.errors import InputError
from study.nmt import devices, tensors
from study.production import conversion, runtimes
from study.store.trials import Trials

SPACE = "space: {architecture: [rnn, transformer]}\nseeds: [1]\n"
WITHOUT_US = "import runpy, sys; sys.modules.update(torch=None, study=None); sys.argv.pop(0); "
SCORE = """
from study.plugins import Score

class Own(Score):
    def forward(self, query, keys):
        return query @ keys.mT / {}
"""


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("serving")
    write_tiny_corpus(folder)
    (folder / "tiny.yaml").write_text(TINY + SPACE)
    # Greedy, as CTranslate2 has its own beam. The Transformer learns too little with Adam.
    train_all(folder / "tiny.yaml", ["base.beam_size=1", "base.epochs=25", "base.optimizer=muon"])
    return folder / "runs"


def export(cli, store, architecture, *flags):
    config = f"architecture={architecture}"
    return cli("export", "tiny", "out", "--config", config, "--store", store, "--json", *flags)


def script(folder, *arguments):
    code = WITHOUT_US + "runpy.run_path(sys.argv[0], run_name='__main__')"
    return [sys.executable, "-c", code, str(folder / "translate.py"), *arguments]


def test_an_onnx_export_stands_alone_and_works_like_study_translate(cli, store, tmp_path, capsys):
    checked, folder = export(cli, store, "rnn", "--format", "onnx").json, tmp_path / "out"
    assert (checked["identical_share"], checked["bleu_change"]) == (1, 0)
    assert (
        f"Latency at batch size 1: {checked['latency_ms']:.1f} ms"
        in (folder / "README.md").read_text()
    )
    assert "torch" not in (folder / "requirements.txt").read_text()
    assert "Export without --format" in cli("align", "out", *[store.parent / "test.xx"] * 2).err
    assert "another --format" in export(cli, store, "rnn").err

    cli("export", "tiny", "plain", "--config", "architecture=rnn", "--store", store)
    sources = (store.parent / "test.xx").read_text().splitlines()
    lines = [*sources, "", "未知", " ".join(sources * 30)]
    given = "\r\n".join(lines).encode("utf-8-sig")
    done = subprocess.run(script(folder, "--beam-size", "3"), input=given, capture_output=True)
    expected = [*study.Translator("plain", beam_size=3).translate(lines)]
    assert done.stdout.decode().split("\n") == [*expected, ""]
    assert [*study.Translator(folder, beam_size=3).translate(lines)] == expected
    assert b"Only the first 1023 tokens" in done.stderr
    capsys.readouterr()
    assert conversion.latency_ms(runtimes.served_from(folder), Pairs(lines[-1:], lines[-1:])) > 0
    assert "Only the first" not in capsys.readouterr().err

    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(script(folder, "--beam-size", "3"), bufsize=0, **pipes) as dialogue:
        dialogue.stdin.write(f"{lines[0]}\n".encode())
        assert dialogue.stdout.readline().decode() == f"{expected[0]}\n"
        dialogue.stdin.write("café\n".encode("latin-1"))
        assert dialogue.wait() == 2 and b":2: this is not text in UTF-8" in dialogue.stderr.read()


@pytest.mark.parametrize(
    ("architecture", "kind"), [("rnn", "onnx"), ("transformer", "ctranslate2")]
)
def test_int8_holds_integers_and_passes_its_check(cli, store, tmp_path, architecture, kind):
    assert (
        export(cli, store, architecture, "--format", kind, "--int8").json["identical_share"] > 0.5
    )
    name, sign = (
        ("decoder.onnx", b"MatMulInteger") if kind == "onnx" else ("model.bin", b"weight_scale")
    )
    assert sign in (tmp_path / "out" / name).read_bytes()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--format", "ctranslate2"], "architecture=rnn.*Use onnx"),
        (["--int8"], "needs --format"),
    ],
)
def test_what_cannot_be_expressed_is_named(cli, store, flags, message):
    reply = export(cli, store, "rnn", *flags)
    assert reply.status == 2 and re.search(message, reply.err)


def test_a_missing_extra_gives_its_install_command(cli, store, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    assert "pip install 'nmt-study[onnx]'" in export(cli, store, "rnn", "--format", "onnx").err


@pytest.mark.parametrize(
    ("architecture", "kind"), [("rnn", "onnx"), ("transformer", "ctranslate2")]
)
def test_a_failed_check_leaves_no_folder(cli, store, tmp_path, monkeypatch, architecture, kind):
    def write(runtime, model, *rest):
        model.output_bias.data[9] += 20
        real(runtime, model, *rest)

    real = runtimes.Runtime.write
    monkeypatch.setattr(runtimes.Runtime, "write", write)
    reply = export(cli, store, architecture, "--format", kind)
    assert reply.status == 1 and "failed its check" in reply.err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(("divisor", "status"), [("2", 0), ("(2 if query.sum() > 0 else 3)", 2)])
def test_a_users_module_is_exported_if_it_can_be_traced(cli, tiny, tmp_path, divisor, status):
    (tmp_path / "own.py").write_text(SCORE.format(divisor))
    train_all(tiny("seeds: [1]"), ["base.score=own.py:Own", "base.epochs=1"])
    command = "export", "tiny", "out", "--format", "onnx"
    for untrusted in (command, ("pick", "tiny", "--runtime", "onnx")):
        reply = cli(*untrusted)
        assert reply.status == 2 and "--trust-code" in reply.err
    reply = cli(*command, "--trust-code")
    assert reply.status == status, reply.err
    assert ("own.py, line 6" in reply.err) == bool(status) != (tmp_path / "out").exists()


def test_a_pick_in_a_runtime_goes_by_the_times_there(cli, tiny, monkeypatch):
    train_all(tiny("space: {learning_rate: [0.02, 1e-5]}\nseeds: [1]"), ["base.epochs=1"])
    best = cli("pick", "tiny", "--json").json["config_id"]
    before = study.load_table("tiny")
    extra = iter([1e6, 0])  # for the best, and for the next
    monkeypatch.setattr(
        timing, "latency_ms", lambda *given: conversion.latency_ms(*given) + next(extra)
    )
    picked = cli("pick", "tiny", "--runtime", "onnx", "--require", "latency_ms<=1e5", "--json").json
    times = picked["runtime_latency_ms"]
    assert picked["config_id"] != best and 0 < times[picked["config_id"]] < 1e5 < times[best]
    assert cli("export", "tiny", "out", "--json").json["config_id"] == picked["config_id"]
    assert "Exported as onnx, it takes" in one_line(markdown_report(cli))
    assert study.load_table("tiny").equals(before)


@pytest.fixture(scope="module")
def served(store):
    """The Transformer in each format."""
    for kind in ("pytorch", "onnx", "ctranslate2"):
        options = {"config": "architecture=transformer", "format": kind, "store": store}
        study.export("tiny", store.parent / kind, **options)
    return store.parent


@pytest.mark.parametrize("kind", ["onnx", "ctranslate2"])
def test_any_damaged_file_that_shapes_a_translation_is_named(served, tmp_path, kind):
    folder = shutil.copytree(served / kind, tmp_path / kind)
    shaping = [p for p in folder.iterdir() if p.suffix in (".onnx", ".bin", ".json", ".model")]
    assert len(shaping) >= 5
    for path in shaping:
        whole = path.read_bytes()
        path.write_bytes(whole[: len(whole) // 2] + bytes(16) + whole[len(whole) // 2 + 16 :])
        done = subprocess.run(script(folder), input=b"a\n", capture_output=True)
        assert (done.returncode, done.stdout) == (2, b"")
        assert f"{path.name} is damaged".encode() in done.stderr
        with pytest.raises(InputError, match="not a whole exported model"):
            study.Translator(folder)
        path.write_bytes(whole)
    (folder / "README.md").write_text("Our own words.")
    assert len([*study.Translator(folder).translate(["a"])]) == 1


@pytest.mark.parametrize("load", [study.Translator, runtimes.served_from])
def test_ctranslate2_leaves_torchs_threads_alone(served, load):
    with devices.threads(99):
        load(served / "ctranslate2")
        assert torch.get_num_threads() == 99


def test_a_converted_export_joins_no_ensemble(served):
    with pytest.raises(InputError, match="onnx runs alone"):
        study.Translator(served / "pytorch", served / "onnx")


def test_ctranslate2s_beam_search_mostly_finds_our_lines(served):
    lines = (served / "train.xx").read_text().splitlines()
    sources = [" ".join(sorted(line.split())) for line in lines]  # so that the model is unsure
    greedy, ours, theirs = (
        [*study.Translator(served / kind, beam_size=size).translate(sources)]
        for kind, size in (("pytorch", 1), ("pytorch", 5), ("ctranslate2", 5))
    )
    # Only where the beam matters, or a greedy search would pass.
    agree = [a == b for a, b, first in zip(ours, theirs, greedy, strict=True) if a != first]
    assert len(agree) >= 10 and sum(agree) > 0.5 * len(agree), (sum(agree), len(agree))


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="no /dev/full")
def test_a_full_disk_is_one_line(served):
    with Path("/dev/full").open("wb") as full:
        done = subprocess.run(script(served / "onnx"), input=b"a\n", stdout=full, stderr=-1)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1] == b"Error: [Errno 28] No space left on device"
    assert b"Traceback" not in done.stderr


@pytest.mark.parametrize("kind", ["pytorch", "onnx"])
def test_the_lines_before_a_bad_byte_are_written(served, kind):
    command = script(served / kind) if kind == "onnx" else [*STUDY, "translate", served / kind]
    done = subprocess.run(command, input=b"a\n" * 500 + b"\xff\n", capture_output=True)
    assert (done.returncode, done.stdout.count(b"\n"), b":501:" in done.stderr) == (2, 500, True)


@pytest.mark.parametrize("kind", ["pytorch", "onnx", "ctranslate2"])
def test_a_blank_translation_of_text_is_named(cli, store, caplog, monkeypatch, kind):
    def ending_at_once(trained, record):
        weights = tensors.from_bytes(real(trained, record))
        weights["output_bias"][END] += 100
        return tensors.to_bytes(weights, "{}")

    real = Trials.weights
    monkeypatch.setattr(Trials, "weights", ending_at_once)
    monkeypatch.setattr(conversion, "check", lambda *_, **__: None)
    options = {"config": "architecture=transformer", "format": kind, "store": store}
    study.export("tiny", "out", **options)
    assert [*study.Translator("out").translate(["", "1."])] == ["", ""]
    assert [line for line in caplog.messages if "blank" in line] == [
        "The translation of '1.' is blank."
    ]


def test_an_export_that_was_killed_can_be_run_again(cli, store, tmp_path):
    code = (
        "import os, pathlib, sys; from study.cli import main; left = [int(sys.argv.pop(1))]\n"
        "def replace(self, to):\n"
        "    left[0] -= 1; os._exit(9) if left[0] < 0 else os.replace(self, to)\n"
        "pathlib.Path.replace = replace; main()"
    )
    arguments = ["export", "tiny", "out", "--config", "architecture=rnn", "--store", str(store)]
    for moves in ("0", "2"):
        assert subprocess.run([sys.executable, "-c", code, moves, *arguments]).returncode == 9
        assert cli(*arguments).status == 0
        assert not [*tmp_path.glob("out/.*")] and study.Translator("out")
        shutil.rmtree("out")
