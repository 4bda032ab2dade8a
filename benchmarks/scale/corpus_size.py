"""Time and memory against the size of the corpus, and whether a node's trials share it.

python -m benchmarks.scale.corpus_size 100000 1000000
"""

import contextlib
import random
import sys
import tempfile
import threading
from pathlib import Path

import psutil

from benchmarks.scale.measured import study, workers_under, write_corpus
from study.data.builtin import multi30k
from study.data.pairs import Pairs
from study.data.readers.reading import read_pairs
from study.spec.schema import DataSpec


def grow(pairs, size):
    """New pairs, each two real ones joined, which makes them about as long as WMT's."""
    draws = [random.Random(row).sample(range(len(pairs)), 2) for row in range(size)]
    sides = pairs.source, pairs.target
    return Pairs(*([f"{side[a]} {side[b]}" for a, b in draws] for side in sides))


def watch_workers(peaks, done):
    while not done.wait(0.5):
        for process in workers_under(psutil.Process()):
            with contextlib.suppress(psutil.Error):
                memory = process.memory_info()
                peaks.append((memory.rss - memory.shared) / 2**20)


def measure(size):
    spec, home = DataSpec(corpus="multi30k", source="de", target="en"), multi30k.fetch(("de", "en"))
    splits = {split: read_pairs([name], home, spec) for split, name in multi30k.PREFIXES.items()}
    splits = {split: pairs.spread(20) for split, pairs in splits.items()} | {
        "train": grow(splits["train"], size)
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        recipe = f"base: {{epochs: {1000 / size}, beam_size: 1}}\nseeds: [1, 2]\n"
        (folder / "large.yaml").write_text(write_corpus(folder, splits) + recipe)
        peaks, done = [], threading.Event()
        threading.Thread(target=watch_workers, args=(peaks, done), daemon=True).start()
        _, seconds, peak = study(folder, "run", "large.yaml")
        done.set()
        stored = {
            part: sum(f.stat().st_size for f in (folder / "runs" / part).rglob("*")) / 2**20
            for part in ("texts", "vocabularies")
        }
        print(
            f"{size:,} pairs: {seconds:.0f} s, driver {peak:.0f} MB, a worker's own memory "
            f"{max(peaks):.0f} MB, text {stored['texts']:.0f} MB, "
            f"tokens {stored['vocabularies']:.0f} MB",
            flush=True,
        )


if __name__ == "__main__":
    for count in sys.argv[1:]:
        measure(int(count))
