"""Marian's side of `serving.py`. It runs in the peers' environment, and prints one JSON line."""

import json
import subprocess
import sys

import pymarian
from peer_common import Peer

# Its own conditional GRU, at the width that gives the reference model's number of parameters.
TRAINING = (
    "--type s2s --dim-emb 128 --dim-rnn 224 --layer-normalization --learn-rate 0.003"
    " --mini-batch-words 1050 --maxi-batch 100 --cost-type ce-mean-words --seed 1"
)
RUNNING = "--cpu-threads 1 --quiet"


class Marian(Peer):
    def _model_options(self):
        vocabulary = self.folder / "marian.yml"
        return f"--vocabs {vocabulary} {vocabulary} {RUNNING}"

    def learning(self, goal, most_tokens):
        """It trains for all of `most_tokens`, in a process of its own."""
        counted = (self.folder / "vocabulary").read_text().splitlines()
        pieces = ["</s>", "<unk>", *(line.split("\t")[0] for line in counted)]
        numbers = {piece: number for number, piece in enumerate(pieces)}
        (self.folder / "marian.yml").write_text(json.dumps(numbers, ensure_ascii=False))
        options = (
            f"--model {self.folder / 'marian.npz'} {self._model_options()} {TRAINING}"
            f" --train-sets {' '.join(self.corpus.values())} --after {most_tokens}t"
        )
        program = "import sys, pymarian; pymarian.Trainer(sys.argv[1]).train()"
        subprocess.run([sys.executable, "-c", program, options], check=True)
        bleu = self.decoding(beam=1, batch_tokens=2048)["bleu"]
        return {"tokens": most_tokens, "bleu": bleu, "reached": bleu >= goal}

    def load(self, beam, batch_tokens):
        options = (
            f"--models {self.folder / 'marian.npz'} {self._model_options()} --beam-size {beam}"
            f" --mini-batch-words {batch_tokens} --maxi-batch 1000 --maxi-batch-sort src"
            " --max-length-factor 2 --normalize 1"
        )
        options += " --skip-cost" * (beam == 1)
        translator = pymarian.Translator(options)
        return lambda lines: [[line] for line in translator.translate(lines)]


if __name__ == "__main__":
    Marian.main()
