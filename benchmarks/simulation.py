"""Simulated trials with known true differences, for benchmarks and tests that train nothing.

A translation's quality has four parts of noise, on a logit scale: the sentence's difficulty, the
config's knack for that sentence, the seed's luck on it, and the seed's luck on all sentences.
"""

import zlib

import numpy as np

from study.metrics import aggregate
from study.store.outputs import Outputs
from study.store.records import CurvePoint, Training, TrialRecord

_DIFFICULTY, _KNACK, _LUCK = 0.8, 0.3, 0.5


def _statistics(random, lengths, logits):
    totals = lengths[:, None] - np.arange(4)
    chance = (1 / (1 + np.exp(-0.3 - logits)))[:, None] ** np.arange(1, 5)
    return np.column_stack([lengths, lengths, random.binomial(totals, chance), totals]).astype(
        float
    )


def _bleu_for_each_logit():
    """Measured on the simulation itself, so that gains can be given in BLEU."""
    random = np.random.default_rng(0)
    lengths = random.integers(5, 25, 200_000)
    logits = random.normal(0, np.sqrt(_DIFFICULTY**2 + _KNACK**2 + _LUCK**2), len(lengths))
    low, high = (aggregate.bleu(_statistics(random, lengths, logits + s).sum(0)) for s in (0, 0.15))
    return float(high - low) / 0.15


_SLOPE = _bleu_for_each_logit()


class World:
    """One draw of the validation and test sentences."""

    def __init__(self, number=0, sentences=1000):
        self.number, self.sentences = number, sentences

    def _random(self, *names):
        return np.random.default_rng([self.number, zlib.crc32(repr(names).encode())])

    def trial(self, task, gain=0.0, seed_deviation=0.5, **metrics):
        outputs = Outputs()
        luck = self._random(task.config_id, task.seed)
        shift = (gain + luck.normal(0, seed_deviation)) / _SLOPE
        for split in ("valid", "test"):
            shared = self._random(split)
            lengths = shared.integers(5, 25, self.sentences)
            logits = shift + shared.normal(0, _DIFFICULTY, self.sentences)
            logits += self._random(split, task.config_id).normal(0, _KNACK, self.sentences)
            logits += luck.normal(0, _LUCK, self.sentences)
            statistics = outputs.statistics[f"{split}_bleu"] = _statistics(luck, lengths, logits)
            metrics[f"{split}_bleu"] = float(aggregate.bleu(statistics.sum(0)))
        if "aer" in metrics:
            right = luck.binomial(10, 1 - metrics["aer"], self.sentences)
            links = np.full(self.sentences, 10)
            statistics = outputs.statistics["aer"] = np.column_stack([right, right, links, links])
            metrics |= {"aer": float(aggregate.aer(statistics.sum(0))), "aer_diagonal": 0.5}
        metrics = {"latency_ms": 10.0, "parameters": 1e6} | metrics
        return TrialRecord(task=task, status="completed", metrics=metrics), outputs

    def full_trial(self, task, gain=0.0, seed_deviation=0.5, **metrics):
        """With the text, curves and details that a report needs."""
        record, outputs = self.trial(task, gain, seed_deviation, **metrics)
        random = self._random(task.trial_id)
        for split in ("valid", "test"):
            words = random.integers(0, 3000, (self.sentences, 12)).tolist()
            outputs.hypotheses[split] = [" ".join(map(hex, row)) for row in words]
            matches = random.integers(0, 50, (self.sentences, 6))
            counts = np.stack([matches * 0 + 50, matches * 0 + 50, matches], -1).reshape(-1, 18)
            outputs.statistics[f"{split}_chrf"] = counts.astype(float)
        curve = [
            CurvePoint(
                checkpoint=n,
                step=100 * n,
                epoch=n / 4,
                loss=5 / n,
                valid_perplexity=8 + 40 / n**3,
                valid_greedy_bleu=record.metrics["valid_bleu"] * n / 8,
            )
            for n in range(1, 9)
        ]
        record.training = Training(curve=curve, seconds=360, device="simulated")
        record.details = {"bleu_signature": "simulated", "latency_device": "simulated"}
        return record, outputs
