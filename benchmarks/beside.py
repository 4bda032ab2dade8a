"""Training and beam search in this checkout and in another, in alternating runs.

    STUDY_DATA=FOLDER python benchmarks/beside.py OTHER_CHECKOUT [--model NAME] [--rounds N]

Each checkout has a process of its own, and they take turns at the same short pieces of work on
Multi30k, so that a drift in the machine's speed falls on both alike.
"""

import argparse
import hashlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median, quantiles

# Settings that every release has, and that the manual's figures of speed are for.
PLAIN = {"optimizer": "adam", "weight_decay": 0.0, "layer_norm": False, "share_embeddings": False}
PLAIN |= {"dropout": 0.1, "batch_tokens": 600, "epochs": 2}
MODELS = {
    "plain": {},
    "local_p": {"attention": "local_p", "window": 3, "position_warmup": 0, "score": "general"},
    "bahdanau": {"decoder": "bahdanau", "cell": "gru", "score": "concat", "layers": 2},
}
STEPS, SENTENCES, SINGLES = 10, 200, 10


def start_in(checkout, script, *arguments):
    """Run a script of ours with that checkout's `study`."""
    return subprocess.Popen(
        [sys.executable, script, *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": str(checkout), "OMP_NUM_THREADS": "1"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def resolved(values):
    """With every setting, as JSON, so that both checkouts run the same model."""
    from study.spec.current_defaults import current_defaults

    return json.dumps(vars(current_defaults().resolve(PLAIN | values)))


def lines(name):
    from study.textfiles import read_lines

    return [*read_lines(next(Path(os.environ["STUDY_DATA"], "multi30k").glob(f"{name}*")))]


def serve(model, folder):
    """Answer each line of input, which names a piece of work, with its rate and a digest."""
    import safetensors.torch

    from study.data.tokens import TokenPairs
    from study.data.vocabulary import learn_vocabulary
    from study.nmt import tensors
    from study.nmt.decoding.translation import Search, translate
    from study.nmt.training.trainer import Trainer
    from study.spec.settings import SETTINGS, Settings

    settings = Settings(**{name: json.loads(model).get(name) for name in SETTINGS})
    sides = lines("train.de"), lines("train.en")
    vocabulary = learn_vocabulary("bpe", settings.vocab_size, [*sides[0], *sides[1]])
    trainer = Trainer(settings, len(vocabulary), TokenPairs.encode(vocabulary, *sides), 1, "cpu")
    sources, checkpoint = lines("val.de"), Path(folder, "checkpoint")

    def train(steps):
        before = trainer.tokens
        for _ in range(steps):
            trainer.train_step()
        return trainer.tokens - before, trainer.loss_sum()

    def decode(beam_size, batches):
        search = Search(beam_size)
        outputs = (translate([trainer.model], vocabulary, lines, search) for lines in batches)
        texts = [[each.text for each in batch] for batch in outputs]
        return sum(map(len, batches)), texts

    work = {
        "warm up": lambda: train(250),
        "save": lambda: (checkpoint.write_bytes(tensors.to_bytes(trainer.state(), "")), None),
        "restore": lambda: (1, trainer.restore(safetensors.torch.load_file(checkpoint))),
        "training": lambda: train(STEPS),
        "greedy search": lambda: decode(1, [sources[:SENTENCES]]),
        "a beam of 5": lambda: decode(5, [sources[:SENTENCES]]),
        "a beam of 5, one sentence": lambda: decode(5, [[line] for line in sources[:SINGLES]]),
    }
    for line in sys.stdin:
        started = time.process_time()
        amount, result = work[line.strip()]()
        rate = amount / (time.process_time() - started)
        print(json.dumps([rate, hashlib.sha256(repr(result).encode()).hexdigest()]), flush=True)


def ask(process, work):
    print(work, file=process.stdin, flush=True)
    return json.loads(process.stdout.readline())


def compare(ours, other, rounds):
    # A half-trained model ends its sentences as a trained one does. Ours goes on from the other's.
    ask(other, "warm up")
    ask(other, "save")
    ask(ours, "restore")
    for work in ("training", "greedy search", "a beam of 5", "a beam of 5, one sentence"):
        replies = {ours: [], other: []}
        for number in range(rounds + 1):
            for process in (ours, other) if number % 2 else (other, ours):
                replies[process].append(ask(process, work))
        (rates, digests), (other_rates, other_digests) = (
            zip(*replies[process][1:], strict=True) for process in (ours, other)
        )
        low, middle, high = quantiles(a / b for a, b in zip(rates, other_rates, strict=True))
        print(
            f"{work}: {median(rates):,.0f} against {median(other_rates):,.0f} a CPU second, "
            f"ratio {middle:.2f} (quartiles {low:.2f} to {high:.2f}), "
            f"{'the same' if digests == other_digests else 'different'} results",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("other", type=Path)
    parser.add_argument("--model", choices=MODELS, default="plain")
    parser.add_argument("--rounds", type=int, default=20)
    given = parser.parse_args()
    if not (given.other / "study").is_dir() or "STUDY_DATA" not in os.environ:
        parser.error("give a checkout, and set STUDY_DATA to a folder that holds multi30k/.")
    with tempfile.TemporaryDirectory() as folder:
        arguments = __file__, "--serve", resolved(MODELS[given.model]), folder
        here, there = Path(__file__).resolve().parents[1], given.other.resolve()
        with start_in(here, *arguments) as ours, start_in(there, *arguments) as other:
            compare(ours, other, given.rounds)


if __name__ == "__main__":
    serve(*sys.argv[2:]) if sys.argv[1:2] == ["--serve"] else main()
