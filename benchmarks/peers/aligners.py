"""AER of two exports of opposite directions on each half of a gold set, beside eflomal.

python -m benchmarks.peers.aligners STUDY_FILE [FORWARD REVERSE]

The file gives the gold links and eflomal's training text. Choices are made on the even pairs, and
reported on the odd ones. Without exports it scores eflomal alone.
"""

import sys
import tempfile
import time
from pathlib import Path

import torch

from study.data.links.silver import silver_links
from study.data.pairs import Pairs
from study.metrics.alignment import links_of_one_direction, score_links
from study.metrics.symmetrization import symmetrize
from study.prepare.reading import read_corpus
from study.production.aligner import OneDirection
from study.spec.measures import ALIGNMENT_METHODS, SYMMETRIZATIONS
from study.spec.study_file import read_study_file
from study.store.files import Files


def main(file, *exports):
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as store:
        corpus = read_corpus(read_study_file(Path(file), ()), Files(store))
        train = Pairs.joined(corpus.texts.parts(corpus.info.train, ""))
    pairs, gold = corpus.splits["aligned"], corpus.gold

    def show(name, links):
        halves = slice(0, None, 2), slice(1, None, 2), slice(None)
        cells = (f"{score_links(links[rows], gold[rows]).aer:.3f}" for rows in halves)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)

    print("| AER | Even pairs | Odd pairs | All |")
    show("eflomal, intersection", [links.sure for links in silver_links(train, pairs)])
    if not exports:
        return
    for read_out in ALIGNMENT_METHODS:
        there, back = (OneDirection(Path(folder), read_out, "cpu", False) for folder in exports)
        both = [*zip(there.weights(pairs), back.weights(pairs.reversed()), strict=True)]
        show(
            f"{read_out}, one direction", [links_of_one_direction(own, read_out) for own, _ in both]
        )
        for method in SYMMETRIZATIONS:
            show(f"{read_out}, {method}", [symmetrize(*each, method) for each in both])
    many, started = pairs.select([*range(len(pairs))] * 5), time.process_time()
    count = sum(1 for _ in there.weights(many))
    print(f"One direction: {count / (time.process_time() - started):.0f} pairs a second.")


if __name__ == "__main__":
    main(*sys.argv[1:])
