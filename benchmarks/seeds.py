"""How often seeds of one config are called different, by sacreBLEU's bootstrap and by us.

python benchmarks/seeds.py STORE NAME, for a study whose best config has six seeds
"""

import sys
from itertools import combinations

from sacrebleu.metrics import BLEU
from sacrebleu.significance import PairedTest

from study.analysis.results import Results
from study.analysis.statistics import Sample, SeedNoise, judge
from study.metrics import aggregate
from study.store.store import Store


def main(store, name):
    results = Results.load(Store(store), name)
    records = results.contenders[0].trials[:6]
    outputs = [results.store.trials.outputs(record) for record in records]
    print("test BLEU:", ", ".join(f"{record.metrics['test_bleu']:.2f}" for record in records))
    chances = []
    for pair in combinations(outputs, 2):
        systems = [(str(number), found.hypotheses["test"]) for number, found in enumerate(pair)]
        metrics = {"BLEU": BLEU(references=[results.dataset.pairs("test").target])}
        test = PairedTest(systems, metrics, None, test_type="bs", n_samples=1000)
        chances.append(test()[1]["BLEU"][1].p_value)
    print(f"sacreBLEU: {sum(p < 0.05 for p in chances)} of {len(chances)} pairs of seeds differ")
    verdicts = []
    for others in combinations(range(1, 6), 2):
        halves = [0, *others], [row for row in range(1, 6) if row not in others]
        a, b = (
            Sample.from_sentences(
                [outputs[row].statistics["test_bleu"] for row in half], aggregate.bleu
            )
            for half in halves
        )
        verdicts.append(judge([(1, a), (-1, b)], SeedNoise.pooled([a.scores, b.scores]), 1).verdict)
    called = sum(verdict != "inconclusive" for verdict in verdicts)
    print(f"nmt-study: {called} of {len(verdicts)} splits into two sets of three differ")


if __name__ == "__main__":
    main(*sys.argv[1:])
