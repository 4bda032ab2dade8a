"""Figures of a study's answer: verdicts, interactions and the size of the data."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from study.analysis.comparing.questions import Question
from study.analysis.findings import Findings
from study.analysis.views.interactions import InteractionPlot, interaction_plots
from study.render.document import Figure
from study.render.figures.plotting import GROUP_STYLES, finish, house_style, panels, short
from study.render.sections.numbers import scope_name
from study.spec.measures import MEASURES

_MOST_INTERVALS, _LONG_LABEL = 24, 40  # no more than a page holds
_ARROWS: list[dict[str, Any]] = [{"color": "black", "marker": marker} for marker in "><"]
_OTHER_STYLES: dict[str, dict[str, Any]] = {
    "equivalent": {"color": "black", "marker": "|", "markeredgewidth": 2},
    "inconclusive": {"color": "#888888", "marker": "x"},
}


def answer_figures(findings: Findings) -> list[Figure]:
    """The one that shows the answer best comes first."""
    plots = interaction_plots(findings.comparisons)
    with house_style():
        drawn = [_interaction(findings, plot) for plot in plots]
        leading = sum(plot.is_significant for plot in plots)
        return [*_sizes(findings), *drawn[:leading], *_intervals(findings), *drawn[leading:]]


def _intervals(findings: Findings) -> Iterator[Figure]:
    tested = [each for each, result in findings.answers.items() if result.low is not None]
    if not tested:
        return
    is_shared = len({each.sides[1] for each in tested}) == 1
    is_ladder = findings.results.spec.design == "ladder"

    def label(each: Question) -> str:
        text = each.sides[0] if is_shared or is_ladder else each.description
        return f"{text}, with {each.condition}" if each.condition else text

    is_long = max(map(len, map(label, tested))) > _LONG_LABEL
    shown = tested[: _MOST_INTERVALS * 2 // 3 if is_long else _MOST_INTERVALS]
    results = [findings.answers[each] for each in shown]
    canvas, (axes,) = panels(height=1.1 + 0.36 * len(shown))
    better, worse = _ARROWS[:: MEASURES[shown[0].scope.metric].better]  # they point away from 0
    for verdict, style in {"better": better, "worse": worse, **_OTHER_STYLES}.items():
        own = [(row, result) for row, result in enumerate(results) if result.verdict == verdict]
        if own:
            rows, middles, lows, highs = np.array(
                [(row, result.difference, result.low, result.high) for row, result in own]
            ).T
            axes.hlines(rows, lows, highs, color=style["color"], linewidth=1.2)
            axes.plot(middles, rows, linestyle="none", markersize=7, label=verdict, **style)
    axes.axvline(0, color="black", linewidth=0.8)
    axes.set_yticks(range(len(shown)), [short(label(each)) for each in shown])
    axes.set(ylim=(len(shown) - 0.5, -0.5), xlabel=f"Difference in {scope_name(shown[0].scope)}")
    against = shown[0].sides[1] if is_shared else findings.results.spec.kind.reference
    caption = (
        f"{f'Against {against}' if against else 'Differences'}, with 95% confidence intervals."
    )
    if margin := findings.comparisons.margin:
        band = {"facecolor": "#e3edf5", "edgecolor": "#777777", "linestyle": "--", "zorder": 0}
        axes.axvspan(-margin, margin, label=f"margin, ±{margin:g}", linewidth=0.6, **band)
        caption += " An interval that holds 0 and lies inside the margin is equivalent."
    if len(tested) > len(shown):
        caption += f" These are the first {len(shown)} of {len(tested):,}."
    yield finish(canvas, "verdicts", caption, legend=True)


def _interaction(findings: Findings, plot: InteractionPlot) -> Figure:
    (a, b), (canvas, (axes,)) = plot.axes, panels()
    for value, line in plot.means.items():
        means = [line.get(level, np.nan) for level in plot.levels]
        axes.plot(range(len(means)), means, label=short(f"{a}={value}"), markersize=7)
    is_crowded = sum(map(len, plot.levels)) > 45
    tilt = {"rotation": 30, "ha": "right"} if is_crowded else {}
    axes.set_xticks(range(len(plot.levels)), [*map(short, plot.levels)], **tilt)
    scope = scope_name(findings.comparisons.scope, is_heading=True)
    axes.set(xlabel=b, ylabel=scope, xlim=(-0.3, len(plot.levels) - 0.7))
    finding = f"Their interaction is {'' if plot.is_significant else 'not '}significant."
    caption = (
        f"{a} by {b}, as means over seeds and any other axes. Lines that are not parallel suggest "
        f"an interaction. {finding}"
    )
    return finish(canvas, f"{a}-by-{b}", caption, legend=True)


def _sizes(findings: Findings) -> Iterator[Figure]:
    if not (curves := findings.size_curves[: len(GROUP_STYLES)]):
        return
    canvas, (axes,) = panels()
    for curve in curves:
        means, lows = np.array([(s.difference, s.low) for s in curve.scores.values()], float).T
        axes.errorbar([*curve.scores], means, means - lows, capsize=3, label=short(curve.label))
    scope = scope_name(findings.comparisons.scope, is_heading=True)
    axes.set(xscale="log", xlabel="Training pairs", ylabel=scope)
    sizes = sorted({size for curve in curves for size in curve.scores})
    # Labels that lie too near each other would overlap.
    step = (sizes[-1] / sizes[0]) ** (1 / 6)
    ticks = [size for size, then in pairwise([*sizes, np.inf]) if then >= step * size]
    axes.set_xticks(ticks, [f"{size:,}" for size in ticks])
    axes.minorticks_off()
    caption = (
        f"{scope} against the size of the training data, on a log scale. The 95% confidence "
        "intervals cover seeds and sentences, and not the draw of the sample."
    )
    yield finish(canvas, "size", caption, legend=True)
