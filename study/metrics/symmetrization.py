"""One set of word links from those of the two directions (Koehn et al. 2003)."""

from collections.abc import Callable
from itertools import product

import numpy as np

from study.data.links.files import Link
from study.metrics.alignment import Weights, best_links

_LEAST_FOR_ANY, _LEAST_FOR_THE_BEST = 0.5, 0.2


def symmetrize(forward_TS: Weights, reverse_ST: Weights, method: str) -> set[Link]:
    """From each model's weights, with a row for each word that it predicts."""
    # Models with different vocabularies may cut a very long pair at different words.
    targets, sources = map(min, forward_TS.shape, reverse_ST.T.shape)
    forward_TS, reverse_ST = forward_TS[:targets, :sources], reverse_ST[:sources, :targets]
    if method == "mean":
        return _over_the_mean(forward_TS, reverse_ST.T)
    return _OF_LINKS[method](best_links(forward_TS), {(i, j) for j, i in best_links(reverse_ST)})


def _over_the_mean(forward_TS: Weights, reverse_TS: Weights) -> set[Link]:
    """A link needs less where it is the best of both its words."""
    mean_TS = np.sqrt(forward_TS * reverse_TS)
    best_TS = np.maximum(mean_TS.max(0, initial=0), mean_TS.max(1, keepdims=True, initial=0))
    least_TS = np.where(mean_TS == best_TS, _LEAST_FOR_THE_BEST, _LEAST_FOR_ANY)
    return {(int(i), int(j)) for j, i in np.argwhere(mean_TS > least_TS)}


def grow_diag(forward: set[Link], reverse: set[Link]) -> set[Link]:
    """The intersection gains each neighbour from the union that links a word which has no link."""
    links, has_grown = forward & reverse, True
    sources, targets = {i for i, _ in links}, {j for _, j in links}
    while has_grown:
        has_grown = False
        for i, j in sorted((forward | reverse) - links):
            near = product((i - 1, i, i + 1), (j - 1, j, j + 1))
            if (i not in sources or j not in targets) and not links.isdisjoint(near):
                links.add((i, j))
                sources.add(i)
                targets.add(j)
                has_grown = True
    return links


def grow_diag_final_and(forward: set[Link], reverse: set[Link]) -> set[Link]:
    """Then each link of either direction whose words both have none."""
    links = grow_diag(forward, reverse)
    for i, j in (*sorted(forward), *sorted(reverse)):
        if not any(i == source or j == target for source, target in links):
            links.add((i, j))
    return links


_OF_LINKS: dict[str, Callable[[set[Link], set[Link]], set[Link]]] = {
    "intersection": set.intersection,
    "union": set.union,
    "grow-diag": grow_diag,
    "grow-diag-final-and": grow_diag_final_and,
}
