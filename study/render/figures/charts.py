"""Figures of a study's configs. Each is left out where the study has nothing to put in it."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from study.analysis.results import Config, Results
from study.analysis.views import selections
from study.analysis.views.sentences import bleu_by_length
from study.render.document import Figure
from study.render.figures.plotting import CONFIG_STYLES, finish, house_style, panels, short
from study.spec.measures import AER_METRICS, measure_title
from study.spec.settings import SCORES, SETTINGS

_ATTENTIONS = SETTINGS["attention"].choices
_OTHER_CONFIGS = {"color": "#999999", "marker": "."}
Styles = dict[Config, dict[str, Any]]


def figures(results: Results, featured: list[Config]) -> list[Figure]:
    """A featured config has one colour and one mark in all of them."""
    styles = dict(zip(featured, CONFIG_STYLES, strict=False))
    with house_style():
        return [
            *_heat_map(results),
            *_windows(results),
            *_curves(styles),
            *_lengths(results, styles),
            *_bleu_against_aer(results, styles),
            *_costs(results, styles),
        ]


def _bias_note(configs: list[Config], mark: str) -> str:
    if any(config.is_biased for config in configs):
        return f" {mark}: one seed, biased upward since it was used for selection."
    return ""


def _heat_map(results: Results) -> Iterator[Figure]:
    configs = selections.best_by_attention_and_score(results)
    best = {cell: config.mean("valid_bleu") for cell, config in configs.items()}
    # A grid has an interaction plot in its place, and in an ablation most cells would be empty.
    if results.spec.design not in ("random", "search"):
        return
    rows = [name for name in _ATTENTIONS if any(name == cell[0] for cell in best)]
    columns = [name for name in SCORES if any(name == cell[1] for cell in best)]
    if len(rows) < 2 or len(columns) < 2:
        return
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
    aer = results.shown_aer
    metrics = ["valid_bleu", aer] if all(c.scores(aer) for c in configs) else ["valid_bleu"]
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


def _curves(featured: Styles) -> Iterator[Figure]:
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
            axes.plot(epochs, means, label=short(config.label), markevery=0.1, **featured[config])
        axes.set(xlabel="Epoch" if unit == "epoch" else "Updates", ylabel=name)
    all_axes[1].set_yscale("log")
    all_axes[1].yaxis.set_major_formatter("{x:g}")
    all_axes[1].yaxis.set_minor_formatter(lambda x, _: f"{x:g}" if f"{x:e}"[0] in "2357" else "")
    yield finish(canvas, "curves", "Learning curves, averaged over seeds.", legend=True)


def _lengths(results: Results, featured: Styles) -> Iterator[Figure]:
    canvas, (axes,) = panels()
    for config in featured:
        scores = bleu_by_length(results, config)
        axes.plot(
            list(scores), list(scores.values()), label=short(config.label), **featured[config]
        )
    axes.set(xlabel="Source length in words", ylabel="Test BLEU")
    yield finish(canvas, "lengths", "BLEU by source length, averaged over seeds.", legend=True)


def _axis_name(results: Results, metric: str) -> str:
    links = f" ({results.study.corpus.links_kind} links)" if metric in AER_METRICS else ""
    return measure_title(metric, is_heading=True) + links


def _scatter(
    axes: Any, results: Results, configs: list[Config], metric: str, styles: Styles
) -> None:
    groups = [(short(c.label), [c], styles[c]) for c in styles if c in configs]
    if others := [config for config in configs if config not in styles]:
        groups.append(("other configs", others, _OTHER_CONFIGS))
    for label, own, style in groups:
        points = [[config.mean(name) for config in own] for name in (metric, "valid_bleu")]
        fills = ["white" if config.is_biased else style["color"] for config in own]
        look = {"edgecolors": style["color"], "marker": style["marker"], "s": 32}
        axes.scatter(*points, facecolors=fills, zorder=2.5 if own is others else 3, **look)
        axes.scatter([], [], facecolors=style["color"], label=label, **look)
    axes.set(xlabel=_axis_name(results, metric), ylabel="Validation BLEU")


def _bleu_against_aer(results: Results, styles: Styles) -> Iterator[Figure]:
    aer = results.shown_aer
    if len(configs := [config for config in results.leaderboard if config.scores(aer)]) > 1:
        canvas, (axes,) = panels()
        _scatter(axes, results, configs, aer, styles)
        axes.axvline(
            configs[0].mean("aer_diagonal"), color="grey", linestyle="--", label="diagonal"
        )
        caption = "BLEU against AER. Up and left is better." + _bias_note(configs, "Hollow")
        yield finish(canvas, "bleu-and-aer", caption, legend=True)


def _costs(results: Results, styles: Styles) -> Iterator[Figure]:
    if len(configs := results.leaderboard) < 2:
        return
    canvas, all_axes = panels(2)
    for axes, cost in zip(all_axes, ("latency_ms", "parameters"), strict=True):
        _scatter(axes, results, configs, cost, styles)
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
