"""Exports for ONNX Runtime and CTranslate2, and picks by the latency there."""

import re
import subprocess
import sys

import pytest
from helpers import TINY, markdown_report, one_line, train_all, write_tiny_corpus

import study
from study.commands import timing
from study.data.pairs import Pairs
from study.production import conversion, runtimes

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
    train_all(
        folder / "tiny.yaml", ["base.beam_size=1", "base.epochs=25"]
    )  # as CTranslate2 has its own beam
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
    assert "own translate.py" in cli("align", "out", *[store.parent / "test.xx"] * 2).err
    assert "another --format" in export(cli, store, "rnn").err

    cli("export", "tiny", "plain", "--config", "architecture=rnn", "--store", store)
    sources = (store.parent / "test.xx").read_text().splitlines()
    lines = [*sources, "", "未知", " ".join(sources * 30)]
    given = "\r\n".join(lines).encode("utf-8-sig")
    done = subprocess.run(script(folder, "--beam-size", "3"), input=given, capture_output=True)
    expected = [*study.Translator("plain", beam_size=3).translate(lines)]
    assert done.stdout.decode().split("\n") == [*expected, ""]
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
