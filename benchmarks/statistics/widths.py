"""The widest of many intervals, against the median of Welch's with the same correction.

python -m benchmarks.statistics.widths [INTERVALS], on three seeds of equal configs
"""

import logging
import sys

import numpy as np
from scipy.stats import ttest_ind

from benchmarks.statistics.scenarios import TEN_EQUAL, TWO
from benchmarks.statistics.verdicts import simulate

SHAPES = {"Two configs": (TWO, 1), "Ten arms": (TEN_EQUAL, 9)}


def widths(scenario, studies):
    """Of our intervals, and of Welch's."""
    for comparisons in simulate(scenario, studies):
        for question, result in comparisons.planned.items():
            scores = (side.scores("test_bleu") for side in (question.a, question.b))
            welch = ttest_ind(*scores, equal_var=False).confidence_interval(1 - question.level)
            yield result.high - result.low, welch.high - welch.low


def main(intervals=10_000):
    logging.disable()
    for name, (scenario, comparisons) in SHAPES.items():
        ours, welch = np.array([*widths(scenario, -(-int(intervals) // comparisons))]).T
        ratios = ours / np.median(welch)
        print(f"{name}: median {np.median(ratios):.2f}, widest {max(ratios):.2f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
