"""`study report`"""

import logging
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from study.analysis.advice.next_step import next_step
from study.analysis.findings import Findings
from study.analysis.joint import JointFindings
from study.analysis.loading import load_findings
from study.commands import DEFAULT_REPORTS, Outcome, store_or_default
from study.commands.naming import study_name
from study.render.formats.terminal import show_table
from study.render.sections.data import best_against_parents, caveats, explain_sizes
from study.render.sections.rankings import leaderboard_notes, leaderboard_table
from study.render.sections.summary import (
    explain_divergence,
    explain_interactions,
    explain_no_interaction,
    explain_pick,
    in_the_summary,
)
from study.render.sections.verdicts import verdicts_in_brief
from study.render.stamp import is_current
from study.store.store import Store

log = logging.getLogger(__name__)
_MOST_VERDICTS = 12  # beside the leaderboard, where the study did not ask for them


def report(
    names: Sequence[str],
    store: str,
    reports: Path,
    if_outdated: bool = False,
    address: str | None = None,
) -> Outcome:
    opened = Store(store)
    distinct = dict.fromkeys(study_name(opened, name) for name in names)
    joint = JointFindings([load_findings(opened, name) for name in distinct])
    path = reports / joint.name / "report.html"
    if not (if_outdated and is_current(joint, path.parent)):
        from study.render.folder import write_report

        write_report(joint, reports)
    for warning in (*joint.refusals, *(text for each in joint.studies for text in each.left_out)):
        log.warning("%s", warning)
    options = _options_to_repeat(store, reports, address)
    parts = [part for findings in joint.studies for part in _describe(findings, options)]
    if joint.between_picks:
        parts.append(show_table(verdicts_in_brief(joint.between_picks)))
        parts += _wrapped(caveats(joint.between_picks))
    return Outcome({"report": str(path.absolute())}, "\n\n".join([*parts, f"Report: {path}"]))


def _options_to_repeat(store: str, reports: Path, address: str | None) -> dict[str, str]:
    """Without them, an advised command would train everything again, or not on the cluster."""
    given = {"store": store, "reports": str(reports), "address": address}
    defaults = {"store": store_or_default(None), "reports": DEFAULT_REPORTS}
    return {name: value for name, value in given.items() if value and value != defaults.get(name)}


def _wrapped(paragraphs: Iterable[str]) -> list[str]:
    return [textwrap.fill(paragraph, 100) for paragraph in paragraphs]


def _describe(findings: Findings, options: dict[str, str]) -> Iterator[str]:
    results = findings.results
    if results.leaderboard:
        yield results.name + (", on a synthetic corpus" if results.study.corpus.synthetic else "")
        yield show_table(leaderboard_table(findings))
        yield from _wrapped([*leaderboard_notes(findings), " ".join(explain_pick(findings))])
    if any(result.low is not None for result in findings.verdicts.values()) and (
        results.spec.settle or len(findings.verdicts) <= _MOST_VERDICTS
    ):
        yield show_table(verdicts_in_brief(findings.verdicts))
    if interactions := explain_interactions(findings):
        yield from _wrapped(interactions)
        split = {each: result for each, result in findings.answers.items() if each.condition}
        yield show_table(verdicts_in_brief(split))
    if effects := {
        each: result
        for each, result in in_the_summary(findings).items()
        if each.pairs > 1 and not each.condition
    }:
        yield "The effect of each axis, averaged over the others:"
        yield show_table(verdicts_in_brief(effects, "Value"))
    yield from explain_no_interaction(findings)
    if findings.diverged:
        yield from _wrapped([explain_divergence(findings)])
    if against := findings.comparisons.against_baselines:
        first = {each.b.label: each.scope for each in reversed(against)}  # a baseline's first
        main = [each for each in against if each.scope == first[each.b.label] and not each.b.parent]
        shown = {each: against[each] for each in main} | best_against_parents(findings)
        yield from [show_table(verdicts_in_brief(shown))] if shown else ()
    questions = [*islice(findings.verdicts, _MOST_VERDICTS), *best_against_parents(findings)]
    yield from _wrapped(explain_sizes(findings) + caveats(questions))
    for warning in (text for text in findings.warnings if text not in findings.left_out):
        yield textwrap.fill(f"Warning: {warning}", 100)
    if step := next_step(findings):
        yield f"{textwrap.fill(step.reason, 100)}\n  {step.command(**options) or ''}".strip()
