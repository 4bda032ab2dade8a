"""The opening of a report, which the terminal shows too: the findings in plain words."""

from collections.abc import Iterator, Sequence

from study.analysis.advice.next_step import next_step
from study.analysis.findings import Findings
from study.analysis.results import Config
from study.render.document import Block, Bullets, Command, Heading, Paragraph
from study.render.sections.data import (
    best_against_parents,
    caveats,
    explain_fine_tuning,
    explain_sizes,
)
from study.render.sections.methods import describe_study
from study.render.sections.numbers import scope_name, show_interval
from study.spec.measures import measure_title, show_measure
from study.wording import counted, some_of

BIASED = "Biased upward: this seed was used for selection."
_MOST_VERDICTS = 16
_LONGEST_LIST = 240  # characters


def summary(findings: Findings) -> Iterator[Block]:
    yield Heading("Summary")
    yield Paragraph(describe_study(findings.results))
    yield Paragraph(" ".join(explain_pick(findings)))
    if findings.diverged:
        yield Paragraph(explain_divergence(findings))
    if findings.results.contenders:
        yield from _verdicts(findings)
        yield from map(Paragraph, explain_sizes(findings))
    if against_parents := explain_fine_tuning(findings):
        yield Paragraph("What fine-tuning gained, and what it forgot:")
        yield Bullets(against_parents)
    asked = findings.changes or findings.verdicts
    yield from map(Paragraph, caveats([*asked, *best_against_parents(findings)]))
    if step := next_step(findings):
        yield Paragraph(step.reason)
        yield from map(Command, filter(None, [step.command]))
    if findings.warnings:
        yield Bullets(findings.warnings, is_warning=True)


def explain_divergence(findings: Findings) -> str:
    labels = some_of([config.label for config in findings.diverged])
    return f"Every seed diverged for {labels}. Lower learning_rate or clip_norm to train these."


def explain_pick(findings: Findings) -> list[str]:
    if (pick := findings.pick) is None:
        return [f"There is no answer. {findings.why_no_pick}"]
    # The scores are the leaderboard's, so that a config has one value throughout.
    results, objective = findings.results, findings.results.objective
    best = results.configs[pick.config.config_id]
    request = findings.request
    limits = {
        "The study": findings.results.spec.require,
        "The last `study pick`": request.requirements,
    }
    lines = [f"{who} requires {' and '.join(texts)}." for who, texts in limits.items() if texts]
    lines.append(
        f"The best config is {best.label} ({best.config_id}), with {measure_title(objective)} "
        f"{show_measure(objective, best.mean(objective))} over {counted(len(best.trials), 'seed')}."
        f" Its test BLEU, which had no part in the choice, is "
        f"{show_measure('test_bleu', best.mean('test_bleu'))}."
    )
    if pick.config.role == "confirm":
        fresh = counted(len(pick.config.trials), "fresh seed")
        lines.append(f"It was chosen among the finalists on {fresh}, which these means leave out.")
    if latency := request.latencies.get(best.config_id):
        lines.append(
            f"Exported as {request.runtime}, it takes {latency:.1f} ms a sentence on the machine "
            "that picked it, and requirements on latency_ms apply to such times."
        )
    if best.is_biased:
        lines.append(BIASED)
    if pick.overturned:
        lines.append(f"The sweep ranks {pick.overturned.label} higher, but fresh seeds decided.")
    if pick.excluded_ahead:
        reasons = some_of([f"{config.label} ({reason})" for config, reason in pick.excluded_ahead])
        lines.append(f"Excluded, though higher on validation: {reasons}.")
    if pick.tied and all(result.low is None for result in pick.comparisons.values()):
        lines.append("One seed cannot show that it is better than any other. Add seeds.")
    elif pick.tied:
        lines.append(f"Not significantly different from {_labels(pick.tied)} on validation.")
    elif pick.comparisons:
        others = _labels([*pick.comparisons])
        lines.append(f"Significantly better on validation than {others}.")
    if pick.overlooked:
        lines.append(
            "These scored higher on their only seed, which `--confirm` can test: "
            f"{some_of([config.label for config in pick.overlooked])}."
        )
    if cheaper := pick.cheaper:
        lines.append(
            f"Consider {cheaper.label} ({cheaper.config_id}): it is cheaper, and "
            f"shown to be within {pick.margin:g} {measure_title(objective)} of the best."
        )
    return lines


def _labels(configs: Sequence[Config]) -> str:
    labels = some_of([config.label for config in configs])
    return labels if len(labels) < _LONGEST_LIST else counted(len(configs), "other config")


def _verdicts(findings: Findings) -> Iterator[Block]:
    if findings.results.spec.kind.is_adaptive:
        yield Paragraph("A search does not show which axes matter. Run an ablation from its best.")
    # A design that changes no one thing at a time has its configs' verdicts instead.
    changes = (findings.changes or findings.verdicts).items()
    tested = [(each.description, result) for each, result in changes if result.low is not None]
    tested.sort(key=lambda change: -abs(change[1].difference or 0))
    scope = scope_name(findings.comparisons.scope)
    margin = findings.comparisons.margin or 0
    groups = {
        f"Significant differences in {scope}": ("better", "worse"),
        f"Equivalent within {margin:g} {scope}": ("equivalent",),
        f"Still open in {scope}, which does not mean equal": ("inconclusive",),
    }
    for lead, words in groups.items():
        items = [
            f"{description}: {show_measure('test_bleu', result.difference, signed=True)} "
            f"(95% CI {show_interval('test_bleu', result)})"
            for description, result in tested
            if result.verdict in words
        ]
        if (more := len(items) - _MOST_VERDICTS) > 0:
            items[_MOST_VERDICTS:] = [f"and {more:,} more, in the tables below"]
        if items:
            yield Paragraph(f"{lead}:")
            yield Bullets(items)
