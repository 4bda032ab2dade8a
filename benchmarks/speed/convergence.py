"""`epochs: auto` against fixed lengths, and the cost of going on from a kept state.

    python -m benchmarks.speed.convergence FILE STORE --resumable 8 12 16 --standard 8 12
    python -m benchmarks.speed.convergence FILE --extend 8 10

Each run is a `study train` of the file's base. The store keeps them, so more lengths can be added.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile


def train(given, store, schedule, epochs):
    """The trial's row, and the CPU seconds of the whole command."""
    changes = [*given.set, f"base.schedule={schedule}", f"base.epochs={epochs}"]
    command = [sys.executable, "-m", "study", "train", given.file, "--store", store, "--json"]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    row = json.loads(subprocess.check_output([*command, *(f"--set={each}" for each in changes)]))
    return row, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def show_lengths(given):
    runs = [(name, epochs) for name in ("resumable", "standard") for epochs in vars(given)[name]]
    runs += [("resumable", "auto")]  # last, so that it goes on from a kept state
    perplexities = []
    for schedule, epochs in runs:
        row, _ = train(given, given.store, schedule, epochs)
        perplexities.append(row["valid_perplexity"])
        text = "{epochs_trained:.1f} | {valid_perplexity:.3f} | {valid_bleu:.2f} | {converged}"
        print(f"| {schedule}, {epochs} | {text.format(**row)} |", flush=True)
    *fixed, auto = perplexities
    if fixed:
        print(f"auto against the best fixed length: {auto / min(fixed) - 1:+.1%}")


def show_extension(given):
    shorter, longer = given.extend
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
        train(given, one, "resumable", shorter)
        extended, extra = train(given, one, "resumable", longer)
        straight, whole = train(given, other, "resumable", longer)
    is_same = extended["valid_perplexity"] == straight["valid_perplexity"]
    print(
        f"{extra:.0f} of {whole:.0f} CPU seconds, {extra / whole:.0%}. The same result: {is_same}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file")
    parser.add_argument("store", nargs="?", default="runs")
    parser.add_argument("--set", action="append", default=[])
    for name in ("--resumable", "--standard"):
        parser.add_argument(name, nargs="+", type=float, default=[])
    parser.add_argument("--extend", nargs=2, type=float)
    given = parser.parse_args()
    show_extension(given) if given.extend else show_lengths(given)
