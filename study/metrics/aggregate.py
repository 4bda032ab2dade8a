"""Corpus scores from summed sentence statistics, for many sums at once (the last axis)."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from study.spec.measures import AER_METRICS

Array = NDArray[np.float64]


def bleu(sums: Array) -> Array:
    """Of the two lengths, four counts of matches and four of n-grams, smoothed as in sacreBLEU."""
    length, reference, matches, totals = sums[..., 0], sums[..., 1], sums[..., 2:6], sums[..., 6:]
    smoothed = np.where(matches > 0, matches, 0.5 ** np.cumsum(matches == 0, axis=-1))
    precision = np.log(smoothed / np.maximum(totals, 1)).mean(-1)
    brevity = np.minimum(0, 1 - reference / np.maximum(length, 1))
    return np.where(totals.all(-1) & matches.any(-1), 100 * np.exp(precision + brevity), 0.0)


def chrf(sums: Array) -> Array:
    """Of hypothesis, reference and match counts for each n-gram order."""
    hypothesis, reference, matches = sums[..., 0::3], sums[..., 1::3], sums[..., 2::3]
    orders = np.maximum(((hypothesis > 0) & (reference > 0)).sum(-1), 1)
    precision, recall = (
        (matches / np.maximum(n, 1)).sum(-1) / orders for n in (hypothesis, reference)
    )
    return np.asarray(500 * precision * recall / np.maximum(4 * precision + recall, 1e-300))


def perplexity(sums: Array) -> Array:
    """Of the negative log-likelihood and the number of tokens."""
    return np.exp(np.minimum(sums[..., 0] / np.maximum(sums[..., 1], 1), 700))


def aer(sums: Array) -> Array:
    """Of |A∩S|, |A∩P|, |A| and |S|."""
    return np.asarray(
        1 - (sums[..., 0] + sums[..., 1]) / np.maximum(sums[..., 2] + sums[..., 3], 1)
    )


def mean(sums: Array) -> Array:
    """Of the sentences' scores and their number."""
    return np.asarray(sums[..., 0] / np.maximum(sums[..., 1], 1))


def from_sentences(metric: str) -> tuple[str, Callable[[Array], Array]] | None:
    """For a metric with sentence statistics: the set that it is taken on, and its corpus score."""
    split, _, name = metric.partition("_")
    if split in ("valid", "test"):  # any other name is that of a user's own metric
        return split, {"bleu": bleu, "chrf": chrf, "perplexity": perplexity}.get(name, mean)
    return ("aligned", aer) if metric in AER_METRICS else None
