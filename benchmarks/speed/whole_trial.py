"""A whole trial on Multi30k, part by part, at the share that `auto` chooses, and beside Eole.

python -m benchmarks.speed.whole_trial FOLDER [--device cuda] [--updates 2000] [--eole PYTHON]

The model is the reference one of benchmarks/peers/, which Eole has too. Times are wall times.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean

from benchmarks.peers import peer
from benchmarks.peers.peer_ours import RECIPES
from study.execution.gpu_probe.choice import Choice, choose, most_trials_on_a_card
from study.execution.gpu_probe.workload import training_of
from study.execution.in_process import run_trial
from study.execution.machine import usable_cpus
from study.nmt import devices
from study.nmt.training.graphs import CapturedStep
from study.planning.inputs import read_study
from study.planning.planner import plan_study

_TRIALS = 4


def prepared(store, updates, resources, seed):
    base = {name: value for name, value in RECIPES["reference"].items() if name != "epochs"}
    study = {"data": {"corpus": "multi30k"}, "base": base | {"updates": updates}}
    inputs = read_study(study | {"resources": resources, "seeds": [seed]}, (), store)
    plan = plan_study(inputs, repair=True).plan
    (task,) = plan.tasks.values()
    data = plan.study.configs[task.config_id].data
    plan.corpus.tokens(data).save_all(1)
    return task, plan.corpus.load(data), plan.spec, inputs.store.trials


def timing(method, seconds):
    def timed(*arguments):
        started = time.perf_counter()
        result = method(*arguments)
        seconds.append(time.perf_counter() - started)
        return result

    return timed


def trial(store, updates, resources, seed):
    """Say when it is ready, wait for a line, and then print its times."""
    capture, given = [], prepared(store, updates, resources, seed)
    for name in ("_warm_up", "_capture"):
        setattr(CapturedStep, name, timing(getattr(CapturedStep, name), capture))
    if resources["gpus"]:
        devices.limit_gpu_share(resources["gpus"])
    print("ready", flush=True)
    sys.stdin.readline()
    started, record = time.perf_counter(), run_trial(*given)
    if record.error:
        sys.exit(record.error)
    training = record.training
    parts = {
        "Training": training.step_seconds - sum(capture),
        "Capture": sum(capture),
        "Validation": training.seconds - training.step_seconds,
        "Evaluation": record.evaluation_seconds,
        "The whole trial": time.perf_counter() - started,
    }
    print(json.dumps([parts, training.tokens]))


def together(store, updates, resources, trials):
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [sys.executable, "-m", "benchmarks.speed.whole_trial", "--trial"]
    processes = [
        subprocess.Popen([*command, json.dumps([store, updates, resources, seed])], **options)
        for seed in range(1, trials + 1)
    ]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        print("go", file=process.stdin, flush=True)
    return [json.loads(process.communicate()[0]) for process in processes]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="for Eole's files")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--updates", type=int, default=2000)
    parser.add_argument("--eole", dest="peers_python", help="the Python of its environment")
    given = parser.parse_args()
    devices.check_device(given.device)
    with tempfile.TemporaryDirectory() as store:
        task, data, spec, _ = prepared(store, given.updates, {}, 1)
        choice, gpus = Choice(), 0
        if given.device == "cuda":
            most = most_trials_on_a_card(spec.resources, _TRIALS, 1, usable_cpus())
            choice = choose(training_of(task.settings, {}, data, "cuda"), spec.resources, most)
            gpus = 1 / choice.trials
        resources = {"gpus": gpus, "cuda_graphs": choice.cuda_graphs}
        results = together(store, given.updates, resources, choice.trials)
    print(f"{devices.describe(given.device)}. {choice.reason}")
    for name in results[0][0]:
        print(f"| {name} | {fmean(parts[name] for parts, _ in results):.1f} s |")
    rate = sum(tokens / parts["Training"] for parts, tokens in results)
    print(f"Target tokens a second of training, in all: {rate:,.0f}")
    if given.peers_python:
        peer.prepare(given.folder / "reference")
        length = {"warmup": 10, "steps": given.updates, "device": given.device, "by_wall": True}
        eole = peer.run(given, "eole", "reference", "training", **length)["tokens_per_second"]
        print(f"Eole, alone on the device: {eole:,.0f}. Ours is {rate / eole:.2f} times as fast.")


if __name__ == "__main__":
    trial(*json.loads(sys.argv[2])) if sys.argv[1:2] == ["--trial"] else main()
