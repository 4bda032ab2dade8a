"""What other studies' trials in a store cost each command: none of them against 20,000.

    python -m benchmarks.scale.foreign_trials [--trials 20000]

They are simulated, on the same data, in studies of 1,000. The commands find their work done.
"""

import argparse
import shutil
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.scale.measured import study, write_corpus
from benchmarks.statistics.simulation import World
from study.data.builtin import toy
from study.planning.inputs import read_study
from study.planning.planner import plan_study
from study.planning.queue import TrialQueue

BASE = "base: {hidden_size: 16, embedding_size: 16, epochs: 0.1, beam_size: 1}\n"
FILES = {
    "grid": "space: {attention: [global, none]}\nseeds: [1]",
    "search": "design: search\nspace: {dropout: {low: 0, high: 0.5}}\nbudget: {configs: 3}",
    "other": f"space: {{layers: [2, 3, 4, 5], beam_size: {[*range(1, 51)]}}}\nseeds: [1,2,3,4,5]",
}
COMMANDS = "train grid.yaml", "run grid.yaml", "status grid", "plan search.yaml --no-estimate"


def simulate(path, store, *overrides):
    planner = plan_study(read_study(path, overrides, store), repair=True)
    TrialQueue(planner).save()
    world = World(0, 20)
    for task in planner.plan.tasks.values():
        planner.store.trials.commit(*world.full_trial(task))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20_000)
    trials = parser.parse_args().trials
    with tempfile.TemporaryDirectory() as name:
        folder, pairs = Path(name), toy.generate()[0]["train"]
        rows = {"train": range(40, 400), "valid": range(20), "test": range(20, 40)}
        data = write_corpus(folder, {split: pairs.select(own) for split, own in rows.items()})
        for stem, text in FILES.items():
            (folder / f"{stem}.yaml").write_text(data + BASE + text)
        simulate(folder / "grid.yaml", folder / "alone")
        store = shutil.copytree(folder / "alone", folder / "shared")
        for n in range(trials // 1000):
            simulate(folder / "other.yaml", store, f"name=other{n}", f"base.clip_norm={10 + n}")
        for command in COMMANDS:
            rounds = [
                [study(folder, *command.split(), "--store", to)[1] for to in ("alone", "shared")]
                for _ in range(3)
            ]
            alone, shared = map(median, zip(*rounds, strict=True))
            print(f"{command}: {alone:.1f} s alone, and {shared:.1f} s beside {trials:,} trials")


if __name__ == "__main__":
    main()
