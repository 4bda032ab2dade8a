"""Configs that differ in one axis alone, or in two."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations, product
from typing import Any, NamedTuple, TypeVar

from study.analysis.results import Config

_MOST_LEVELS = 24
Pair = tuple[Config, Config]
_Item = TypeVar("_Item")
_Valued = Iterable[tuple[_Item, Mapping[str, Any]]]


class Match(NamedTuple):
    axis: str
    value: Any
    reference: Any  # the axis' first value
    pairs: list[Pair]


def matched_configs(configs: Sequence[Config], axes: Sequence[str]) -> Iterator[Match]:
    """For each later value of each axis. `configs` are in the plan's order."""
    for axis in axes:
        if not 1 < len(at_level := by_level(configs, axis)) <= _MOST_LEVELS:
            continue
        reference, *levels = at_level
        others = [name for name in axes if name != axis]
        for level in levels:
            if pairs := _pairs(at_level[level], at_level[reference], others):
                yield Match(axis, level, reference, pairs)


class Square(NamedTuple):
    """A later value of each of two axes, against the first value of each that the other has."""

    axes: tuple[str, str]
    values: tuple[Any, Any]
    references: tuple[Any, Any]
    # The first axis' pair under the second's value, and its pair under the second's reference.
    pairs: list[tuple[Pair, Pair]]


def matched_squares(configs: Sequence[Config], axes: Sequence[str]) -> Iterator[Square]:
    for a, b in combinations(axes, 2):
        both = [config for config in configs if a in config.values and b in config.values]
        levels_a, at_b = by_level(both, a), by_level(both, b)
        if not all(1 < len(levels) <= _MOST_LEVELS for levels in (levels_a, at_b)):
            continue
        (first_a, *later_a), (first_b, *later_b) = levels_a, at_b
        others = [name for name in axes if name not in (a, b)]
        cells = {level: by_level(own, a) for level, own in at_b.items()}
        for value_a, value_b in product(later_a, later_b):
            changed, usual = (
                _pairs(cells[level].get(value_a, []), cells[level].get(first_a, []), others)
                for level in (value_b, first_b)
            )
            if pairs := [*_agreeing(_with_values(changed), _with_values(usual), others)]:
                yield Square((a, b), (value_a, value_b), (first_a, first_b), pairs)


def by_level(configs: Iterable[Config], axis: str) -> dict[Any, list[Config]]:
    at_level = defaultdict(list)
    for config in configs:
        if axis in config.values:
            at_level[config.values[axis]].append(config)
    return dict(at_level)


def _pairs(firsts: list[Config], seconds: list[Config], others: list[str]) -> list[Pair]:
    return [*_agreeing(((c, c.values) for c in firsts), ((c, c.values) for c in seconds), others)]


def _with_values(pairs: list[Pair]) -> _Valued[Pair]:
    return ((pair, pair[1].values | pair[0].values) for pair in pairs)


def _agreeing(
    firsts: _Valued[_Item], seconds: _Valued[_Item], others: list[str]
) -> Iterator[tuple[_Item, _Item]]:
    """On every other axis that applies to both: a window has no match in global."""

    def by_axes(items: _Valued[_Item]) -> dict[tuple[str, ...], list[Any]]:
        groups = defaultdict(list)
        for item, values in items:
            groups[tuple(name for name in others if name in values)].append((item, values))
        return groups

    for (own, group), (theirs, partners) in product(
        by_axes(firsts).items(), by_axes(seconds).items()
    ):
        shared = [name for name in own if name in theirs]
        index = defaultdict(list)
        for partner, values in partners:
            index[tuple(values[name] for name in shared)].append(partner)
        for item, values in group:
            yield from product([item], index[tuple(values[name] for name in shared)])
