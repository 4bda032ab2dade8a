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
from scipy.special import stdtr, stdtrit

from study.stats.samples import Sample
from study.stats.seed_noise import Component, SeedNoise, combine, variance

ALPHA = 0.05
TOO_SMALL = "The {0} set is too small to resolve this difference. Add {0} sentences."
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
    sentences: int
    comparisons: int

    @property
    def standard_error(self) -> float:
        return math.sqrt(self.from_seeds + self.from_sentences)

    @property
    def degrees_of_freedom(self) -> float:
        """Satterthwaite's."""
        denominator = self.from_seeds**2 / self.seed_degrees
        denominator += self.from_sentences**2 / max(self.sentences - 1, 1)
        return self.standard_error**4 / denominator if denominator else 1.0

    @property
    def half_width(self) -> float:
        quantile = -float(stdtrit(self.degrees_of_freedom, ALPHA / self.comparisons / 2))
        return quantile * self.standard_error

    def p_value(self, difference: float) -> float:
        if not self.standard_error:
            return float(not difference)
        tail = float(stdtr(self.degrees_of_freedom, -abs(difference) / self.standard_error))
        return min(1.0, 2 * tail * self.comparisons)

    def with_seeds(self, now: int, then: int) -> Self:
        degrees = self.seed_degrees * (then - 1) / max(1, now - 1)
        return replace(self, from_seeds=self.from_seeds * now / then, seed_degrees=degrees)


def judge(
    terms: Terms, noise: SeedNoise, comparisons: int, better: int = 1, margin: float | None = None
) -> Verdict:
    """A verdict on a weighted sum of systems' means, such as A minus B."""
    terms = [*_paired(terms)]
    difference = round(math.fsum(w * math.fsum(s.scores) / len(s.scores) for w, s in terms), 11)
    difference += 0.0  # not -0.0
    seeds = min((len(s.scores) for _, s in terms if not s.is_external), default=1)
    components = []
    for weight, sample in terms:
        if (own := _components(sample, noise)) is None:
            note = "With one seed, seed noise is unknown."
            return Verdict(difference, comparisons, seeds=seeds, note=note)
        scale = weight**2 / len(sample.scores)
        components += [part._replace(weight=scale * part.weight) for part in own]
    uncertainty = _Uncertainty(*combine(components), *_sentence_variance(terms), comparisons)
    half = uncertainty.half_width
    interval = difference - half, difference + half
    result = Verdict(
        difference, comparisons, *interval, uncertainty.p_value(difference), seeds=seeds
    )
    is_within_margin = margin is not None and abs(difference) + half < margin
    if abs(difference) > half:
        note = (
            f"The difference is small: within the margin of {margin:g}." if is_within_margin else ""
        )
        return replace(result, verdict="better" if difference * better > 0 else "worse", note=note)
    if is_within_margin:
        return replace(result, verdict="equivalent", note=f"Within the margin of {margin:g}.")
    return _with_what_would_settle_it(result, abs(difference), seeds, uncertainty, margin)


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


def _components(sample: Sample, noise: SeedNoise) -> list[Component] | None:
    if sample.family.endswith(_DIFFERENCES):  # far smaller than the noise of the scores themselves
        return [Component(sample.family, 1.0, variance(sample.scores), len(sample.scores) - 1)]
    return noise.components(sample)


def _sentence_variance(terms: Terms) -> tuple[float, int]:
    """What more seeds would not shrink. The seed-by-sentence variance is in the seed noise."""
    influences = [w * s.influences for w, s in terms if s.influences is not None]
    if not influences:
        return 0.0, 0
    total = np.square(np.sum([each.mean(0) for each in influences], axis=0)).sum()
    by_seed = sum(each.var(0, ddof=1).sum() / len(each) for each in influences if len(each) > 1)
    return max(0.0, float(total - by_seed)), influences[0].shape[1]


def _with_what_would_settle_it(
    result: Verdict, size: float, seeds: int, uncertainty: _Uncertainty, margin: float | None
) -> Verdict:
    narrowest = replace(uncertainty, from_seeds=0.0).half_width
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
        note = TOO_SMALL.format("test")
        if margin is not None:
            note += f" About {_sentences_for(margin, narrowest, uncertainty.sentences):,} would do."
        return result.noting(note)
    more = seeds + 1
    while more <= _MOST_SEEDS:
        if uncertainty.with_seeds(seeds, more).half_width < widest:
            note = f"About {more} seeds would settle it, if the difference held."
            return replace(result, seeds_needed=more, note=note)
        more += 1 + more // 10
    return result.noting(f"It would take over {_MOST_SEEDS:,} seeds to settle this.")


def _sentences_for(margin: float, half_width: float, sentences: int) -> int:
    """For an interval of half the margin each way, which cannot hold both 0 and the margin."""
    exact = sentences * (2 * half_width / margin) ** 2
    unit: int = 10 ** max(0, len(str(int(exact))) - 2)
    return math.ceil(exact / unit) * unit
