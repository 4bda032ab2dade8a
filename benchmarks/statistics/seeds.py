"""False verdicts on real noise: the seeds of one config, split into two sides in many ways.

python -m benchmarks.statistics.seeds STORE NAME, for a study whose best config has twelve seeds
"""

import sys
from dataclasses import replace
from itertools import combinations
from statistics import fmean, stdev

import numpy as np
from sacrebleu.metrics import BLEU
from sacrebleu.significance import PairedTest

from study.analysis.comparing.samples import SampleReader, Scope
from study.analysis.loading import load_results
from study.spec.measures import MEASURES
from study.stats.corrections import at_each_look, level_against_a_base
from study.stats.seed_noise import SeedNoise
from study.stats.verdicts import judge
from study.store.store import Store

SPLITS = 2000
SHAPES = {  # the number of sides, and each look's seeds for a side
    "two sides of three": (2, [3]),
    "two sides of six": (2, [6]),
    "a base and three arms of three": (4, [3]),
    "two sides, with looks at 2, 4 and 6": (2, [2, 4, 6]),
}


def bootstrap_rate(results, records):
    outputs = [results.reader.translations(record).hypotheses["test"] for record in records]
    metrics = {"BLEU": BLEU(references=[results.reader.pairs("test").target])}
    tests = (
        PairedTest([*zip("ab", pair, strict=True)], metrics, None, "bs", n_samples=1000)
        for pair in combinations(outputs, 2)
    )
    return fmean(test()[1]["BLEU"][1].p_value < 0.05 for test in tests)


def has_false_verdict(sample, seeds, sides, looks):
    corrections = at_each_look(sides - 1, level_against_a_base(sides - 1), looks)
    for count, correction in zip(looks, corrections, strict=True):
        base, *arms = samples = [
            replace(sample.on(seeds[side::sides][:count]), family=str(side))
            for side in range(sides)
        ]
        noise = SeedNoise(samples, MEASURES["test_bleu"].near, base.family if arms[1:] else None)
        verdicts = (judge([(1, arm), (-1, base)], noise, correction) for arm in arms)
        if any(verdict.is_significant for verdict in verdicts):
            return True
    return False


def main(store, name):
    results = load_results(Store(store), name)
    config, reader = (
        results.contenders[0],
        SampleReader(results.reader, results.spec),
    )
    sample = reader.sample(config, Scope.of("test_bleu"))
    scores = sample.scores
    print(f"test BLEU from {min(scores):.2f} to {max(scores):.2f}, deviation {stdev(scores):.2f}")
    random = np.random.default_rng(0)
    for shape, (sides, looks) in SHAPES.items():
        orders = (random.permutation(sample.seeds).tolist() for _ in range(SPLITS))
        rate = fmean(has_false_verdict(sample, seeds, sides, looks) for seeds in orders)
        print(f"{shape}: a false verdict in {rate:.1%} of {SPLITS:,} splits", flush=True)
    rate = bootstrap_rate(results, config.trials)
    print(f"sacreBLEU's paired bootstrap calls {rate:.0%} of the pairs of seeds different")


if __name__ == "__main__":
    main(*sys.argv[1:])
