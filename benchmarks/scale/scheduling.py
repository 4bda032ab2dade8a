"""What a sweep costs besides its trials.

python -m benchmarks.scale.scheduling 100 1000
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.scale.measured import study, write_corpus
from study.data.builtin import toy
from study.execution.machine import usable_cpus
from study.store.records import seconds_spent
from study.store.store import Store

TINY = "base: {attention: none, hidden_size: 4, embedding_size: 4, epochs: 1, beam_size: 1}\n"


def measure(trials):
    with tempfile.TemporaryDirectory() as name:
        folder, pairs = Path(name), toy.generate()[0]["train"]
        shortest = sorted(range(len(pairs)), key=lambda row: len(pairs.source[row]))
        sizes = {"train": shortest[:8], "valid": shortest[8:9], "test": shortest[9:10]}
        data = write_corpus(folder, {split: pairs.select(rows) for split, rows in sizes.items()})
        (folder / "tiny.yaml").write_text(f"{data}{TINY}seeds: {list(range(trials))}")
        _, seconds, _ = study(folder, "run", "tiny.yaml")
        store = Store(folder / "runs")
        records = store.trials.load(None)
        commits = sorted(
            (entry.modified, entry.folder.removeprefix("trials/"))
            for entry in store.files.entries("trials", "record.json", recursive=True)
        )[10:]  # by then, every worker has imported torch
        between = (commits[-1][0] - commits[0][0]) * usable_cpus()
        working = seconds_spent(records[trial_id] for _, trial_id in commits[1:])
        idle = (between - working) / (len(commits) - 1)
        print(f"{trials} trials: {seconds:.0f} s; {1000 * idle:.0f} ms of a worker lost for each")


if __name__ == "__main__":
    for count in sys.argv[1:]:
        measure(int(count))
