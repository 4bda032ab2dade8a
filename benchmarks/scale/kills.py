"""Kill a study's driver or a worker at random moments, then count lost and repeated trials.

python -m benchmarks.scale.kills [--kills 50]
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

from benchmarks.scale.measured import study, workers_under
from study import load_table
from study.store.store import Store

STUDY = """
data: {corpus: toy, limit: 600}
base: {hidden_size: 48, embedding_size: 24, learning_rate: 0.02, dropout: 0, beam_size: 1,
  epochs: auto, max_epochs: 30}
design: ablation
space: {attention: local_p, encoder: reversed}
settle: {margin: 3, max_seeds: 5}
checkpoint_seconds: 0.5
"""


def harass(folder, kills, trials, source):
    """Kills are spread over the study's trials. One in four may land during a start."""
    command = [sys.executable, "-m", "study", "run", "kills.yaml"]
    done, driver = Counter(), None

    def checkpoints():
        return set(folder.glob("runs/checkpoints/*/0*"))

    while done.total() < kills:
        driver = driver or psutil.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)
        before, is_early = checkpoints(), source.random() < 0.25
        due = (trials - 3) * done.total() // kills
        while not is_early and driver.poll() is None:
            if checkpoints() - before and len([*folder.glob("runs/weights/*")]) >= due:
                break
            time.sleep(0.2)
        time.sleep(source.uniform(0, 6 if is_early else 1))
        if driver.poll() == 0:
            return done
        if driver.poll() is not None:  # a trial lost too many workers, and the next run retries it
            driver = None
            continue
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
        trials = study(folder, "run", "kills.yaml", "--store", "calm")[0]["trained"]
        print(f"unbroken: {trials} trials", flush=True)
        done = harass(Path(folder), kills, trials, random.Random(0))
        study(folder, "run", "kills.yaml")
        stores = [Store(Path(folder, name)) for name in ("runs", "calm")]
        killed, calm = (store.records_of(store.study("kills")) for store in stores)
        entries = stores[0].files.entries("trials", "record.json", recursive=True)
        errors = [json.loads(stores[0].files.get(entry.path))["error"] for entry in entries]
        saved = stores[0].files.entries("weights", recursive=True)
        completed = [key for key in calm if key in killed and killed[key].status == "completed"]

        def outcome(store, record):
            from study.nmt.tensors import from_bytes

            weights = from_bytes(store.trials.weights(record))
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
