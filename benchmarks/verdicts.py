"""False verdicts and power, by running the product's own comparisons on simulated studies.

python benchmarks/verdicts.py [--studies 1000]
"""

import argparse
import tempfile
from pathlib import Path

from simulation import World

from study.analysis.comparisons import Comparisons
from study.analysis.results import Results
from study.data.corpus import read_corpus
from study.designs import read_study
from study.store.store import Store
from study.sweep.planning import plan_study

DESIGNS = {
    "two configs": "space: {attention: [global, local_m]}",
    "ablation of ten arms": "design: ablation\nspace: {layers: [2, 3, 4, 5, 6, 7, 8, 9, 10, 11]}",
    "grid of 12": "space: {layers: [1, 2, 3], cell: [lstm, gru], encoder: [forward, reversed]}",
}


class _InMemory:
    """Stands in for a store, to save writing millions of files."""

    def __init__(self, study, simulated):
        self._study, self._simulated = study, simulated
        self.files, self.trials = None, self

    def study(self, name):
        return self._study

    def records_of(self, study):
        return {key: record for key, (record, _) in self._simulated.items()}

    def outputs(self, record, texts):
        return self._simulated[record.task.trial_id][1]


def simulate(design, studies, gain=0.0, noisier=1.0):
    """Each study's verdicts. The last config has the gain, and seeds `noisier` times as wide."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "simulated.yaml")
        path.write_text(f"data: {{corpus: toy, limit: 100}}\n{DESIGNS[design]}")
        file = read_study(path)
        plan = plan_study(file, read_corpus(file), Store(folder, create=True), repair=False).plan
    last = list(plan.study.configs)[-1]
    for number in range(studies):
        world = World(number)
        simulated = {
            key: world.trial(task, *((gain, 0.5 * noisier) if task.config_id == last else ()))
            for key, task in plan.tasks.items()
        }
        comparisons = Comparisons(Results.load(_InMemory(plan.study, simulated), "simulated"))
        yield [found.result.verdict for found in comparisons.planned + comparisons.effects]


def false_rate(design, studies, noisier=1.0):
    verdicts = simulate(design, studies, noisier=noisier)
    return sum(set(found) != {"inconclusive"} for found in verdicts) / studies


def power(gain, studies):
    verdicts = simulate("ablation of ten arms", studies, gain)
    return sum(found[-1] == "better" for found in verdicts) / studies


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=1000)
    count = parser.parse_args().studies
    for name in DESIGNS:
        rates = false_rate(name, count), false_rate(name, count, noisier=4)
        print(
            f"{name}: false {rates[0]:.1%}; with one config 4 times as noisy {rates[1]:.1%}",
            flush=True,
        )
    for bleu in (1, 2, 3):
        print(f"power at {bleu} BLEU: {power(bleu, count // 2):.0%}", flush=True)
