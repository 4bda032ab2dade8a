"""What `peer.py` measures of a peer, from that peer's own ways to train and to translate."""

import json
import resource
import sys
import time
from pathlib import Path

import sacrebleu
import torch


class Enough(Exception):
    pass


def as_text(found):
    return [best[0].replace(" ", "").replace("▁", " ").strip() for best in found]


class Peer:
    """A subclass names its trainer, the method for one step, and its count of target tokens."""

    trainer_class: type
    step_method: str
    token_count: str
    precision, device = "fp32", "cpu"
    clock = staticmethod(time.process_time)

    def __init__(self, folder):
        self.folder = folder
        self.corpus = {
            "path_src": str(folder / "train.source"),
            "path_tgt": str(folder / "train.target"),
        }

    def train(self):
        raise NotImplementedError

    def save(self, trainer, step):
        raise NotImplementedError

    def load(self, beam, batch_tokens):
        """A function from lines to a list of translations for each, with the saved model."""
        raise NotImplementedError

    def _apply_precision(self, model):
        """What the peers' int8 options mean to do. Eole's raises, and OpenNMT-py's does nothing."""
        if self.precision == "int8":
            torch.ao.quantization.quantize_dynamic(model, dtype=torch.qint8, inplace=True)

    def _train_with(self, after_step):
        """Calls `after_step(trainer, step, tokens, seconds)`, whose own time is not counted."""
        step_once, clock = getattr(self.trainer_class, self.step_method), {}

        def timed_step(trainer, batches, normalization, totals, report):
            clock.setdefault("started", self.clock())
            step_once(trainer, batches, normalization, totals, report)
            paused = self.clock()
            step = trainer.optim.training_step - 1
            after_step(trainer, step, getattr(totals, self.token_count), paused - clock["started"])
            clock["started"] += self.clock() - paused

        setattr(self.trainer_class, self.step_method, timed_step)
        try:
            self.train()
        except Enough as result:
            return result.args[0]

    def training(self, warmup, steps, precision="fp32", device="cpu", by_wall=False):
        self.precision, self.device, marks = precision, device, {}
        if by_wall:
            self.clock = time.perf_counter

        def after_step(trainer, step, tokens, seconds):
            marks[step] = tokens, seconds
            if step == warmup + steps:
                rate = (tokens - marks[warmup][0]) / (seconds - marks[warmup][1])
                peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
                raise Enough({"tokens_per_second": rate, "peak_mb": peak})

        return self._train_with(after_step)

    def _validate(self, trainer, step):
        self.save(trainer, step)
        return self.decoding(beam=1, batch_tokens=2048)["bleu"]

    def learning(self, goal, most_tokens):
        def after_step(trainer, step, tokens, seconds):
            if step % 150 == 0:
                bleu = self._validate(trainer, step)
                if bleu >= goal or tokens > most_tokens:
                    raise Enough({"tokens": tokens, "bleu": bleu, "reached": bleu >= goal})

        return self._train_with(after_step)

    def decoding(self, beam, batch_tokens, precision="fp32"):
        self.precision = precision
        translate = self.load(beam, batch_tokens)
        sources = (self.folder / "valid.source").read_text().splitlines()
        started = time.process_time()
        found = translate(sources)
        seconds = time.process_time() - started
        texts = as_text(found)
        references = (self.folder / "valid.reference").read_text().splitlines()
        bleu = sacrebleu.corpus_bleu(texts, [references]).score
        words = sum(len(text.split()) for text in texts)
        return {"sentences_per_second": len(sources) / seconds, "bleu": bleu, "words": words}

    @classmethod
    def main(cls):
        torch.set_num_threads(1)
        measure, folder, arguments = sys.argv[1:]
        print(json.dumps(getattr(cls(Path(folder)), measure)(**json.loads(arguments))))
