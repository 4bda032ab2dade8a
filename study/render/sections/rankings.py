"""The report's tables of scores."""

from collections.abc import Iterator
from dataclasses import replace

from study.analysis.findings import Findings
from study.analysis.results import Results
from study.analysis.views import selections
from study.analysis.views.importance import importance
from study.render.document import Block, Cell, Heading, Paragraph, Table
from study.render.sections.numbers import count_cell, measure_cell
from study.render.sections.summary import BIASED
from study.spec.measures import AER_METRICS, higher_is_better, measure_title

_MEANS = "Means over seeds, ± one standard deviation between seeds. The best of a column is bold."


def leaderboard_table(findings: Findings) -> Table:
    results = findings.results
    configs = results.leaderboard
    main = list(dict.fromkeys([results.objective, results.spec.verdict_metric]))
    wanted = [
        *results.spec.objective,
        results.translation_metric,
        *(f"test_{name}" for name in results.spec.metrics),
        "aer",
        "aer_symmetric",
        "latency_ms",
        "parameters",
    ]
    others = [
        m for m in dict.fromkeys(wanted) if m not in main and any(c.scores(m) for c in configs)
    ]
    scales = {}
    for metric in main:
        bars = [(mean, c.std(metric) or 0) for c in configs if (mean := c.mean(metric)) is not None]
        ends = [mean + side * spread for mean, spread in bars for side in (-1, 1)]
        scales[metric] = min(ends, default=0), max(ends, default=1)
    rows = [
        [
            count_cell(rank) if rank <= len(results.contenders) else Cell("–"),
            Cell(config.label),
            count_cell(len(config.trials)),
            *(measure_cell(config, metric, scales.get(metric)) for metric in main + others),
            Cell(config.config_id),
        ]
        for rank, config in enumerate(configs, start=1)
    ]
    named = [
        f"{m} ({results.study.corpus.links_kind})" if m in AER_METRICS else m for m in main + others
    ]
    table = Table(["Rank", "Config", "Seeds", *named, "Id"], rows, "leaderboard")
    caption = " ".join([_MEANS, *leaderboard_notes(findings)])
    return _for_reading(table, results, len(results.contenders), caption)


def _for_reading(table: Table, results: Results, ranked: int, caption: str) -> Table:
    """With titles for its metrics, and the best of each among its first rows in bold."""
    columns, rows = [*table.columns], [[*row] for row in table.rows]
    for place, column in enumerate(table.columns):
        name, space, rest = column.partition(" ")
        if name not in results.measures:
            continue
        columns[place] = measure_title(name, is_heading=True) + space + rest
        measure, cells = results.measures[name], [row[place] for row in rows[:ranked]]
        scores = [round(higher_is_better(measure, cell.number), 9) for cell in cells]
        best = max(scores, default=0.0)
        for row, score in zip(rows, scores if len(set(scores)) > 1 else (), strict=False):
            row[place] = replace(row[place], is_bold=score == best and bool(measure.better))
    return Table(columns, rows, table.name, caption=caption, for_csv=table)


def leaderboard_notes(findings: Findings) -> list[str]:
    unranked = findings.results.leaderboard[len(findings.results.contenders) :]
    if any(config.is_biased for config in unranked):
        return ["Configs without a rank were tried on one seed, to choose those with a rank."]
    return []


def leaderboard(findings: Findings) -> Iterator[Block]:
    yield Heading("Leaderboard")
    yield Paragraph((table := leaderboard_table(findings)).caption)
    yield table


def pareto_front(results: Results) -> Iterator[Block]:
    objectives = results.spec.objective
    if len(objectives) > 1 and (configs := selections.front(results, objectives)):
        title = f"The Pareto front of {' and '.join(map(measure_title, objectives))}"
        yield Heading(title)
        rows = [
            [
                Cell(config.label),
                *(measure_cell(config, name) for name in objectives),
                count_cell(len(config.trials)),
                Cell(BIASED if config.is_biased else ""),
            ]
            for config in configs
        ]
        table = Table(["Config", *objectives, "Seeds", "Bias"], rows, "front")
        yield _for_reading(table, results, len(rows), f"{title}. The best of a column is bold.")


def search_importance(results: Results) -> Iterator[Block]:
    if results.spec.kind.is_adaptive and (shares := importance(results)):
        yield Heading("What went with good scores in this search")
        yield Paragraph(
            "The share of the variance in ranks that lies between an axis' values, among the "
            "configs that finished. This describes the search, which chose where to look. "
            "It is not the effect of an axis."
        )
        rows = [[Cell(axis), Cell(f"{share:.0%}", share)] for axis, share in shares.items()]
        yield Table(["Axis", "Share"], rows)


def alignment(results: Results) -> Iterator[Block]:
    configs = [config for config in results.contenders if config.scores("attention_entropy")]
    if not configs:
        return
    yield Heading("Alignment")
    metrics = ["attention_entropy", "source_coverage"]
    if (diagonal := configs[0].mean("aer_diagonal")) is not None:
        corpus, shown = results.study.corpus, results.shown_aer
        yield Paragraph(
            f"AER against {corpus.links_kind} links for {corpus.pairs['aligned']:,} pairs. "
            f"Lower is better, and a plain diagonal gets {diagonal:.3f}."
        )
        metrics = [*corpus.aer_metrics, f"{shown}_precision", f"{shown}_recall", *metrics]
    rows = [[Cell(c.label), *(measure_cell(c, metric) for metric in metrics)] for c in configs]
    table = Table(["Config", *metrics], rows, "alignment")
    caption = "Word alignment, as means over seeds. The best of a column is bold."
    yield _for_reading(table, results, len(rows), caption)
