"""The report's tables of scores and verdicts."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from study.analysis import views
from study.analysis.findings import Findings
from study.analysis.importance import importance
from study.analysis.results import Results
from study.render.document import Block, Cell, Heading, Paragraph, Table
from study.render.numbers import count_cell, measure_cell
from study.render.summary import BIASED
from study.spec.measures import READ_OUTS, show_measure
from study.spec.settings import show_value

if TYPE_CHECKING:
    from study.analysis.comparisons import Comparison
    from study.analysis.statistics import Verdict

VERDICT_METRIC = "test_bleu"
_VERDICT_COLUMNS = ["Difference", "Low", "High", "p", "Verdict", "Note"]
_HOW_TO_READ = (
    "Differences are in test BLEU. The 95% intervals, from Low to High, cover both seeds and "
    "sentences, and are corrected for the number of comparisons."
)


def leaderboard_table(findings: Findings) -> Table:
    results = findings.results
    configs = results.leaderboard
    main = list(dict.fromkeys([results.objective, VERDICT_METRIC]))
    wanted = [*results.spec.objective, "aer", "latency_ms", "parameters"]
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
        f"{m} ({results.study.corpus.links_kind})" if m in READ_OUTS else m for m in main + others
    ]
    return Table(["Rank", "Config", "Seeds", *named, "Id"], rows, "leaderboard")


def leaderboard_notes(findings: Findings) -> list[str]:
    unranked = findings.results.leaderboard[len(findings.ranking) :]
    if any(config.is_biased for config in unranked):
        return ["Configs without a rank were tried on one seed, to choose those with a rank."]
    return []


def leaderboard(findings: Findings) -> Iterator[Block]:
    yield Heading("Leaderboard")
    text = "Means over seeds, ± one standard deviation between seeds."
    yield Paragraph(" ".join([text, *leaderboard_notes(findings)]))
    yield leaderboard_table(findings)


def pareto_front(results: Results) -> Iterator[Block]:
    objectives = results.spec.objective
    if len(objectives) > 1 and (configs := views.front(results, objectives)):
        yield Heading(f"The Pareto front of {' and '.join(objectives)}")
        rows = [
            [
                Cell(config.label),
                *(measure_cell(config, name) for name in objectives),
                count_cell(len(config.trials)),
                Cell(BIASED if config.is_biased else ""),
            ]
            for config in configs
        ]
        yield Table(["Config", *objectives, "Seeds", "Bias"], rows, "front")


def _verdict_cells(result: "Verdict") -> list[Cell]:
    numbers = result.difference, result.low, result.high
    chance = result.p_value
    return [
        *(Cell(show_measure(VERDICT_METRIC, number, signed=True), number) for number in numbers),
        Cell("–" if chance is None else "<0.001" if chance < 0.001 else f"{chance:.3f}", chance),
        Cell("diverged" if result.difference is None else result.verdict),
        Cell(result.note),
    ]


def comparison_table(comparisons: Sequence["Comparison"], name: str) -> Table:
    rows = [
        [Cell(a.label), measure_cell(a, metric), Cell(b.label), *_verdict_cells(result)]
        for a, b, metric, result, _ in comparisons
    ]
    return Table(["Config", VERDICT_METRIC, "Against", *_VERDICT_COLUMNS], rows, name)


def verdicts(findings: Findings) -> Iterator[Block]:
    results = findings.results
    if findings.effects:
        yield Heading("The effect of each axis")
        yield Paragraph(
            f"Averaged over pairs of configs that differ in that axis alone. {_HOW_TO_READ}"
        )
        rows = [
            [
                *map(Cell, (m.axis, show_value(m.level), show_value(m.reference))),
                count_cell(m.pairs),
                *_verdict_cells(result),
            ]
            for m, result in findings.effects
        ]
        yield Table(["Axis", "Value", "Against", "Pairs", *_VERDICT_COLUMNS], rows, "effects")
    if findings.verdicts:
        yield Heading(results.design.comparisons_title)
        yield Paragraph(_HOW_TO_READ)
        yield comparison_table(findings.verdicts, "comparisons")
    if results.design.is_adaptive and (shares := importance(results)):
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
        corpus = results.study.corpus
        yield Paragraph(
            f"AER against {corpus.links_kind} links for {corpus.pairs['aligned']:,} pairs. "
            f"Lower is better, and a plain diagonal gets {diagonal:.3f}."
        )
        metrics = [*READ_OUTS, "aer_precision", "aer_recall", *metrics]
    rows = [[Cell(c.label), *(measure_cell(c, metric) for metric in metrics)] for c in configs]
    yield Table(["Config", *metrics], rows, "alignment")
