"""Configs that differ in one axis alone."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

from study.analysis.results import Config

_MOST_LEVELS = 24

_Pair = tuple[Config, Config]


def matched_configs(
    configs: Sequence[Config], axes: Sequence[str]
) -> Iterator[tuple[str, Any, Any, list[_Pair]]]:
    """Each axis, a value, its first value, and their pairs. `configs` are in the plan's order."""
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
                yield axis, level, reference, pairs


def _pairs(firsts: list[Config], seconds: list[Config], others: list[str]) -> Iterator[_Pair]:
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
