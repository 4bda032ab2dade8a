"""The share of workers' time that goes to training and evaluating, in a sweep of 24 short trials.

python -m benchmarks.scale.utilization EPOCHS

Choose EPOCHS of Multi30k so that a trial takes about a minute. The clock runs for the whole
command: reading the data, starting Ray and writing the report all count as time lost.
"""

import json
import sys
import tempfile
from pathlib import Path

from benchmarks.beside import PLAIN
from benchmarks.scale.measured import study
from study.execution.machine import usable_cpus
from study.store.records import seconds_spent
from study.store.store import Store

GRID = """
data: {corpus: multi30k, source: de, target: en}
space: {attention: [global, local_m], score: [dot, general], encoder: [reversed, bidirectional]}
"""


def measure(epochs):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        base = PLAIN | {"hidden_size": 128, "vocab_size": 2000, "epochs": epochs}
        (folder / "sweep.yaml").write_text(f"{GRID}base: {json.dumps(base)}")
        _, seconds, _ = study(folder, "run", "sweep.yaml")
        records = Store(folder / "runs").trials.load(None).values()
        working = seconds_spent(records)
        print(
            f"{len(records)} trials of {working / len(records):.0f} s on {usable_cpus()} workers "
            f"in {seconds:.0f} s: {working / seconds / usable_cpus():.1%} of their time"
        )


if __name__ == "__main__":
    measure(float(sys.argv[1]))
