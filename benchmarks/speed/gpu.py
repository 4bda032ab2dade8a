"""Training speed on one card: eager against CUDA graphs, and one to eight trials sharing it.

    python -m benchmarks.speed.gpu [--device cuda] [--models default cluster] [--trials 1 2 4 8]

Each trial is a process, held to its share of the card's memory as in a study. All warm up, and
are then timed together. The sentences are random, of 10 to 30 tokens. With `--device cpu` nothing
is captured, and the figures show only that the benchmark runs.
"""

import argparse
import json
import os
import subprocess
import sys
from contextlib import ExitStack
from itertools import product

from benchmarks.speed.launches import CLUSTER
from study.errors import InputError
from study.nmt import devices
from study.nmt.checks import speed
from study.spec.current_defaults import current_defaults

MODELS = {
    "default": {},
    "cluster": CLUSTER,
    "cluster-local": CLUSTER | {"attention": "local_p"},
}


def trial(model, cuda_graphs, trials, device, seconds, batches):
    """Say when it is warm, wait for a line, and then print its speed and memory."""
    if device != "cpu":
        devices.limit_gpu_share(1 / trials)
    trainer = speed.warm_trainer(
        current_defaults().resolve(MODELS[model]), device, batches, cuda_graphs
    )
    print("warm", flush=True)
    if sys.stdin.readline():
        print(json.dumps([speed.tokens_per_second(trainer, seconds), speed.peak_memory_mb(device)]))


def together(model, cuda_graphs, trials, given):
    """Each trial's speed and memory, or None if one failed, as for lack of memory."""
    arguments = [model, cuda_graphs, trials, given.device, given.seconds, given.batches]
    command = [sys.executable, __file__, "--trial", json.dumps(arguments)]
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with ExitStack() as stack:
        processes = [
            stack.enter_context(
                subprocess.Popen(command, env=os.environ | {"OMP_NUM_THREADS": "1"}, **options)
            )
            for _ in range(trials)
        ]
        if not all(process.stdout.readline() for process in processes):
            return None
        for process in processes:
            print("go", file=process.stdin, flush=True)
        replies = [process.stdout.readline() for process in processes]
    return [*map(json.loads, replies)] if all(replies) else None


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=["default", "cluster"])
    parser.add_argument("--trials", nargs="+", type=int, default=[1, 2, 4, 8])
    parser.add_argument("--seconds", type=float, default=10, help="timed, for each row")
    parser.add_argument("--batches", type=int, default=20, help="that each trial repeats")
    given = parser.parse_args()
    try:
        devices.check_device(given.device)
    except InputError as error:
        parser.error(str(error))
    print(f"{devices.describe(given.device)}, torch {devices.torch_version()}\n")
    print("| Model | Step | Trials | Target tokens a second, in all | MB for each |")
    print("| --- | --- | ---: | ---: | ---: |")
    status = 0
    for model, trials, cuda_graphs in product(given.models, given.trials, (False, True)):
        figures = "failed | "
        if results := together(model, cuda_graphs, trials, given):
            rates, memories = zip(*results, strict=True)
            figures = f"{sum(rates):,.0f} | {max(memories):,.0f}"
        status |= results is None
        captured = "graphs" if given.device == "cuda" else "fixed shapes"
        print(
            f"| {model} | {captured if cuda_graphs else 'eager'} | {trials} | {figures} |",
            flush=True,
        )
    return status


if __name__ == "__main__":
    sys.exit(trial(*json.loads(sys.argv[2])) if sys.argv[1:2] == ["--trial"] else main())
