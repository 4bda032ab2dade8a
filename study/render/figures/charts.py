"""The report's figures. Each is left out where the study has nothing to put in it."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, cycle, pairwise
from typing import Any

import numpy as np

from study.analysis.findings import Findings
from study.analysis.results import Config, Results
from study.analysis.views import selections
from study.analysis.views.sentences import bleu_by_length
from study.render.document import Figure
from study.render.figures.plotting import COLOURS, MARKERS, finish, house_style, panels, short
from study.render.sections.numbers import scope_name
from study.spec.measures import measure_title
from study.spec.settings import SCORES, SETTINGS

_MOST_INTERVALS, _LONG_LABEL = 24, 40  # no more than a page holds
_ATTENTIONS = SETTINGS["attention"].choices
_VERDICT_STYLES = {
    "better": {"color": COLOURS[2], "marker": ">"},
    "worse": {"color": COLOURS[1], "marker": "<"},
    "equivalent": {"color": COLOURS[0], "marker": "s"},
    "inconclusive": {"color": "#777777", "marker": "o", "markerfacecolor": "white"},
}


def figures(findings: Findings, featured: list[Config]) -> list[Figure]:
    results = findings.results
    with house_style():
        return [
            *_intervals(findings),
            *_sizes(findings),
            *_heat_map(results),
            *_windows(results),
            *_curves(featured),
            *_lengths(results, featured),
            *_bleu_against_aer(results),
            *_costs(results),
        ]


def _bias_note(configs: list[Config], mark: str) -> str:
    if any(config.is_biased for config in configs):
        return f" {mark}: one seed, biased upward since it was used for selection."
    return ""


def _intervals(findings: Findings) -> Iterator[Figure]:
    tested = [each for each, result in findings.verdicts.items() if result.low is not None]
    if not tested:
        return
    is_long = max(len(each.a.label) for each in tested) > _LONG_LABEL
    shown = tested[: _MOST_INTERVALS // 2 if is_long else _MOST_INTERVALS]
    results = [findings.verdicts[each] for each in shown]
    canvas, (axes,) = panels(height=1.1 + 0.36 * len(shown))
    for verdict, style in _VERDICT_STYLES.items():
        own = [(row, result) for row, result in enumerate(results) if result.verdict == verdict]
        if own:
            rows, middles, lows, highs = np.array(
                [(row, result.difference, result.low, result.high) for row, result in own]
            ).T
            axes.hlines(rows, lows, highs, color=style["color"], linewidth=1.5)
            axes.plot(middles, rows, linestyle="none", markersize=6, label=verdict, **style)
    axes.axvline(0, color="black", linewidth=0.8)
    axes.set_yticks(range(len(shown)), [short(each.a.label) for each in shown])
    is_shared = len({each.b.label for each in shown}) == 1
    against = shown[0].b.label if is_shared else findings.results.spec.kind.reference
    axes.set(ylim=(len(shown) - 0.5, -0.5), xlabel=f"Difference in {scope_name(shown[0].scope)}")
    caption = f"Against {against}, with 95% confidence intervals."
    if margin := findings.comparisons.margin:
        band = {"facecolor": "#e3edf5", "edgecolor": "#777777", "linestyle": "--", "zorder": 0}
        axes.axvspan(-margin, margin, label=f"margin, ±{margin:g}", linewidth=0.6, **band)
        caption += " An interval that holds 0 and lies inside the margin is equivalent."
    if more := len(tested) - len(shown):
        caption += f" The other {more:,} are in the table."
    yield finish(canvas, "verdicts", caption, legend=True)


def _sizes(findings: Findings) -> Iterator[Figure]:
    if not (curves := findings.size_curves[: len(COLOURS)]):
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
        "Quality against the size of the training data, on a log scale. The 95% confidence "
        "intervals cover seeds and sentences, and not the draw of the sample."
    )
    yield finish(canvas, "size", caption, legend=True)


def _heat_map(results: Results) -> Iterator[Figure]:
    configs = selections.best_by_attention_and_score(results)
    best = {cell: config.mean("valid_bleu") for cell, config in configs.items()}
    if len(best) < 2:
        return
    rows = [name for name in _ATTENTIONS if any(name == cell[0] for cell in best)]
    columns = [name for name in SCORES if any(name == cell[1] for cell in best)]
    grid = np.array([[best.get((row, column), np.nan) for column in columns] for row in rows])
    canvas, (axes,) = panels(height=0.9 + 0.5 * len(rows))
    mesh = axes.pcolormesh(grid, cmap="Blues", edgecolors="white", linewidth=2)
    for (row, column), value in np.ndenumerate(grid):
        config = configs.get((rows[row], columns[column]))
        text = f"{value:.2f}{'*' if config.is_biased else ''}" if config else "no score"
        colour = "white" if not np.isnan(value) and mesh.norm(value) > 0.6 else "black"
        axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=colour)
    axes.set_xticks(np.arange(len(columns)) + 0.5, columns)
    axes.set_yticks(np.arange(len(rows)) + 0.5, rows)
    axes.grid(False)
    axes.invert_yaxis()
    caption = "Validation BLEU of the best config in each cell."
    yield finish(canvas, "attention-by-score", caption + _bias_note([*configs.values()], "*"))


def _windows(results: Results) -> Iterator[Figure]:
    if not (drawn := list(selections.by_window(results).items())):
        return
    configs = [config for _, line in drawn for config in line.values()]
    metrics = ["valid_bleu", "aer"] if all(c.scores("aer") for c in configs) else ["valid_bleu"]
    canvas, all_axes = panels(len(metrics))
    for axes, metric in zip(all_axes, metrics, strict=True):
        for key, line in drawn:
            windows = sorted(line)
            means = [line[window].mean(metric) for window in windows]
            stds = [line[window].std(metric) or 0 for window in windows]
            label = short(",".join(str(value) for value in key if value is not None) or "all")
            bars = axes.errorbar(windows, means, stds, capsize=3, label=label)
            biased = [window for window in windows if line[window].is_biased]
            style = {"color": bars[0].get_color(), "markerfacecolor": "white", "zorder": 3}
            style |= {"marker": bars[0].get_marker(), "linestyle": "none"}
            axes.plot(biased, [line[window].mean(metric) for window in biased], **style)
        axes.set(xlabel="Window D", ylabel=_axis_name(results, metric))
        axes.set_xticks(sorted({window for _, line in drawn for window in line}))
    caption = "Configs that differ in D alone, ± one standard deviation between seeds."
    yield finish(canvas, "window", caption + _bias_note(configs, "Hollow"), legend=True)


def _curves(featured: list[Config]) -> Iterator[Figure]:
    canvas, all_axes = panels(2)
    names = {
        "valid_greedy_bleu": "Greedy validation BLEU",
        "valid_perplexity": "Validation perplexity",
    }
    # An epoch of other data is another length.
    unit = "step" if len({config.data.train for config in featured}) > 1 else "epoch"
    for axes, (metric, name) in zip(all_axes, names.items(), strict=True):
        for config in featured:
            curves = [record.training.curve for record in config.trials]
            by_epoch = defaultdict(list)  # under `epochs: auto`, seeds end at different points
            for point in chain(*curves):
                by_epoch[getattr(point, unit)].append(getattr(point, metric))
            epochs = sorted(by_epoch)
            means = [np.array(by_epoch[e], float).mean() for e in epochs]  # a gap at a None
            axes.plot(epochs, means, label=short(config.label))
        axes.set(xlabel="Epoch" if unit == "epoch" else "Updates", ylabel=name)
    all_axes[1].set_yscale("log")
    all_axes[1].yaxis.set_major_formatter("{x:g}")
    all_axes[1].yaxis.set_minor_formatter(lambda x, _: f"{x:g}" if f"{x:e}"[0] in "2357" else "")
    yield finish(canvas, "curves", "Learning curves, averaged over seeds.", legend=True)


def _lengths(results: Results, featured: list[Config]) -> Iterator[Figure]:
    canvas, (axes,) = panels()
    for config in featured:
        scores = bleu_by_length(results, config)
        axes.plot(list(scores), list(scores.values()), label=short(config.label))
    axes.set(xlabel="Source length in words", ylabel="Test BLEU")
    yield finish(canvas, "lengths", "BLEU by source length, averaged over seeds.", legend=True)


def _axis_name(results: Results, metric: str) -> str:
    links = f" ({results.study.corpus.links_kind} links)" if metric == "aer" else ""
    return measure_title(metric, is_heading=True) + links


def _scatter(axes: Any, results: Results, configs: list[Config], metric: str) -> None:
    used = [config.values["attention"] for config in configs]
    # The user's own kinds come after the built-in ones.
    kinds = dict.fromkeys([*_ATTENTIONS, *used])
    for attention, colour, marker in zip(kinds, cycle(COLOURS), cycle(MARKERS)):
        if own := [config for config in configs if config.values["attention"] == attention]:
            points = [[config.mean(name) for config in own] for name in (metric, "valid_bleu")]
            fills = ["white" if config.is_biased else colour for config in own]
            axes.scatter(
                *points, facecolors=fills, edgecolors=colour, marker=marker, s=24, zorder=3
            )
            axes.scatter([], [], color=colour, marker=marker, s=24, label=attention)
    axes.set(xlabel=_axis_name(results, metric), ylabel="Validation BLEU")


def _bleu_against_aer(results: Results) -> Iterator[Figure]:
    if len(configs := [config for config in results.leaderboard if config.scores("aer")]) > 1:
        canvas, (axes,) = panels()
        _scatter(axes, results, configs, "aer")
        axes.axvline(
            configs[0].mean("aer_diagonal"), color="grey", linestyle="--", label="diagonal"
        )
        caption = "BLEU against AER. Up and left is better." + _bias_note(configs, "Hollow")
        yield finish(canvas, "bleu-and-aer", caption, legend=True)


def _costs(results: Results) -> Iterator[Figure]:
    if len(configs := results.leaderboard) < 2:
        return
    canvas, all_axes = panels(2)
    for axes, cost in zip(all_axes, ("latency_ms", "parameters"), strict=True):
        _scatter(axes, results, configs, cost)
        front = selections.front(results, (cost, "valid_bleu"))
        line = [config for config in front if not config.is_biased] or front
        points = np.array(sorted((c.mean(cost), c.mean("valid_bleu")) for c in line))
        style = {"color": "grey", "marker": "o", "markersize": 10, "fillstyle": "none"}
        style |= {"linestyle": "-", "linewidth": 0.8}
        axes.step(*points.T, where="post", label="Pareto front", **style)
    all_axes[1].xaxis.set_major_formatter(lambda x, _: f"{x / 1e6:g}M")
    all_axes[1].locator_params(axis="x", nbins=5)
    caption = "Quality against latency and size." + _bias_note(configs, "Hollow")
    yield finish(canvas, "costs", caption, legend=True)
