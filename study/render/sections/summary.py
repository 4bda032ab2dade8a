"""The opening of a report, which the terminal shows too: the findings in plain words."""

from collections.abc import Iterator, Sequence

from study.analysis.advice.next_step import next_step
from study.analysis.comparing.caveats import BOTH_FAIL, both_fail
from study.analysis.comparing.questions import Question, Verdicts
from study.analysis.findings import Findings
from study.analysis.results import Config
from study.render.document import Block, Bullets, Command, Figure, Heading, Paragraph
from study.render.sections.data import (
    best_against_parents,
    caveats,
    explain_fine_tuning,
    explain_sizes,
)
from study.render.sections.methods import describe_study
from study.render.sections.numbers import scope_name, show_interval
from study.spec.measures import measure_title, show_measure
from study.stats.verdicts import Verdict
from study.wording import counted, some_of

BIASED = "Biased upward: this seed was used for selection."
_MOST_VERDICTS, _MOST_INTERACTIONS = 16, 6
_RELATIONS = {
    "better": "is better than",
    "worse": "is worse than",
    "equivalent": "is equivalent to",
    "inconclusive": "against",
}
_LONGEST_LIST = 240  # characters


def summary(findings: Findings, figures: Sequence[Figure]) -> Iterator[Block]:
    """The answer first, with its figure, and then what was studied and what is left to do."""
    yield Heading("Summary")
    yield Paragraph(" ".join(explain_pick(findings)))
    if findings.diverged:
        yield Paragraph(explain_divergence(findings))
    if findings.results.contenders:
        yield from map(Paragraph, explain_sizes(findings))
        yield from _verdicts(findings)
    if against_parents := explain_fine_tuning(findings):
        yield Paragraph("What fine-tuning gained, and what it forgot:")
        yield Bullets(against_parents)
    yield from map(Paragraph, caveats([*in_the_summary(findings), *best_against_parents(findings)]))
    yield from figures
    if findings.warnings:
        yield Bullets(findings.warnings, is_warning=True)
    if step := next_step(findings):
        yield Paragraph(step.reason)
        yield from map(Command, filter(None, [step.command()]))
    yield Paragraph(describe_study(findings.results))


def explain_divergence(findings: Findings) -> str:
    labels = some_of([config.label for config in findings.diverged])
    text = f"Every seed diverged for {labels}. Lower learning_rate or clip_norm to train these."
    if findings.effects and findings.results.spec.varied[1:]:
        text += " Effects and interactions leave out their pairs, and hold only for the rest."
    return text


def explain_pick(findings: Findings) -> list[str]:
    if (pick := findings.pick) is None:
        return [f"There is no answer. {findings.why_no_pick}"]
    # The scores are the leaderboard's, so that a config has one value throughout.
    results, objective = findings.results, findings.results.objective
    best = results.configs[pick.config.config_id]
    request, ranked_on = findings.request, results.ranked_on
    shares_sentences = findings.comparisons.is_on_selection_set(findings.comparisons.scope)
    metric = results.translation_metric if shares_sentences else results.spec.verdict_metric
    limits = {
        "The study": findings.results.spec.require,
        "The last pick": request.requirements,
    }
    lines = [f"{who} requires {' and '.join(texts)}." for who, texts in limits.items() if texts]
    lines.append(
        f"The best config is {best.label} ({best.config_id}), with {measure_title(objective)} "
        f"{show_measure(objective, best.mean(objective))} over {counted(len(best.trials), 'seed')}."
        f" Its {measure_title(metric)}, which had no part in the choice, is "
        f"{show_measure(metric, best.mean(metric))}."
    )
    if shares_sentences and findings.verdicts:
        lines.append("The verdicts are on the sentences that chose it, which is in its favour.")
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
        lines.append(f"Excluded, though better on {ranked_on}: {reasons}.")
    if pick.tied and all(result.low is None for result in pick.comparisons.values()):
        lines.append("One seed cannot show that it is better than any other. Add seeds.")
    elif pick.tied:
        lines.append(f"Not significantly different from {_labels(pick.tied)} on {ranked_on}.")
    elif pick.comparisons:
        others = _labels([*pick.comparisons])
        lines.append(f"Significantly better on {ranked_on} than {others}.")
    if pick.overlooked:
        lines.append(
            "These scored better on their only seed, which --confirm can test: "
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


def in_the_summary(findings: Findings) -> Verdicts:
    """The answers that have an interval: significant ones first, and the largest of those."""
    tested = [(each, v) for each, v in findings.answers.items() if v.low is not None]
    if len(tested) > _MOST_VERDICTS:
        ranked = sorted(tested, key=lambda a: (not a[1].is_significant, -abs(a[1].difference or 0)))
        tested = [answer for answer in tested if answer in ranked[:_MOST_VERDICTS]]
    return dict(tested)


def explain_interactions(findings: Findings) -> list[str]:
    significant = [(each, v) for each, v in findings.interactions.items() if v.is_significant]
    lines = [
        "The effect of {axis_a}={value_a} against {reference_a} depends on {axis_b}: with "
        "{value_b} in place of {reference_b}, it changes by ".format(**each.columns)
        + f"{_difference(each.question, result)}."
        for each, result in significant[:_MOST_INTERACTIONS]
    ]
    if more := len(significant) - len(lines):
        lines.append(
            f"interactions.parquet has {counted(more, 'further significant interaction')}."
        )
    return lines


def explain_no_interaction(findings: Findings) -> list[str]:
    tested = [result for result in findings.interactions.values() if result.low is not None]
    if not tested or any(result.is_significant for result in tested):
        return []
    return ["No interaction between two axes is significant."]


def _verdicts(findings: Findings) -> Iterator[Block]:
    if interactions := explain_interactions(findings):
        yield Paragraph(
            "Some axes interact, so their effects are given at each level of the other:"
        )
        yield Bullets(interactions)
    if shown := in_the_summary(findings):
        lead = f"Differences in {scope_name(findings.comparisons.scope)}"
        if any(each.pairs > 1 for each in shown):
            lead += ", averaged over the other axes"
        items = [_in_words(findings, *answer) for answer in shown.items()]
        if more := sum(v.low is not None for v in findings.answers.values()) - len(shown):
            items.append(f"and {more:,} more, in the tables below")
        yield Paragraph(f"{lead}:")
        yield Bullets(items)
        if any(result.verdict == "inconclusive" for result in shown.values()):
            yield Paragraph("Inconclusive does not mean equal.")
    yield from map(Paragraph, explain_no_interaction(findings))
    if findings.results.spec.kind.is_adaptive:
        yield Paragraph("A search does not show which axes matter. Run an ablation from its best.")


def _in_words(findings: Findings, question: Question, result: Verdict) -> str:
    (a, b), margin = question.sides, findings.comparisons.margin
    text = f"{a} {_RELATIONS[result.verdict]} {b}"
    if result.verdict == "inconclusive":
        text += " is inconclusive"
    elif result.verdict == "equivalent" and margin:
        text += f" within {findings.results.spec.show_margin(margin)}"
    elif margin and max(abs(result.low or 0), abs(result.high or 0)) < margin:
        text += f", by less than {findings.results.spec.show_margin(margin)}"
    if question.condition:
        text = f"With {question.condition}, {text}"
    seeds = f", on {counted(result.seeds, 'seed')}" if margin and result.seeds else ""
    failing = f" {BOTH_FAIL}" if both_fail(question) else ""
    return f"{text}: {_difference(question, result)}{seeds}.{failing}"


def _difference(question: Question, result: Verdict) -> str:
    metric = question.scope.metric
    difference = show_measure(metric, result.difference, signed=True)
    return f"{difference} (95% CI {show_interval(metric, result)})"
