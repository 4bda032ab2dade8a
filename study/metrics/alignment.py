"""From weights to word links, and from links to AER (Och and Ney 2003)."""

from collections.abc import Iterable, Sequence, Set
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr

from study.data.links.files import Link, Links
from study.metrics import aggregate

Weights = NDArray[np.float32]
_LEAST_POSTERIOR = 0.35


class LinkScores(NamedTuple):
    aer: float
    precision: float
    recall: float
    statistics: list[list[int]]


def score_links(hypotheses: Sequence[Set[Link]], references: Sequence[Links]) -> LinkScores:
    statistics = [
        [len(links & gold.sure), len(links & gold.possible), len(links), len(gold.sure)]
        for links, gold in zip(hypotheses, references, strict=True)
    ]
    sums = np.sum(statistics, axis=0, dtype=float)
    precision, recall = float(sums[1] / max(sums[2], 1)), float(sums[0] / max(sums[3], 1))
    return LinkScores(float(aggregate.aer(sums)), precision, recall, statistics)


def word_weights(weights_TS: Weights, source: Sequence[int], target: Sequence[int]) -> Weights:
    """Summed over a source word's tokens and averaged over a target word's, without end marks.

    `source` and `target` give each token's word.
    """
    rows, columns = len(weights_TS) - 1, weights_TS.shape[1] - 1
    in_source, in_target = _membership(source[:columns]), _membership(target[:rows])
    summed = in_target @ weights_TS[:rows, :columns] @ in_source.T
    return np.asarray(summed / np.maximum(in_target.sum(1, keepdims=True), 1), np.float32)


def _membership(words: Sequence[int]) -> Weights:
    return np.equal.outer(np.arange(max(words, default=-1) + 1), words).astype(np.float32)


def best_links(words_TS: Weights, least: float = 0) -> set[Link]:
    """Each target word with its best source word."""
    return {(int(row.argmax()), j) for j, row in enumerate(words_TS) if row.max(initial=0) > least}


def links_of_one_direction(words_TS: Weights, method: str) -> set[Link]:
    """A word that translates nothing has a flat posterior, and gets no link."""
    return best_links(words_TS, _LEAST_POSTERIOR if method == "aer_posterior" else 0)


def show_links(links: Set[Link]) -> str:
    return " ".join(f"{i}-{j}" for i, j in sorted(links))


def diagonal_links(source: str, target: str) -> set[Link]:
    sources, targets = len(source.split()), len(target.split())
    return {(int((j + 0.5) * sources / targets), j) for j in range(targets if sources else 0)}


def entropy_and_coverage(all_weights: Iterable[Weights]) -> tuple[float, float]:
    """Local-p's weights sum to less than 1, so each step's are normalized first."""
    entropy = steps = coverage = tokens = 0.0
    for weights_TS in all_weights:
        shares_TS = weights_TS / np.maximum(weights_TS.sum(1, keepdims=True), 1e-30)
        entropy += float(entr(shares_TS).sum())
        steps += len(shares_TS)
        coverage += float(np.minimum(shares_TS[:, :-1].sum(0), 1).sum())
        tokens += shares_TS.shape[1] - 1
    return entropy / max(steps, 1), coverage / max(tokens, 1)
