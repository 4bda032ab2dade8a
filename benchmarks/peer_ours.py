"""Our side of `peer.py`. It prints one JSON line."""

import json
import resource
import sys
import time
from pathlib import Path

import torch

from study.data.tokens import TokenPairs
from study.data.vocabulary import Subwords, learn_vocabulary
from study.metrics.translation import bleu
from study.nmt import tensors
from study.nmt.trainer import Trainer
from study.nmt.translation import translate
from study.spec.settings import resolve

REFERENCE = {
    "vocab_size": 4000,
    "embedding_size": 128,
    "hidden_size": 256,
    "score": "general",
    "tie_embeddings": False,
    "dropout": 0.2,
    "label_smoothing": 0.0,
    "batch_tokens": 1050,
}


def lines(folder, name):
    return (folder / name).read_text().splitlines()


def new_trainer(folder, settings, vocabulary):
    pairs = TokenPairs.encode(vocabulary, lines(folder, "train.de"), lines(folder, "train.en"))
    return Trainer(settings, len(vocabulary), pairs, 1, "cpu")


def train(trainer, last_step):
    started = time.process_time()
    while trainer.step < last_step:
        trainer.train_step()
    return time.process_time() - started


def decode(folder, model, vocabulary, beam):
    started = time.process_time()
    found = [*translate([model], vocabulary, lines(folder, "valid.de"), beam, False)]
    rate = len(found) / (time.process_time() - started)
    score = bleu(found, lines(folder, "valid.reference"), "13a").score
    return {"sentences_per_second": rate, "bleu": score}


def throughput(folder, warmup, steps):
    vocabulary = Subwords((folder / "pieces.model").read_bytes())
    trainer = new_trainer(folder, resolve(REFERENCE), vocabulary)
    train(trainer, warmup)
    before, seconds = trainer.tokens, train(trainer, warmup + steps)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return {"tokens_per_second": (trainer.tokens - before) / seconds, "peak_mb": peak}


def time_to_bleu(folder, recipe, goal, most_seconds):
    """The schedule is fixed beforehand, so the goal is looked for at every eighth of it."""
    settings = resolve({} if recipe == "defaults" else REFERENCE)
    text = lines(folder, "train.de") + lines(folder, "train.en")
    vocabulary = learn_vocabulary("bpe", settings.vocab_size, text)
    trainer, seconds = new_trainer(folder, settings, vocabulary), 0.0
    for eighth in range(1, 9):
        seconds += train(trainer, trainer.total_steps * eighth // 8)
        score = decode(folder, trainer.model, vocabulary, 1)["bleu"]
        print(f"step {trainer.step}: {seconds:.0f} s, BLEU {score:.1f}", file=sys.stderr)
        if score >= goal or seconds > most_seconds:
            break
    if recipe == "reference":
        (folder / "ours.safetensors").write_bytes(tensors.to_bytes(trainer.model.state_dict(), ""))
    return {"seconds": seconds, "bleu": score}


def decoding(folder, beam):
    weights, _ = tensors.from_bytes((folder / "ours.safetensors").read_bytes())
    model = tensors.load_model(resolve(REFERENCE), weights, "cpu")
    return decode(folder, model, Subwords((folder / "pieces.model").read_bytes()), beam)


if __name__ == "__main__":
    torch.set_num_threads(1)
    measure = {"throughput": throughput, "time_to_bleu": time_to_bleu, "decoding": decoding}
    print(json.dumps(measure[sys.argv[1]](Path(sys.argv[2]), **json.loads(sys.argv[3]))))
