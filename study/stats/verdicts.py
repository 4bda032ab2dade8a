"""One verdict that covers the luck of seeds and the luck of the sentences drawn.

Seed noise is measured between seeds, and sentence noise by the jackknife, paired over sentences.
docs/verdicts.md gives the reasoning, the false rate and the power.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import stdtrit

from study.metrics.aggregate import Array
from study.stats.corrections import ALPHA, Correction
from study.stats.samples import Sample
from study.stats.seed_noise import (
    Component,
    SeedNoise,
    combine,
    have_the_same_seeds,
    likeness,
    spread_of,
    variance,
)

_LEAST_LOG_LEVEL = -60.0
_MOST_SEEDS = 1000
_OPPOSITES = {"better": "worse", "worse": "better"}
Terms = Sequence[tuple[float, Sample]]


@dataclass(frozen=True)
class Verdict:
    difference: float | None  # None where a side has no score
    comparisons: int  # the number that the interval and the p-value are corrected for
    low: float | None = None
    high: float | None = None
    p_value: float | None = None
    verdict: str = "inconclusive"
    seeds: int | None = None  # the fewest that a side has
    seeds_needed: int | None = None
    sentences_needed: int | None = None  # where no number of seeds could settle it
    note: str = ""
    narrowest: float | None = None  # if it is inconclusive, its half-width on endless seeds

    def could_be_within(self, margin: float) -> bool:
        """Whether more seeds could show that, if the difference held."""
        return self.narrowest is not None and abs(self.difference or 0) + self.narrowest < margin

    @property
    def is_significant(self) -> bool:
        return self.verdict in _OPPOSITES

    def noting(self, note: str) -> Self:
        return replace(self, note=f"{self.note} {note}".strip())

    def reversed(self) -> Self:
        """The same verdict, on the other side."""
        difference, low, high = (
            None if value is None else -value + 0.0
            for value in (self.difference, self.high, self.low)
        )
        verdict = _OPPOSITES.get(self.verdict, self.verdict)
        return replace(self, difference=difference, low=low, high=high, verdict=verdict)


@dataclass(frozen=True)
class _Uncertainty:
    from_seeds: float
    seed_degrees: float
    from_sentences: float
    luck: float  # the least that `from_seeds` can truly be
    sentences: int

    def half_width(self, level: float) -> float:
        """Each part with its own quantile (Banerjee 1961), so neither lends the other certainty."""
        degrees = self.seed_degrees, max(self.seed_degrees, 2), max(self.sentences - 1, 1)
        seeds, luck, sentences = stdtrit(degrees, level / 2) ** 2
        from_seeds = max(seeds * self.from_seeds, luck * self.luck)
        return math.sqrt(from_seeds + sentences * self.from_sentences)

    def level_at(self, size: float) -> float:
        """The one whose interval is that wide."""

        def excess(log_level: float) -> float:
            return self.half_width(math.exp(log_level)) - size

        if not size or excess(_LEAST_LOG_LEVEL) <= 0:
            return float(not size)
        return math.exp(brentq(excess, _LEAST_LOG_LEVEL, 0)) if excess(0) < 0 else 1.0

    def with_seeds(self, now: int, then: int) -> Self:
        degrees = self.seed_degrees * (then - 1) / max(1, now - 1)
        from_seeds, luck = self.from_seeds * now / then, self.luck * now / then
        return replace(self, from_seeds=from_seeds, luck=luck, seed_degrees=degrees)


def judge(
    terms: Terms,
    noise: SeedNoise,
    correction: Correction,
    better: int = 1,
    margin: float | None = None,
) -> Verdict:
    """A verdict on a weighted sum of systems' means, such as A minus B."""
    terms = [*_paired(terms)]
    difference = round(math.fsum(w * math.fsum(s.scores) / len(s.scores) for w, s in terms), 11)
    difference += 0.0  # not -0.0
    seeds = min((len(s.scores) for _, s in terms if not s.is_external), default=1)
    result = Verdict(difference, correction.comparisons, seeds=seeds)
    if not (uncertainty := _uncertainty(terms, noise)):
        return result.noting("With one seed, seed noise is unknown.")
    size, half = abs(difference), uncertainty.half_width(correction.level)
    p_value = min(1.0, uncertainty.level_at(size) * ALPHA / correction.level)
    result = replace(result, low=difference - half, high=difference + half, p_value=p_value)
    is_within_margin = margin is not None and size + half < margin
    if size > half:
        note = (
            f"The difference is small: within the margin of {margin:g}." if is_within_margin else ""
        )
        return replace(result, verdict="better" if difference * better > 0 else "worse", note=note)
    if is_within_margin:
        return replace(result, verdict="equivalent", note=f"Within the margin of {margin:g}.")
    return _with_what_would_settle_it(result, seeds, uncertainty, correction.last_level, margin)


_DIFFERENCES = " paired"  # ends the family of a sample of differences between equal weights


def _paired(terms: Terms) -> Iterator[tuple[float, Sample]]:
    """Samples that share their weights become one, seed by seed."""
    families = defaultdict(list)
    for weight, sample in terms:
        families[sample.family].append((weight, sample))
    for family, members in families.items():
        seeds = sorted(set.intersection(*(set(sample.seeds) for _, sample in members)))
        if len(members) == 1 or len(seeds) < 2:
            yield from members
            continue
        total = round(sum(weight for weight, _ in members), 9)
        shares = [(weight / (total or 1), sample.on(seeds)) for weight, sample in members]
        arrays: dict[str, Any] = {
            name: sum(share * s.arrays[name][np.argsort(s.seeds)] for share, s in shares)
            for name in members[0][1].arrays
        }
        name = family if total else family + _DIFFERENCES
        yield total or 1, replace(members[0][1], family=name, seeds=seeds, **arrays)


def _uncertainty(terms: Terms, noise: SeedNoise) -> _Uncertainty | None:
    # The noise of differences between equal weights is far below that of their scores.
    alone = [(w, s) for w, s in terms if s.family.endswith(_DIFFERENCES)]
    others = [(w, s) for w, s in terms if not s.family.endswith(_DIFFERENCES)]
    if (parts := noise.components([sample for _, sample in others])) is None:
        return None
    parts += [[Component(s.family, 1.0, spread_of(s), variance(s.scores))] for _, s in alone]
    from_seeds, degrees = combine(
        [
            part._replace(weight=part.weight * weight**2 / len(sample.scores))
            for (weight, sample), own in zip(others + alone, parts, strict=True)
            for part in own
        ]
    )
    uncertainty = _Uncertainty(from_seeds, degrees, *_sentence_variances(terms))
    is_a_mean = len(terms) > 2 or len(alone) > 1
    return _allowing_for_groups(uncertainty, terms) if is_a_mean else uncertainty


def _allowing_for_groups(uncertainty: _Uncertainty, terms: Terms) -> _Uncertainty:
    """Configs on one side may go together, as those of one shape do, and then average out less.

    The luck on single sentences shows how much less. So do the seeds, but only if it is much.
    """
    apart = sum(_sentence_variances([term])[1] for term in terms)
    from_seeds = uncertainty.from_seeds * (max(1, uncertainty.luck / apart) if apart else 1)
    degrees = uncertainty.seed_degrees
    if have_the_same_seeds([sample for _, sample in terms]):
        by_seed = np.sum([w * sample.scores[np.argsort(sample.seeds)] for w, sample in terms], 0)
        own = variance(by_seed) / len(by_seed), len(by_seed) - 1
        share = likeness(own, (from_seeds, degrees))
        from_seeds, degrees = share * np.array([from_seeds, degrees]) + (1 - share) * np.array(own)
    return replace(uncertainty, from_seeds=float(from_seeds), seed_degrees=float(degrees))


def _sentence_variances(terms: Terms) -> tuple[float, float, int]:
    """What more seeds would not shrink, the seeds' luck on single sentences, and their number.

    The luck is part of the seed noise. Unlike the rest of that, it is known precisely.
    """
    groups: dict[object, Array] = {}  # of samples that go together seed by seed
    for weight, sample in terms:
        if sample.influences is not None:
            key = sample if sample.is_external else frozenset(sample.seeds)
            groups[key] = groups.get(key, 0) + weight * sample.influences[np.argsort(sample.seeds)]
    if not groups:
        return 0.0, 0.0, 0
    means = np.sum([each.mean(0) for each in groups.values()], axis=0)
    luck = sum(each.var(0, ddof=1).sum() / len(each) for each in groups.values() if len(each) > 1)
    return max(0.0, float(means @ means - luck)), float(luck), len(means)


def _with_what_would_settle_it(
    result: Verdict, seeds: int, uncertainty: _Uncertainty, level: float, margin: float | None
) -> Verdict:
    size = abs(result.difference or 0)
    narrowest = replace(uncertainty, from_seeds=0.0, luck=0.0).half_width(level)
    result = replace(result, narrowest=narrowest)
    # A large difference can still be shown where equivalence cannot.
    if margin is not None and narrowest >= max(margin, size):
        needed = _sentences_for(margin, narrowest, uncertainty.sentences)
        note = (
            f"{uncertainty.sentences:,} sentences are too few for a margin of {margin:g}, on any "
            f"number of seeds. About {needed:,} are needed."
        )
        return replace(result, sentences_needed=needed, note=note)
    widest = max(size, (margin or 0) - size)  # the widest interval that would settle it
    if not widest:
        return result.noting("No difference was seen.")
    if widest <= narrowest:
        note = "There are too few sentences to resolve this difference, on any number of seeds."
        if margin is not None:
            note += f" About {_sentences_for(margin, narrowest, uncertainty.sentences):,} would do."
        return result.noting(note)
    more = seeds + 1
    while more <= _MOST_SEEDS:
        if uncertainty.with_seeds(seeds, more).half_width(level) < widest:
            note = f"About {more} seeds would settle it, if the difference held."
            return replace(result, seeds_needed=more, note=note)
        more += 1 + more // 10
    return result.noting(f"It would take over {_MOST_SEEDS:,} seeds to settle this.")


def _sentences_for(margin: float, half_width: float, sentences: int) -> int:
    """For an interval of half the margin each way, which cannot hold both 0 and the margin."""
    exact = sentences * (2 * half_width / margin) ** 2
    unit: int = 10 ** max(0, len(str(int(exact))) - 2)
    return math.ceil(exact / unit) * unit
