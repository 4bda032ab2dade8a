"""`study check` passes on a sound device, and fails on each fault that is put in."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from stand_in import gpu_path, graphs_on_the_cpu

from study.commands import check as command
from study.nmt import devices
from study.nmt.checks import cases, suite
from study.nmt.decoding import beam
from study.nmt.decoding.ensemble import Ensemble
from study.nmt.kernels import deferred, fused_cells, sequences
from study.nmt.training import trainer
from study.nmt.training.graphs import CapturedStep

SMALL = {"hidden_size": 16, "embedding_size": 16, "vocab_size": 50}
ROOT = Path(__file__).parents[2]


@pytest.fixture
def check(cli, monkeypatch):
    """Runs the command on small forms of the named models, along the GPU's path."""
    monkeypatch.setattr(suite, "_TIMED_SECONDS", 0)
    monkeypatch.setattr(suite, "_TIMED_BATCHES", 1)
    monkeypatch.setattr(command, "batch_tokens_for", lambda device: 120)

    def run(names, *flags):
        monkeypatch.setattr(command, "MODELS", {name: cases.MODELS[name] | SMALL for name in names})
        with gpu_path():
            return cli("check", "--device", "cpu", *flags)

    return run


def test_every_model_passes(check):
    result = check(cases.MODELS, "--json").json
    assert result["ok"] is True
    assert [model["name"] for model in result["models"]] == [*cases.MODELS]
    for model in result["models"]:
        assert model["tokens_per_second"] > 0 and model["peak_memory_mb"] > 0
        assert model["errors"].keys() == suite.LIMITS.keys()
        assert model["errors"]["bf16_gradients"] > 100 * model["errors"]["fp32_gradients"] > 0


def fp16_rnn(real, rnn, inputs, first):
    """What autocast does to cuDNN."""
    return [part.bfloat16() for part in real(rnn, inputs.half(), [part.half() for part in first])]


def tf32_rnn(real, rnn, inputs, *rest):
    rounded = inputs + (inputs.half() - inputs).detach()  # fp16 has as many digits as TF32
    return real(rnn, rounded if inputs.dtype == torch.float32 else inputs, *rest)


def swapped_gates(real, from_input, from_state, memory):
    return real(from_input.flip(1), from_state, memory)


def second_best(real, scores, gains, *rest):
    return real(scores, gains.scatter(1, gains.argmax(1, keepdim=True), -torch.inf), *rest)


def stale_inputs(real, step, batch):
    return real(step, next((inputs for _, inputs in step._graphs.values()), batch))


def stale_rate(real, optimizer, rate):
    old = optimizer.param_groups[0]["lr"]
    return None if isinstance(old, torch.Tensor) and old else real(optimizer, rate)


def without(prefix):
    return lambda real, self, state: real(self, {k: v for k, v in state.items() if prefix not in k})


def broken(*_):
    raise RuntimeError("CUDA error: unspecified launch failure")


FAULTS = {
    "fp16 flush": (sequences, "_outside_autocast", fp16_rnn, {"bf16_gradients"}),
    "TF32": (sequences, "_fused_rnn", tf32_rnn, {"fp32_gradients"}),
    "swapped gates": (fused_cells, "_lstm_cell", swapped_gates, {"fp32_loss", "bf16_gradients"}),
    "NaN": (fused_cells, "_lstm_cell", lambda real, a, *b: real(a * torch.nan, *b), {"fp32_loss"}),
    "a lost gradient": (deferred.Accumulator, "take", lambda *_: [], {"fp32_gradients"}),
    "a wrong top-k": (beam, "top_candidates", second_best, {"fp32_greedy", "bf16_greedy"}),
    "mixed hypotheses": (
        Ensemble,
        "keep_hypotheses",
        lambda real, self, rows: real(self, rows.flip(0)),
        {"fp32_beam"},
    ),
    "a lost random state": (torch, "set_rng_state", lambda *_: None, {"resume"}),
    "a lost optimizer": (trainer.Trainer, "restore", without("optimizer"), {"resume"}),
    "a stale rate": (trainer, "set_learning_rate", stale_rate, {"capture"}),
    "an error": (fused_cells, "_lstm_cell", broken, {"training"}),
}


def inject(monkeypatch, owner, name, fault):
    real = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: fault(real, *given))


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_fails_the_check_that_it_concerns(check, monkeypatch, fault):
    *where, expected = FAULTS[fault]
    inject(monkeypatch, *where)
    # Layer norms enlarge the default model's gradients, which then outlast fp16.
    reply = check(["sutskever" if fault == "fp16 flush" else "default"], "--json")
    result = json.loads(reply.out, parse_constant=pytest.fail)
    assert (reply.status, result["ok"]) == (1, False)
    assert expected <= {failure.split()[0] for failure in result["models"][0]["failures"]}
    advice = "use precision: fp32" if fault == "fp16 flush" else "Do not trust"
    assert ("cuda_graphs to false" if expected == {"capture"} else advice) in reply.err


def test_a_graph_that_replays_an_old_batch_fails(check, monkeypatch):
    with graphs_on_the_cpu():
        assert "All passed." in check(["default"]).out
        inject(monkeypatch, CapturedStep, "__call__", stale_inputs)
        reply = check(["default"])
    assert reply.status == 1
    assert "Failed." in reply.out and "default: capture is off by" in reply.err


def test_a_missing_device(cli, monkeypatch):
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: False)
    reply = cli("check", "--device", "cuda", "--json")
    assert (reply.status, reply.out) == (2, "")
    assert "Install a CUDA build" in reply.err
    assert cli("check", "--device", "tpu").status == 2
    monkeypatch.setattr(command, "MODELS", {})
    reply = cli("check", "--json")
    assert reply.json["device"] == devices.describe("cpu")
    assert "Checking the CPU, and no GPU" in reply.err


def test_nothing_for_one_machine_needs_ray(tiny):
    script = (
        "import sys; sys.modules['ray'] = None;"
        "sys.path += ['tests', 'tests/nmt', 'benchmarks/speed'];"
        "import gpu, test_gpu, study.commands.check, study.cli;"
        "study.cli.main()"
    )
    path = tiny("seeds: [1]")
    arguments = ["train", path, "--store", path.parent / "runs", "--set", "base.epochs=0.1"]
    done = subprocess.run([sys.executable, "-c", script, *arguments], cwd=ROOT, capture_output=True)
    assert done.returncode == 0, done.stderr


def test_the_gpu_benchmark_runs_on_the_cpu():
    options = "--device cpu --models default --trials 1 --seconds 0 --batches 1"
    printed = subprocess.check_output(
        [sys.executable, "benchmarks/speed/gpu.py", *options.split()], cwd=ROOT
    )
    rows = [line.split(" | ") for line in printed.decode().splitlines()[-2:]]
    assert [row[1] for row in rows] == ["eager", "fixed shapes"]
    assert all(float(row[3].replace(",", "")) > 0 for row in rows)
