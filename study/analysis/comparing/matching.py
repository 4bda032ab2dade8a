"""Configs that differ in one axis alone."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

from study.analysis.results import Config

_MOST_LEVELS = 24


class Matched(NamedTuple):
    axis: str
    level: Any
    reference: Any
    pairs: int
    weights: list[tuple[float, Config]]  # of the mean difference over the pairs


def matched_contrasts(configs: Sequence[Config], axes: Sequence[str]) -> Iterator[Matched]:
    """Each value of each axis against its first one. `configs` are in the order of the plan."""
    for axis in axes:
        at_level = defaultdict(list)
        for config in configs:
            if axis in config.values:
                at_level[config.values[axis]].append(config)
        if not 1 < len(at_level) <= _MOST_LEVELS:
            continue
        reference, *levels = at_level
        others = [name for name in axes if name != axis]
        for level in levels:
            if pairs := [*_pairs(at_level[level], at_level[reference], others)]:
                counts = Counter(first for first, _ in pairs)
                counts.subtract(second for _, second in pairs)
                weights = [(count / len(pairs), config) for config, count in counts.items()]
                yield Matched(axis, level, reference, len(pairs), weights)


def _pairs(
    firsts: list[Config], seconds: list[Config], others: list[str]
) -> Iterator[tuple[Config, Config]]:
    """They agree on every other axis that applies to both: a window has no match in global."""

    def by_axes(configs: list[Config]) -> dict[tuple[str, ...], list[Config]]:
        groups = defaultdict(list)
        for config in configs:
            groups[tuple(name for name in others if name in config.values)].append(config)
        return groups

    for (own, group), (theirs, partners) in product(
        by_axes(firsts).items(), by_axes(seconds).items()
    ):
        shared = [name for name in own if name in theirs]
        index = defaultdict(list)
        for partner in partners:
            index[tuple(partner.values[name] for name in shared)].append(partner)
        for config in group:
            yield from product([config], index[tuple(config.values[name] for name in shared)])
