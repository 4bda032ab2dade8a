"""Simulated trials with known true differences, for benchmarks and tests that train nothing.

A translation's quality has four parts of noise, on a logit scale: the sentence's difficulty, the
config's knack for that sentence, the seed's luck on it, and the seed's luck on all sentences.
Two configs of one seed may share some of that luck.
"""

import zlib
from functools import cache

import numpy as np
from scipy.special import ndtri

from study.metrics import aggregate
from study.store.outputs import Outputs
from study.store.records import CurvePoint, TrainingRecord, TrialRecord

_DIFFICULTY = 0.8
# Of a link's ease, whose whole deviation is 1: by sentence, by config and sentence, and by seed.
_LINK_DEVIATIONS = 0.3, 0.2, 0.27


def _statistics(lengths, logits, draw):
    totals = lengths[:, None] - np.arange(4)
    chance = np.cumprod(np.tile(1 / (1 + np.exp(-0.3 - logits[:, None])), 4), axis=1)
    return np.column_stack([lengths, lengths, draw(totals, chance), totals]).astype(float)


@cache
def _bleu_for_each_logit(knack, luck):
    """Measured on the simulation itself, so that gains can be given in BLEU."""
    random = np.random.default_rng(0)
    lengths = random.integers(5, 25, 200_000)
    logits = random.normal(0, np.sqrt(_DIFFICULTY**2 + knack**2 + luck**2), len(lengths))
    low, high = (
        aggregate.bleu(_statistics(lengths, logits + shift, np.multiply).sum(0))
        for shift in (0, 0.04)
    )
    return float(high - low) / 0.04


class _Luck:
    """Draws that have this correlation with those of any other config on the same seed."""

    def __init__(self, own, shared, correlation):
        self.own, self.shared, self.correlation = own, shared, correlation

    def _mixed(self, own, deviation):
        if not self.correlation:
            return own
        shared = deviation * self.shared.standard_normal(np.shape(own))
        return np.sqrt(1 - self.correlation) * own + np.sqrt(self.correlation) * shared

    def normal(self, mean, deviation, size=None):
        return mean + self._mixed(self.own.normal(0, deviation, size), deviation)

    def binomial(self, totals, chance):
        drawn, mean = self.own.binomial(totals, chance), totals * chance
        if not self.correlation:
            return drawn
        return mean + self._mixed(drawn - mean, np.sqrt(mean * (1 - chance)))


class World:
    """One draw of the validation and test sentences."""

    def __init__(self, number=0, sentences=1000, knack=0.3, luck=0.5, further_sets=()):
        self.number, self.sentences, self.knack, self.luck = number, sentences, knack, luck
        self.sets = "valid", "test", *further_sets

    def _random(self, *names):
        return np.random.default_rng([self.number, zlib.crc32(repr(names).encode())])

    def trial(
        self, task, gain=0.0, seed_deviation=0.5, model=None, correlation=0.0, group=None, **metrics
    ):
        """Configs with one `model` share their luck, as two beam sizes share their weights.

        `correlation` is with the other configs of its `group`.
        """
        outputs = Outputs()
        own = self._random(model or task.config_id, task.seed)
        luck = _Luck(own, self._random("shared", group, task.seed), correlation)
        draw = luck.binomial
        if model:
            draw = _Luck(self._random(task.config_id, task.seed), luck.shared, correlation).binomial
        slope = _bleu_for_each_logit(self.knack, self.luck)
        shift = (gain + luck.normal(0, seed_deviation)) / slope
        for split in self.sets:
            shared = self._random(split)
            lengths = shared.integers(5, 25, self.sentences)
            logits = shift + shared.normal(0, _DIFFICULTY, self.sentences)
            logits += self._random(split, task.config_id).normal(0, self.knack, self.sentences)
            logits += luck.normal(0, self.luck, self.sentences)
            outputs.statistics[f"{split}_bleu"] = _statistics(lengths, logits, draw)
        if "aer" in metrics:
            right = own.binomial(10, 1 - metrics["aer"], self.sentences)
            links = np.full(self.sentences, 10)
            statistics = outputs.statistics["aer"] = np.column_stack([right, right, links, links])
            metrics |= {"aer": float(aggregate.aer(statistics.sum(0))), "aer_diagonal": 0.5}
        metrics = {"latency_ms": 10.0, "parameters": 1e6} | metrics
        record = TrialRecord(task=task, status="completed", metrics=metrics)
        self._score(record, outputs, aggregate.bleu)
        return record, outputs

    def alignment(self, task, aer, seed_deviation, correlation=0.0):
        """Statistics whose expected AER is `aer`. Most wrong links are wrong for every seed."""
        shared, own = self._random("aligned"), self._random("aligned", task.config_id, task.seed)
        luck = _Luck(own, self._random("aligned", "shared", task.seed), correlation)
        links = shared.integers(2, 21, self.sentences)
        sentence = np.repeat(np.arange(self.sentences), links)
        of_sentence, of_config, of_seed = _LINK_DEVIATIONS
        knack = self._random("aligned", task.config_id).normal(0, of_config, self.sentences)
        ease = (shared.normal(0, of_sentence, self.sentences) + knack)[sentence]
        ease += luck.normal(0, of_seed, len(ease))
        ease += shared.normal(0, np.sqrt(1 - np.square(_LINK_DEVIATIONS).sum()), len(ease))
        right = np.bincount(sentence, ease > ndtri(luck.normal(aer, seed_deviation)))
        return np.column_stack([right, right, links, links])

    def _score(self, record, outputs, metric):
        for split in self.sets:
            name = f"{split}_{metric.__name__}"
            score = float(metric(outputs.statistics[name].sum(0)))
            if split in ("valid", "test"):
                record.metrics[name] = score
            else:
                record.set_scores.setdefault(split, {})[metric.__name__] = score

    def full_trial(self, task, gain=0.0, seed_deviation=0.5, cut_lines=None, **metrics):
        """With the text, curves and details that a report needs."""
        record, outputs = self.trial(task, gain, seed_deviation, **metrics)
        random = self._random(task.trial_id)
        for split in self.sets:
            words = random.integers(0, 3000, (self.sentences, 12)).tolist()
            outputs.hypotheses[split] = [" ".join(map(hex, row)) for row in words]
            matches = random.integers(0, 50, (self.sentences, 6))
            counts = np.stack([matches * 0 + 50, matches * 0 + 50, matches], -1).reshape(-1, 18)
            outputs.statistics[f"{split}_chrf"] = counts.astype(float)
        self._score(record, outputs, aggregate.chrf)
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
        record.training = TrainingRecord(
            curve=curve, seconds=360, device="simulated", bleu_tokenizer="13a"
        )
        record.details = {"bleu_signature": "simulated", "latency_device": "simulated"}
        record.cut_lines = cut_lines
        return record, outputs
