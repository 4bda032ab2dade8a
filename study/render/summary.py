"""The opening of a report, which the terminal shows too: the findings in plain words."""

from collections.abc import Iterator, Sequence

from study.analysis.findings import Findings
from study.analysis.results import Config
from study.render.document import Block, Bullets, Heading, Paragraph
from study.render.numbers import scope_name, show_interval
from study.spec.measures import show_measure
from study.wording import counted, some_of

BIASED = "Biased upward: this seed was used for selection."
_MOST_CHANGES = 10


def summary(findings: Findings) -> Iterator[Block]:
    yield Heading("Summary")
    yield Paragraph(" ".join(explain_pick(findings)))
    if findings.diverged:
        yield Paragraph(explain_divergence(findings))
    if findings.ranking:
        yield from _what_matters(findings)
    if findings.warnings:
        yield Bullets(findings.warnings, is_warning=True)


def explain_divergence(findings: Findings) -> str:
    labels = some_of([config.label for config in findings.diverged])
    return f"Every seed diverged for {labels}. Lower learning_rate or clip_norm to train these."


def explain_pick(findings: Findings) -> list[str]:
    if (pick := findings.pick) is None:
        return [f"There is no answer. {findings.why_no_pick}"]
    best, objective = pick.config, findings.results.objective
    seeds = counted(len(best.trials), "fresh seed" if best.role == "confirm" else "seed")
    request = findings.request
    limits = {
        "The study": findings.results.spec.require,
        "The last `study pick`": request.requirements,
    }
    lines = [f"{who} requires {' and '.join(texts)}." for who, texts in limits.items() if texts]
    lines.append(
        f"The best config is {best.label} ({best.config_id}), with {objective} "
        f"{show_measure(objective, best.mean(objective))} over {seeds}. On the test set, which had "
        f"no part in the choice, its BLEU is {show_measure('test_bleu', best.mean('test_bleu'))}."
    )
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
            f"{_labels(pick.overlooked)}."
        )
    if cheaper := pick.cheaper:
        lines.append(
            f"Consider {cheaper.label} ({cheaper.config_id}): it is cheaper, and "
            f"shown to be within {pick.margin:g} {objective} of the best."
        )
    return lines


def _labels(configs: Sequence[Config]) -> str:
    return some_of([config.label for config in configs])


def _what_matters(findings: Findings) -> Iterator[Block]:
    if findings.results.design.is_adaptive:
        yield Paragraph("A search does not show which axes matter. Run an ablation from its best.")
        return
    leads = {
        "What matters": findings.topics_that_matter,
        f"Equivalent within {findings.comparisons.margin or 0:g} BLEU": [
            change.description for change in findings.equivalent_changes
        ],
        "No effect could be shown for": findings.open_topics,
    }
    if sentences := [f"{lead}: {some_of(topics)}." for lead, topics in leads.items() if topics]:
        yield Paragraph(" ".join(sentences))
    if changes := findings.significant_changes[:_MOST_CHANGES]:
        yield Bullets(
            [
                f"{description}: {show_measure('test_bleu', result.difference, signed=True)} "
                f"{scope_name(findings.comparisons.scope)} ({show_interval('test_bleu', result)})"
                for _, _, description, result in changes
            ]
        )
