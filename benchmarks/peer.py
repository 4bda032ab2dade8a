"""Training and decoding beside OpenNMT-py, in alternating runs on one thread.

python benchmarks/peer.py OPENNMT_PYTHON FOLDER {training,quality,decoding}...

`decoding` uses the reference models that `quality` leaves in FOLDER.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import median

from study.data import multi30k
from study.data.pairs import read_pairs
from study.data.vocabulary import learn_vocabulary
from study.spec.schema import DataSpec


def prepare(folder):
    """Both sides get the same pieces. OpenNMT-py gets them ready cut, which spares it time."""
    spec = DataSpec(corpus="multi30k", source="de", target="en")
    train, valid = (
        read_pairs([name], multi30k.fetch(("de", "en")), spec) for name in ("train", "val")
    )
    vocabulary = learn_vocabulary("bpe", 4000, train.source + train.target)

    def cut(lines):
        return [
            " ".join(vocabulary.pieces[t] for t in tokens) for tokens in vocabulary.encode(lines)
        ]

    files = {
        "train.de": train.source,
        "train.en": train.target,
        "valid.de": valid.source,
        "valid.reference": valid.target,
        "train.source": cut(train.source),
        "train.target": cut(train.target),
        "valid.source": cut(valid.source),
        "vocabulary": [f"{piece}\t1" for piece in vocabulary.pieces[4:]],
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "pieces.model").write_bytes(vocabulary.model)
    for name, lines in files.items():
        (folder / name).write_text("".join(f"{line}\n" for line in lines))


def alternate(options, measure, **arguments):
    pythons = {"ours": sys.executable, "opennmt": options.opennmt_python}
    runs = {side: [] for side in pythons}
    for _ in range(options.rounds):
        for side, python in pythons.items():
            script = Path(__file__).with_name(f"peer_{side}.py")
            command = [python, script, measure, options.folder, json.dumps(arguments)]
            environment = os.environ | {"OMP_NUM_THREADS": "1"}
            done = subprocess.run(command, env=environment, capture_output=True, text=True)
            if done.returncode:
                sys.exit(done.stderr)
            runs[side].append(json.loads(done.stdout.splitlines()[-1]))
    print(measure, arguments)
    for name in runs["ours"][0]:
        ours, theirs = ([run[name] for run in runs[side]] for side in pythons)
        ratios = [one / other for one, other in zip(ours, theirs, strict=True)]
        print(
            f"  {name}: ours {median(ours):.1f}, OpenNMT-py {median(theirs):.1f}, "
            f"ratio {median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("opennmt_python")
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="+", choices=["training", "quality", "decoding"])
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if not (options.folder / "pieces.model").exists():
        prepare(options.folder)
    if "training" in options.parts:
        alternate(options, "throughput", warmup=10, steps=50)
    for recipe in ("defaults", "reference") * ("quality" in options.parts):
        alternate(options, "time_to_bleu", recipe=recipe, goal=30, most_seconds=1200)
    for beam in (1, 5) * ("decoding" in options.parts):
        alternate(options, "decoding", beam=beam)


if __name__ == "__main__":
    main()
