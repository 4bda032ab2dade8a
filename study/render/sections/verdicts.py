"""The report's tables of verdicts."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from study.analysis.comparing.questions import Verdicts
from study.analysis.comparing.samples import Scope
from study.analysis.findings import Findings
from study.analysis.joint import JointFindings
from study.render.document import Block, Cell, Heading, Paragraph, Table
from study.render.sections.numbers import count_cell, names_its_sets, scope_name, show_interval
from study.render.sections.summary import in_the_summary
from study.spec.measures import MEASURES, measure_title, metric_title, show_measure
from study.stats.verdicts import Verdict

_COLUMNS = ["Difference", "Low", "High", "p", "Verdict", "Note", "Seeds"]
_UNIT = "in BLEU unless a row names another metric"
_IN_A_CELL = "Each difference has its 95% confidence interval, and significant ones are bold."


def verdicts(findings: Findings) -> Iterator[Block]:
    """Each table is written whole as files. The page has only what its summary has not said."""
    said = [*in_the_summary(findings)]
    if findings.effects:
        yield replace(_effects_table(findings, findings.effects, "effects"), is_shown=False)
    rest = {q: v for q, v in findings.answers.items() if q.axis and q not in said}
    if rest:
        yield Heading("Further effects" if said else "The effect of each axis")
        yield Paragraph((table := _effects_table(findings, rest, None)).caption)
        yield table
    if findings.verdicts:
        yield replace(comparison_table(findings, findings.verdicts, "comparisons"), is_shown=False)
    given = {key for each in (*said, *rest) for key in (each.key[0], each.reversed().key[0])}
    if rest := {q: v for q, v in findings.verdicts.items() if q.key[0] not in given}:
        yield Heading(findings.results.spec.kind.comparisons_title)
        yield Paragraph(
            _how_to_read(findings)
            + (" The rest are above." if len(rest) < len(findings.verdicts) else "")
        )
        yield from _with_one_reference(comparison_table(findings, rest, None))
    yield from _secondary(findings)
    yield from _baselines(findings)


def _with_one_reference(table: Table) -> Iterator[Block]:
    """If all rows are against the same config, that is said once."""
    place = table.columns.index("Against")
    if len(table.rows) > 1 and len({row[place].text for row in table.rows}) == 1:
        yield Paragraph(f"Each row is against {table.rows[0][place].text}.")
        rows = [row[:place] + row[place + 1 :] for row in table.rows]
        table = replace(table, columns=[c for c in table.columns if c != "Against"], rows=rows)
    yield table


def _effects_table(findings: Findings, effects: Verdicts, name: str | None) -> Table:
    lead = "The effect of each axis, averaged over pairs of configs that differ in that axis alone."
    rows = [
        [
            Cell(", with ".join(filter(None, [each.axis, each.condition]))),
            *map(Cell, each.names or ()),
            count_cell(each.pairs),
            *_verdict_cells(each.scope.metric, result),
        ]
        for each, result in effects.items()
    ]
    table = Table(["Axis", "Value", "Against", "Pairs", *_COLUMNS], rows, name)
    return _for_reading(table, f"{lead} {_how_to_read(findings)}")


def comparison_table(findings: Findings, comparisons: Verdicts, name: str | None) -> Table:
    rows, scope = [], next(iter(comparisons)).scope
    for each, result in comparisons.items():
        mean = findings.comparisons.mean(each.a, scope)
        score = Cell(show_measure(scope.metric, mean), mean)
        cells = _verdict_cells(scope.metric, result)
        rows.append([Cell(each.a.label), score, Cell(each.b.label), *cells])
    heading = f"Pooled {metric_title(scope.metric)}" if names_its_sets(scope) else scope.metric
    table = Table(["Config", heading, "Against", *_COLUMNS], rows, name)
    return _for_reading(table, _how_to_read(findings, scope))


def _for_reading(table: Table, caption: str) -> Table:
    """With each interval in one cell."""
    low = table.columns.index("Low")
    columns = [measure_title(n, is_heading=True) if n in MEASURES else n for n in table.columns]
    columns[low : low + 2] = ["95% CI"]
    rows = [[*row] for row in table.rows]
    for row in rows:
        first, last = row[low : low + 2]
        text = "–" if first.number is None else f"{first.text} to {last.text}"
        row[low : low + 2] = [Cell(text, first.number)]
    return Table(columns, rows, table.name, caption=caption, for_csv=table)


def verdicts_in_brief(comparisons: Verdicts, heading: str = "Config") -> Table:
    has_sets = len({each.scope for each in comparisons}) > 1
    rows = [
        [
            Cell(", with ".join(filter(None, [each.sides[0], each.condition]))),
            Cell(each.sides[1] + (f", on {' + '.join(each.scope.sets)}" if has_sets else "")),
            Cell(
                show_measure(each.scope.metric, result.difference, signed=True), result.difference
            ),
            Cell(show_interval(each.scope.metric, result)),
            Cell(_word(result)),
            count_cell(result.seeds or 0),
        ]
        for each, result in comparisons.items()
    ]
    metrics = dict.fromkeys(metric_title(each.scope.metric) for each in comparisons)
    difference = f"Difference in {' or '.join(metrics)}"
    return Table([heading, "Against", difference, "95% CI", "Verdict", "Seeds"], rows)


def across_studies(joint: JointFindings) -> Iterator[Block]:
    if not joint.shared_changes:
        return
    yield Heading("The same changes in each study")
    disagreeing = [name for name, disagreement in joint.disagreements.items() if disagreement]
    yield Paragraph(
        f"Each study's own difference, with its 95% interval, {_UNIT}. "
        + (
            f"The studies disagree on: {'; '.join(disagreeing)}."
            if disagreeing
            else "No intervals lie apart, so the studies are not shown to disagree."
        )
    )
    names = [findings.results.name for findings in joint.studies]
    rows = [
        [
            Cell(description),
            *(_in_a_cell(joint.metrics[description], results.get(name)) for name in names),
            Cell(joint.disagreements[description] or ""),
        ]
        for description, results in joint.shared_changes.items()
    ]
    caption = f"The same changes in each study, {_UNIT}. {_IN_A_CELL}"
    yield Table(["Change", *names, "Disagreement"], rows, "changes", caption=caption)


def _how_to_read(findings: Findings, scope: Scope | None = None) -> str:
    comparisons = findings.comparisons
    text = (
        f"Differences are in {scope_name(scope or comparisons.scope)}, and significant ones are "
        "bold. The 95% confidence intervals (CI) cover both seeds and sentences, and are corrected "
        "for the number of comparisons"
    )
    if comparisons.looks == 1:
        return f"{text}."
    return (
        f"{text} and for {comparisons.looks} looks. A verdict rests on the seeds of the look that "
        "settled it, so a config's mean can include later ones."
    )


def _word(result: Verdict) -> str:
    return "diverged" if result.difference is None else result.verdict


def _verdict_cells(metric: str, result: Verdict) -> list[Cell]:
    numbers, p = (result.difference, result.low, result.high), result.p_value
    difference, *ends = (Cell(show_measure(metric, n, signed=True), n) for n in numbers)
    return [
        replace(difference, is_bold=result.is_significant),
        *ends,
        Cell("–" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}", p),
        Cell(_word(result), is_bold=result.is_significant),
        Cell(result.note),
        Cell("–") if result.seeds is None else count_cell(result.seeds),
    ]


def _in_a_cell(metric: str, result: Verdict | None) -> Cell:
    if result is None or result.difference is None:
        return Cell(_word(result) if result else "–")
    interval = "" if result.low is None else f" ({show_interval(metric, result)})"
    text = f"{result.verdict}: {show_measure(metric, result.difference, signed=True)}{interval}"
    return Cell(text, is_bold=result.is_significant)


def _secondary(findings: Findings) -> Iterator[Block]:
    if not findings.comparisons.secondary:
        return
    yield Heading("Secondary verdicts")
    text = (
        "The configs by other measures. Each column is corrected on its own, so the more "
        "columns you read, the likelier a false verdict is."
    )
    secondary = findings.comparisons.secondary
    yield Paragraph(_with_footnote(findings, secondary, text))
    yield from _with_one_reference(_by_measure(findings, secondary, text, None))
    whole = _by_measure(
        findings,
        findings.verdicts | secondary,
        f"{text} The first is the study's answer.",
        "secondary",
    )
    yield replace(whole, is_shown=False)


def _baselines(findings: Findings) -> Iterator[Block]:
    if not (comparisons := findings.comparisons.against_baselines):
        return
    baselines = findings.results.baselines.values()
    kinds = dict.fromkeys("parents" if each.parent else "baselines" for each in baselines)
    yield Heading(f"Against the {' and '.join(kinds)}")
    for baseline in findings.results.baselines.values():
        scopes = dict.fromkeys(each.scope for each in comparisons if each.b.label == baseline.label)
        means = ((scope, findings.comparisons.mean(baseline, scope)) for scope in scopes)
        scores = ", ".join(f"{show_measure(s.metric, mean)} {scope_name(s)}" for s, mean in means)
        outputs = f"the mean of {len(baseline.runs)} outputs."
        if baseline.parent:
            outputs = "the model as it is, before any fine-tuning."
        elif len(baseline.runs) == 1:
            outputs = "one output, so its own training noise is unknown."
        yield Paragraph(f"{baseline.label} scores {scores}. That is {outputs}")
    text = "Each column is corrected on its own, for all contenders and baselines."
    yield Paragraph(_with_footnote(findings, comparisons, text))
    yield _by_measure(findings, comparisons, text, "baselines")


def _with_footnote(findings: Findings, comparisons: Verdicts, text: str) -> str:
    if not any(map(findings.comparisons.is_on_selection_set, {each.scope for each in comparisons})):
        return text
    return f"{text} † These sentences also chose the best config, which biases this in its favour."


def _by_measure(findings: Findings, comparisons: Verdicts, text: str, name: str | None) -> Table:
    """A row for each pair, and a column for each metric and its sets."""
    cells: dict[tuple[str, str], dict[Scope, Cell]] = defaultdict(dict)
    marks = {}
    for each, result in comparisons.items():
        marks[each.scope] = " †" if findings.comparisons.is_on_selection_set(each.scope) else ""
        cells[each.a.label, each.b.label][each.scope] = _in_a_cell(each.scope.metric, result)
    rows = [
        [*map(Cell, pair), *(own.get(scope, Cell("–")) for scope in marks)]
        for pair, own in cells.items()
    ]
    for_csv = [
        (scope_name(s) if s.metric.startswith("test_") else s.metric) + marks[s] for s in marks
    ]
    columns = [scope_name(s, is_heading=True) + marks[s] for s in marks]
    table = Table(["Config", "Against", *for_csv], rows, name)
    caption = f"{_IN_A_CELL} {_with_footnote(findings, comparisons, text)}"
    return replace(table, columns=["Config", "Against", *columns], caption=caption, for_csv=table)
