"""One verdict that covers the luck of seeds and the luck of the sentences drawn.

Seed noise is measured between seeds, and sentence noise by the jackknife, paired over sentences.
docs/reports.md gives the reasoning, the false rate and the power.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import stdtr, stdtrit

from study.metrics.aggregate import Array

ALPHA = 0.05
_MOST_SEEDS = 1000


@dataclass(frozen=True)
class Sample:
    """One config's scores, one for each seed."""

    scores: Sequence[float]
    # Each sentence's pull on the mean score, scaled so that the squares sum to its variance.
    pulls: Array | None = None
    # The part of one seed's sentence variance that is that seed's own, not the config's.
    own_variance: float = 0.0

    @classmethod
    def from_sentences(cls, statistics: Sequence[Array], score: Callable[[Array], Array]) -> Self:
        stacked = np.stack(statistics)  # seeds, sentences, counts
        seeds, sentences = stacked.shape[:2]
        sums = stacked.sum(1)
        left_out = score(sums[:, None] - stacked)
        pulls = (left_out - left_out.mean(1, keepdims=True)) * math.sqrt(1 - 1 / sentences)
        own = float(pulls.var(0, ddof=1).sum()) if seeds > 1 else 0.0
        return cls(score(sums).tolist(), pulls.mean(0), own)


@dataclass(frozen=True)
class SeedNoise:
    variance: float
    freedom: float  # 0 where no config has two seeds

    @classmethod
    def pooled(cls, groups: Iterable[Sequence[float]]) -> Self:
        parts = [(len(s) - 1, (len(s) - 1) * _variance(s)) for s in groups if len(s) > 1]
        freedom, squares = sum(n for n, _ in parts), sum(part for _, part in parts)
        if not squares:
            return cls(0.0, freedom)
        # A pool that one erratic config dominates is known no better than that config is.
        effective = squares**2 / sum(part**2 / (n + 2) for n, part in parts) - 2
        return cls(squares / freedom, min(freedom, effective))


@dataclass(frozen=True)
class Verdict:
    difference: float | None  # None where a side has no score
    low: float | None
    high: float | None
    p_value: float | None  # corrected, like the interval, for `comparisons`
    verdict: str
    comparisons: int
    seeds_needed: int | None = None
    note: str = ""


def _variance(scores: Sequence[float]) -> float:
    return float(np.var(scores, ddof=1)) if len(scores) > 1 else 0.0


def judge(
    terms: Sequence[tuple[float, Sample]], noise: SeedNoise, comparisons: int, better: int = 1
) -> Verdict:
    """A verdict on a weighted sum of configs' means, such as A minus B."""
    difference = (
        round(math.fsum(w * math.fsum(s.scores) / len(s.scores) for w, s in terms), 11) + 0.0
    )
    if not noise.freedom:
        note = "With one seed, seed noise is unknown. Add seeds to get a verdict."
        return Verdict(difference, None, None, None, "inconclusive", comparisons, None, note)
    # The pooled variance steadies the estimate, but must not hide that a config is erratic.
    for_each_seed = [w**2 * max(noise.variance, _variance(s.scores)) for w, s in terms]
    counts = [len(sample.scores) for _, sample in terms]
    from_seeds = sum(part / count for part, count in zip(for_each_seed, counts, strict=True))
    from_sentences, sentences = _sentence_variance(terms)

    def spread(seed_part: float, seed_freedom: float) -> tuple[float, float]:
        """The standard error, and Satterthwaite's degrees of freedom."""
        total = seed_part + from_sentences
        unsteadiness = seed_part**2 / seed_freedom + from_sentences**2 / max(sentences - 1, 1)
        return math.sqrt(total), total**2 / unsteadiness if unsteadiness else 1.0

    def half_width(error: float, freedom: float) -> float:
        return -float(stdtrit(freedom, ALPHA / comparisons / 2)) * error

    error, freedom = spread(from_seeds, noise.freedom)
    half = half_width(error, freedom)
    chance = 2 * float(stdtr(freedom, -abs(difference) / error)) if error else float(not difference)
    found = difference, difference - half, difference + half, min(1.0, chance * comparisons)
    if abs(difference) > half:
        return Verdict(*found, "better" if difference * better > 0 else "worse", comparisons)
    needed, note = None, "No difference was seen."
    if difference and abs(difference) <= half_width(*spread(0.0, 1)):
        note = "The set of sentences is too small for any number of seeds to settle this."
    elif difference:
        note = f"It would take over {_MOST_SEEDS:,} seeds to settle this."
        seeds = min(counts) + 1
        while seeds <= _MOST_SEEDS and not needed:
            more_freedom = noise.freedom * (seeds - 1) / max(1, min(counts) - 1)
            if abs(difference) > half_width(*spread(sum(for_each_seed) / seeds, more_freedom)):
                needed, note = (
                    seeds,
                    f"About {seeds} seeds would settle it, if the difference held.",
                )
            seeds += 1 + seeds // 10
    return Verdict(*found, "inconclusive", comparisons, needed, note)


def _sentence_variance(terms: Sequence[tuple[float, Sample]]) -> tuple[float, int]:
    """What more seeds would not shrink. Seeds' own quirks are in the seed variance already."""
    pulls = [weight * sample.pulls for weight, sample in terms if sample.pulls is not None]
    if not pulls:
        return 0.0, 0
    quirks = sum(weight**2 * s.own_variance / len(s.scores) for weight, s in terms)
    return max(0.0, float(np.square(np.sum(pulls, axis=0)).sum()) - quirks), len(pulls[0])
