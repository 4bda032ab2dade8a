"""The product's stopping rule on recorded learning curves (Zhang and Duh 2024).

python -m benchmarks.statistics.stopping CURVES.jsonl.gz
"""

import argparse
import gzip
import json
import random
from collections import defaultdict, deque
from statistics import fmean

from study.planning.halving import Halving

CONFIGS = 40


def replay(curves, workers):
    """The best perplexity among the trials that finish, and the checkpoints trained in all."""
    halving, waiting, running = Halving(), deque(enumerate(curves)), deque()
    finished, trained = [], 0
    while waiting or running:
        while waiting and len(running) < workers:
            running.append((*waiting.popleft(), []))
        trial, curve, scores = running.popleft()
        scores.append(-curve[len(scores)])
        trained += 1
        if len(scores) == len(curve):
            halving.note(trial, scores)
            finished.append(min(curve))
        elif not halving.should_stop(trial, scores):
            running.append((trial, curve, scores))
    return min(finished, default=float("inf")), trained


def measure(curves, draws, workers):
    kept, shares = [], []
    for seed in range(draws):
        drawn = random.Random(seed).sample(curves, CONFIGS)
        best, trained = replay(drawn, workers)
        kept.append(best <= 1.01 * min(map(min, drawn)))
        shares.append(trained / sum(map(len, drawn)))
    return fmean(kept), fmean(shares)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("curves")
    parser.add_argument("--draws", type=int, default=500)
    parser.add_argument("--workers", type=int, default=4)
    options = parser.parse_args()
    by_corpus = defaultdict(list)
    with gzip.open(options.curves) as lines:
        for row in map(json.loads, lines):
            by_corpus[row["corpus"]].append(row["perplexity"])
    found = {name: measure(own, options.draws, options.workers) for name, own in by_corpus.items()}
    found["mean"] = [fmean(column) for column in zip(*found.values(), strict=True)]
    for name, (kept, share) in found.items():
        print(
            f"{name}: within 1% of the best in {kept:.1%} of draws, for {share:.1%} of the training"
        )


if __name__ == "__main__":
    main()
