"""The time and memory of a report on 2,000 simulated trials, with 2,000 sentences each."""

import tempfile
from pathlib import Path

from benchmarks.scale.measured import study, write_corpus
from benchmarks.statistics.simulation import World
from study.data.builtin import toy
from study.planning.inputs import read_study
from study.planning.planner import plan_study
from study.planning.queue import TrialQueue

SPACE = """
space:
  attention: [local_m, local_p]
  score: [dot, scaled_dot, cosine, general, concat]
  window: [1, 2, 5, 10, 20]
  encoder: [forward, bidirectional]
  layers: [1, 2, 3, 4, 5]
seeds: [1, 2, 3, 4]
"""


def main():
    with tempfile.TemporaryDirectory() as name:
        folder, pairs = Path(name), toy.generate()[0]["train"]
        thirds = {
            s: pairs.select(range(n, 3000, 3)) for n, s in enumerate(("train", "valid", "test"))
        }
        (folder / "big.yaml").write_text(write_corpus(folder, thirds) + SPACE)
        planner = plan_study(read_study(folder / "big.yaml", (), folder / "runs"), repair=True)
        plan, store = planner.plan, planner.store
        TrialQueue(planner).save()
        for task in plan.tasks.values():
            layers = task.values["layers"]
            store.trials.commit(*World().full_trial(task, gain=layers, latency_ms=10.0 * layers))
        _, seconds, peak = study(folder, "report", "big")
        print(f"{len(plan.tasks):,} trials: {seconds:.1f} s, {peak:.0f} MB")


if __name__ == "__main__":
    main()
