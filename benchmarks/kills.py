"""Kill a study's driver or a worker at random moments, then count lost and repeated trials.

python benchmarks/kills.py [--kills 50]
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil
from measured import study, workers_under

from study import load_table
from study.store.store import Store

STUDY = """
data: {corpus: toy, limit: 1500}
base: {hidden_size: 32, embedding_size: 16, learning_rate: 0.02, epochs: auto, max_epochs: 14,
  beam_size: 1}
design: ablation
space: {attention: [local_p, hard], encoder: reversed}
settle: {margin: 5, max_seeds: 5}
checkpoint_seconds: 0.5
"""


def harass(folder, kills, source):
    """A kill in four lands at any moment of a start, and the others soon after some progress."""
    command = [sys.executable, "-m", "study", "run", "kills.yaml"]
    done, driver = Counter(), None
    while done.total() < kills:
        driver = driver or psutil.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)
        before, is_early = set(folder.glob("runs/checkpoints/*/0*")), source.random() < 0.25
        while not is_early and driver.poll() is None:
            if set(folder.glob("runs/checkpoints/*/0*")) - before:
                break
            time.sleep(0.5)
        time.sleep(source.uniform(0, 8 if is_early else 4))
        if driver.poll() is not None:
            return done
        if (workers := workers_under(driver)) and source.random() < 0.75:
            source.choice(workers).kill()
            done["worker"] += 1
        else:
            driver.kill()
            driver.wait()
            done["driver"], driver = done["driver"] + 1, None
    if driver:
        driver.wait()
    return done


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    kills = parser.parse_args().kills
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kills.yaml").write_text(STUDY)
        done = harass(Path(folder), kills, random.Random(0))
        study(folder, "run", "kills.yaml")
        study(folder, "run", "kills.yaml", "--store", "calm")
        stores = [Store(Path(folder, name)) for name in ("runs", "calm")]
        killed, calm = (store.records_of(store.study("kills")) for store in stores)
        entries = stores[0].files.entries("trials", "record.json", recursive=True)
        errors = [json.loads(stores[0].files.get(entry.path))["error"] for entry in entries]
        saved = stores[0].files.entries("weights", recursive=True)
        completed = [key for key in calm if key in killed and killed[key].status == "completed"]

        def outcome(store, record):
            from study.nmt.tensors import from_bytes

            weights = from_bytes(store.trials.weights(record))[0]
            return record.metrics["test_bleu"], {name: w.tolist() for name, w in weights.items()}

        differing = sum(
            outcome(stores[0], killed[k]) != outcome(stores[1], calm[k]) for k in completed
        )
        print(
            f"kills: {dict(done)}; planned {len(calm)}, lost {len(calm) - len(completed)}, "
            f"recorded twice {errors.count(None) - len(completed)}, "
            f"trained twice {len(saved) - len(killed)}, "
            f"differing from an uninterrupted run {differing}"
        )
        verdicts = [load_table("kills", "comparisons", store=s.files.location) for s in stores]
        is_same = killed.keys() == calm.keys() and verdicts[0].equals(verdicts[1])
        print(f"the same trials and verdicts: {is_same}")
        print("converged before the cap:", sum(bool(r.training.converged) for r in calm.values()))
        print("failures recorded on the way:", [error for error in errors if error])


if __name__ == "__main__":
    main()
