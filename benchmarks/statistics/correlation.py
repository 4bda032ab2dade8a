"""How far a study's arms go together with its base, seed by seed.

python -m benchmarks.statistics.correlation STORE NAME, for an ablation with several seeds
"""

import sys

import numpy as np

from study.analysis.comparing.comparisons import Comparisons
from study.analysis.loading import load_results
from study.store.store import Store


def correlation(first, second):
    """Over seeds, which are the rows, and summed over any columns."""
    first, second = first - first.mean(0), second - second.mean(0)
    return (first * second).sum() / np.sqrt(np.square(first).sum() * np.square(second).sum())


def main(store, name):
    comparisons = Comparisons(load_results(Store(store), name))
    print("| Arm | Deviation | Of it, luck on single sentences | Correlation | That of the luck |")
    for question in comparisons.planned:
        sides = [
            comparisons.reader.sample(side, question.scope) for side in (question.a, question.b)
        ]
        arm, base = (side.on({*sides[0].seeds} & {*sides[1].seeds}) for side in sides)
        figures = (
            arm.scores.std(ddof=1),
            np.sqrt(arm.influences.var(0, ddof=1).sum()),
            correlation(arm.scores, base.scores),
            correlation(arm.influences, base.influences),
        )
        print(f"| {question.a.label} | {' | '.join(f'{each:.2f}' for each in figures)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
