"""`epochs: auto` against fixed lengths, and the cost of going on from a kept state.

    python -m benchmarks.speed.convergence FILE STORE --updates 2000 4000 8000
    python -m benchmarks.speed.convergence FILE --extend 8 10

Each run is a `study train` of the file's base. The store keeps them, so more lengths can be added.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile


def train(given, store, length):
    """The trial's row, and the CPU seconds of the whole command."""
    changes = [*given.set, "base.schedule=resumable", f"base.{length}"]
    command = [sys.executable, "-m", "study", "train", given.file, "--store", store, "--json"]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    row = json.loads(subprocess.check_output([*command, *(f"--set={each}" for each in changes)]))
    return row, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def show_lengths(given):
    """Shortest first, so that each run resumes from the state that the last one kept."""
    rows = []
    for length in [*(f"updates={n}" for n in sorted(given.updates)), "epochs=auto"]:
        rows.append(row := train(given, given.store, length)[0])
        text = "{updates_trained} | {valid_perplexity:.3f} | {valid_bleu:.2f} | {test_bleu:.2f}"
        print(f"| {length} | {text.format(**row)} |", flush=True)
    *fixed, auto = rows
    if fixed:
        best = min(row["valid_perplexity"] for row in fixed)
        shortest = next(row for row in fixed if row["valid_perplexity"] <= 1.01 * best)
        print(
            f"auto's perplexity against the best: {auto['valid_perplexity'] / best - 1:+.1%}, for "
            f"{auto['updates_trained'] / shortest['updates_trained']:.2f} times the updates of the "
            "shortest length within 1% of the best."
        )


def show_extension(given):
    shorter, longer = given.extend
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
        train(given, one, f"epochs={shorter}")
        extended, extra = train(given, one, f"epochs={longer}")
        straight, whole = train(given, other, f"epochs={longer}")
    is_same = extended["valid_perplexity"] == straight["valid_perplexity"]
    print(
        f"{extra:.0f} of {whole:.0f} CPU seconds, {extra / whole:.0%}. The same result: {is_same}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file")
    parser.add_argument("store", nargs="?", default="runs")
    parser.add_argument("--set", action="append", default=[])
    parser.add_argument("--updates", nargs="+", type=int, default=[])
    parser.add_argument("--extend", nargs=2, type=float)
    given = parser.parse_args()
    show_extension(given) if given.extend else show_lengths(given)
