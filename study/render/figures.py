"""The report's figures. Each is left out where the study has nothing to put in it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from study.analysis.comparisons import Comparisons
from study.analysis.pareto import pareto_front
from study.analysis.results import Config, Results
from study.analysis.sentences import bleu_by_length
from study.render.document import Figure
from study.render.plotting import COLOURS, finish, house_style, panels, short
from study.spec.settings import SCORES, SETTINGS

_MOST_FEATURED = 6
_MOST_INTERVALS = 25
_ATTENTIONS = SETTINGS["attention"].choices
_VERDICT_COLOURS = {"better": COLOURS[2], "worse": COLOURS[1], "inconclusive": COLOURS[7]}


def featured(results: Results) -> list[Config]:
    """The best of each attention type, and then the next best, up to what a figure can hold."""
    best_of_each = {config.values["attention"]: config for config in reversed(results.contenders)}
    chosen = [*dict.fromkeys([*best_of_each.values(), *results.contenders])][:_MOST_FEATURED]
    return [config for config in results.contenders if config in chosen]


def figures(comparisons: Comparisons) -> list[Figure]:
    results = comparisons.results
    drawers = _heat_map, _windows, _curves, _lengths, _bleu_against_aer, _costs
    with house_style():
        return [*_intervals(comparisons), *(figure for draw in drawers for figure in draw(results))]


def _intervals(comparisons: Comparisons) -> Iterator[Figure]:
    shown = [found for found in comparisons.planned if found.result.low is not None][
        :_MOST_INTERVALS
    ]
    if not shown:
        return
    canvas, (axes,) = panels(height=0.9 + 0.34 * len(shown))
    for row, (_, _, _, result) in enumerate(shown):
        colour = _VERDICT_COLOURS[result.verdict]
        axes.plot([result.low, result.high], [row, row], color=colour, linewidth=2)
        axes.plot(result.difference, row, "o", color=colour)
    axes.axvline(0, color="black", linewidth=0.8)
    axes.set_yticks(range(len(shown)), [short(found.a.label) for found in shown])
    against = "the step before" if comparisons.results.spec.design == "ladder" else shown[0].b.label
    axes.set(ylim=(len(shown) - 0.5, -0.5), xlabel="Difference in test BLEU")
    yield finish(
        canvas, "verdicts", f"Against {against}, with 95% intervals. Grey is inconclusive."
    )


def _heat_map(results: Results) -> Iterator[Figure]:
    best: dict[tuple[str, str], float] = {}
    for config in results.leaderboard:
        # An ablation's other arms would give the base's cell more tries than the rest had.
        is_comparable = config.label.startswith(("base", "attention=", "score="))
        if "score" in config.values and (is_comparable or results.spec.design != "ablation"):
            cell = config.values["attention"], config.values["score"]
            best.setdefault(cell, config.mean("valid_bleu") or 0.0)
    if len(best) < 2:
        return
    rows = [name for name in _ATTENTIONS if any(name == cell[0] for cell in best)]
    columns = [name for name in SCORES if any(name == cell[1] for cell in best)]
    grid = np.array([[best.get((row, column), np.nan) for column in columns] for row in rows])
    canvas, (axes,) = panels(height=0.9 + 0.5 * len(rows))
    mesh = axes.pcolormesh(grid, cmap="Blues", edgecolors="white", linewidth=2)
    for (row, column), value in np.ndenumerate(grid):
        text = "no score" if np.isnan(value) else f"{value:.1f}"
        colour = "white" if not np.isnan(value) and mesh.norm(value) > 0.6 else "black"
        axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=colour)
    axes.set_xticks(np.arange(len(columns)) + 0.5, columns)
    axes.set_yticks(np.arange(len(rows)) + 0.5, rows)
    axes.grid(False)
    axes.invert_yaxis()
    yield finish(canvas, "attention-by-score", "Validation BLEU of the best config in each cell.")


def _windows(results: Results) -> Iterator[Figure]:
    others = [name for name in results.spec.varied if name != "window"]
    lines: dict[tuple[Any, ...], dict[int, Config]] = defaultdict(dict)
    for config in results.leaderboard:
        if "window" in config.values:
            key = tuple(config.values.get(name) for name in others)
            lines[key].setdefault(config.values["window"], config)
    drawn = [(key, line) for key, line in lines.items() if len(line) > 1][:_MOST_FEATURED]
    if not drawn:
        return
    metrics = ["valid_bleu", *["aer"] * any(c.scores("aer") for c in results.leaderboard)]
    canvas, all_axes = panels(len(metrics))
    for axes, metric in zip(all_axes, metrics, strict=True):
        for key, line in drawn:
            windows = sorted(line)
            means = [line[window].mean(metric) for window in windows]
            spreads = [line[window].spread(metric) or 0 for window in windows]
            label = short(",".join(str(value) for value in key if value is not None) or "all")
            axes.errorbar(windows, means, spreads, marker="o", capsize=3, label=label)
        axes.set(xlabel="Window D", ylabel=_axis_name(results, metric))
        axes.set_xticks(sorted({window for _, line in drawn for window in line}))
    caption = "Configs that differ in D alone, ± one standard deviation between seeds."
    yield finish(canvas, "window", caption, legend=True)


def _curves(results: Results) -> Iterator[Figure]:
    canvas, all_axes = panels(2)
    names = {
        "valid_greedy_bleu": "Greedy validation BLEU",
        "valid_perplexity": "Validation perplexity",
    }
    for axes, (metric, name) in zip(all_axes, names.items(), strict=True):
        for config in featured(results):
            curves = [record.training.curve for record in config.judged]
            means = np.mean(
                [[getattr(point, metric) for point in curve] for curve in curves], axis=0
            )
            axes.plot([point.epoch for point in curves[0]], means, ".-", label=short(config.label))
        axes.set(xlabel="Epoch", ylabel=name)
    all_axes[1].set_yscale("log")
    all_axes[1].yaxis.set_major_formatter("{x:g}")
    all_axes[1].yaxis.set_minor_formatter(lambda x, _: f"{x:g}" if f"{x:e}"[0] in "2357" else "")
    yield finish(canvas, "curves", "Learning curves, averaged over seeds.", legend=True)


def _lengths(results: Results) -> Iterator[Figure]:
    canvas, (axes,) = panels()
    for config in featured(results):
        scores = bleu_by_length(results, config)
        axes.plot(list(scores), list(scores.values()), "o-", label=short(config.label))
    axes.set(xlabel="Source length in words", ylabel="Test BLEU")
    yield finish(canvas, "lengths", "BLEU by source length, averaged over seeds.", legend=True)


def _axis_name(results: Results, metric: str) -> str:
    return f"aer ({results.study.corpus.links_kind} links)" if metric == "aer" else metric


def _scatter(axes: Any, results: Results, configs: list[Config], metric: str) -> None:
    for attention, colour in zip(_ATTENTIONS, COLOURS, strict=False):
        if own := [config for config in configs if config.values["attention"] == attention]:
            points = [[config.mean(name) for config in own] for name in (metric, "valid_bleu")]
            axes.scatter(*points, color=colour, s=24, alpha=0.85, label=attention, zorder=3)
    axes.set(xlabel=_axis_name(results, metric), ylabel="valid_bleu")


def _bleu_against_aer(results: Results) -> Iterator[Figure]:
    if len(configs := [config for config in results.leaderboard if config.scores("aer")]) > 1:
        canvas, (axes,) = panels()
        _scatter(axes, results, configs, "aer")
        axes.axvline(
            configs[0].mean("aer_diagonal"), color="grey", linestyle="--", label="diagonal"
        )
        yield finish(
            canvas, "bleu-and-aer", "BLEU against AER. Up and left is better.", legend=True
        )


def _costs(results: Results) -> Iterator[Figure]:
    if len(configs := results.leaderboard) < 2:
        return
    canvas, all_axes = panels(2)
    for axes, cost in zip(all_axes, ("latency_ms", "parameters"), strict=True):
        _scatter(axes, results, configs, cost)
        points = {c.config_id: (-(c.mean(cost) or 0), c.mean("valid_bleu") or 0) for c in configs}
        front = np.array(sorted(points[config_id] for config_id in pareto_front(points)))[::-1]
        style = {"color": "grey", "marker": "o", "markersize": 10, "fillstyle": "none"}
        axes.step(-front[:, 0], front[:, 1], where="post", label="Pareto front", **style)
    all_axes[1].xaxis.set_major_formatter(lambda x, _: f"{x / 1e6:g}M")
    all_axes[1].locator_params(axis="x", nbins=5)
    yield finish(canvas, "costs", "Quality against latency and size.", legend=True)
