"""Training and decoding beside OpenNMT-py and Eole, in alternating runs on one thread.

python -m benchmarks.peers.peer PEERS_PYTHON FOLDER [training] [decoding] [transformer] [precision]

The first call trains each side to 30 BLEU, untimed, and keeps the models and the counts of tokens
in FOLDER. A run that long is too exposed to a machine's drift to be timed whole, so the
time to 30 BLEU is the count over the speed in short, alternating runs.
"""

import argparse
import json
import math
import os
import subprocess
import sys
from collections import defaultdict
from itertools import product
from pathlib import Path
from statistics import median

from study.data.builtin import multi30k
from study.data.readers.reading import read_pairs
from study.data.vocabulary import learn_vocabulary
from study.spec.schema import DataSpec

PIECES = {"plain": 2000, "reference": 4000, "quick": 2000, "transformer": 4000}
PEERS = ("opennmt", "eole")
PEER_BATCH_TOKENS = {1: (2048, 8192), 5: (1024, 2048)}  # by the size of the beam
RUNS = [("quick", "ours"), *(("reference", side) for side in ("ours", *PEERS))]


def prepare(folder):
    if not (folder / "pieces.model").exists():
        spec, home = (
            DataSpec(corpus="multi30k", source="de", target="en"),
            multi30k.fetch(("de", "en")),
        )
        train, valid = (read_pairs([name], home, spec) for name in ("train", "val"))
        write_pieces(folder, PIECES[folder.name], train, valid)


def write_pieces(folder, pieces, train, valid):
    """All sides get the same pieces. The peers get them ready cut, which spares them time."""
    vocabulary = learn_vocabulary("bpe", pieces, train.source + train.target)

    def cut(lines):
        return [
            " ".join(vocabulary.pieces[t] for t in tokens) for tokens in vocabulary.encode(lines)
        ]

    files = {
        "train.de": train.source,
        "train.en": train.target,
        "train.source": cut(train.source),
        "train.target": cut(train.target),
        "valid.de": valid.source,
        "valid.reference": valid.target,
        "valid.source": cut(valid.source),
        "vocabulary": [f"{piece}\t1" for piece in vocabulary.pieces[4:]],
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, lines in files.items():
        (folder / name).write_text("".join(f"{line}\n" for line in lines))
    (folder / "pieces.model").write_bytes(vocabulary.model)


def run(options, side, recipe, measure, **arguments):
    python = sys.executable if side == "ours" else options.peers_python
    script = Path(__file__).with_name(f"peer_{side}.py")
    command = [python, script, measure, options.folder / recipe, json.dumps(arguments)]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def show(name, ours, theirs):
    ratios = [one / other for one, other in zip(ours, theirs, strict=True)]
    print(
        f"{name}: ours {median(ours):.1f}, the peer {median(theirs):.1f}, "
        f"ratio {median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})",
        flush=True,
    )


def show_all(title, ours, theirs):
    for name in ours[0]:
        show(f"{title}, {name}", [run[name] for run in ours], [run[name] for run in theirs])


def train_once(options, side, recipe, **limits):
    """The JSON of its training, which is kept in the folder."""
    if not (path := options.folder / recipe / f"{side}.json").exists():
        path.write_text(json.dumps(run(options, side, recipe, "learning", **limits)))
    return path.read_text()


def learning(options):
    for recipe, side in [*RUNS[:2], ("reference", options.peer)]:
        found = train_once(options, side, recipe, goal=30, most_tokens=2_500_000)
        print(recipe, side, found, flush=True)


def training(options):
    learning(options)
    runs = defaultdict(list)
    for _, (recipe, side) in product(range(options.rounds), RUNS):
        runs[recipe, side].append(run(options, side, recipe, "training", warmup=10, steps=40))

    def seconds_to_goal(recipe, side):
        learned = json.loads((options.folder / recipe / f"{side}.json").read_text())
        tokens = learned["tokens"] if learned["reached"] else math.nan
        return [tokens / each["tokens_per_second"] for each in runs[recipe, side]]

    for peer in PEERS:
        show_all(peer, runs["reference", "ours"], runs["reference", peer])
    for recipe in ("reference", "quick"):
        seconds = seconds_to_goal(recipe, "ours"), seconds_to_goal("reference", options.peer)
        show(f"{options.peer}, against our {recipe} recipe, CPU seconds to 30 BLEU", *seconds)


def decoding(options):
    """The peer is tried at several sizes of batch, since its speed depends on that."""
    learning(options)
    for beam, sizes in PEER_BATCH_TOKENS.items():
        ours, theirs = [], defaultdict(list)
        for _ in range(options.rounds):
            ours.append(run(options, "ours", "reference", "decoding", beam=beam))
            for peer, size in product([options.peer], sizes):
                search = {"beam": beam, "batch_tokens": size}
                theirs[peer, size].append(run(options, peer, "reference", "decoding", **search))
        for (peer, size), runs in theirs.items():
            show_all(f"{peer}, a beam of {beam}, its batches of {size} tokens", ours, runs)


def transformer(options):
    """Eole trains with Adam. Muon, our Transformer's default, does more work in a step."""
    ours, theirs, length = defaultdict(list), [], {"warmup": 10, "steps": 40}
    for _ in range(options.rounds):
        theirs.append(run(options, "eole", "transformer", "training", **length))
        for optimizer in ("adam", "muon"):
            own = run(options, "ours", "transformer", "training", optimizer=optimizer, **length)
            ours[optimizer].append(own)
    for optimizer, runs in ours.items():
        show_all(f"eole, against our {optimizer}", runs, theirs)


def precision(options):
    """For a CPU with bf16. Each side runs under torch's autocast."""
    runs, length = defaultdict(list), {"warmup": 25, "steps": 40}
    for _, kind, side in product(range(options.rounds), ("fp32", "bf16"), ("ours", "eole")):
        runs[side, kind].append(
            run(options, side, "reference", "training", precision=kind, **length)
        )
    for ours, theirs in product(("fp32", "bf16"), repeat=2):
        show_all(f"our {ours} against eole's {theirs}", runs["ours", ours], runs["eole", theirs])


def main():
    parts = {part.__name__: part for part in (training, decoding, transformer, precision)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers_python")
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="+", help=" or ".join(parts))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--peer", choices=PEERS, default="eole", help="For all but training speed.")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"no part {min(unknown)}: choose from {', '.join(parts)}")
    for recipe in ("reference", "quick", "transformer"):
        prepare(options.folder / recipe)
    for name in options.parts:
        parts[name](options)


if __name__ == "__main__":
    main()
