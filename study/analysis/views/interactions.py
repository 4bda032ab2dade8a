"""A grid's mean scores for each pair of values of two axes."""

from itertools import combinations
from statistics import fmean
from typing import NamedTuple

from study.analysis.comparing.comparisons import Comparisons
from study.analysis.comparing.matching import by_level
from study.spec.settings import show_value

_MOST_PLOTS, _MOST_LINES, _MOST_LEVELS = 15, 8, 24


class InteractionPlot(NamedTuple):
    axes: tuple[str, str]  # that of the lines, and the one along them
    levels: list[str]  # of the second
    means: dict[str, dict[str, float]]
    is_significant: bool


def interaction_plots(comparisons: Comparisons) -> list[InteractionPlot]:
    """Those with a significant interaction come first."""
    results, plots = comparisons.results, []
    significant = {
        each.square.axes for each, v in comparisons.interactions.items() if v.is_significant
    }
    contenders = set(results.contenders) if results.spec.design == "grid" else ()
    means = {
        c: comparisons.mean(c, comparisons.scope)
        for c in results.configs.values()
        if c in contenders
    }
    for axes in combinations(results.spec.varied, 2):
        both = [config for config in means if {*axes} <= config.values.keys()]
        counts = [len(by_level(both, axis)) for axis in axes]
        lines, along = axes if counts[0] <= _MOST_LINES else axes[::-1]
        if 1 < min(counts) <= _MOST_LINES and max(counts) <= _MOST_LEVELS:
            cells = {
                show_value(value): {
                    show_value(level): fmean(means[config] or 0 for config in cell)
                    for level, cell in by_level(line, along).items()
                }
                for value, line in by_level(both, lines).items()
            }
            levels = [*map(show_value, by_level(both, along))]
            plots.append(InteractionPlot((lines, along), levels, cells, axes in significant))
    return sorted(plots, key=lambda plot: not plot.is_significant)[:_MOST_PLOTS]
