"""The command that would settle what a study has left open."""

import shlex
from typing import NamedTuple

from study.analysis.findings import Findings
from study.store.records import StudyRecord

_USUAL_MARGIN = 1
_REACH, _MOST_SEEDS = 4, 1000  # more than so many times its seeds are not worth proposing


class NextStep(NamedTuple):
    reason: str
    command: str | None = None


def next_step(findings: Findings) -> NextStep | None:
    results, rule = findings.results, findings.results.spec.settle
    study, has_failed = results.study, any(r.status == "failed" for r in results.records.values())
    if study.is_one_training:
        return None
    if findings.trials_left or has_failed:
        budget = ", with more budget.trial_hours if they are spent"
        reason = "To train the trials that are missing"
        return _run_again(study, reason + (budget if results.spec.budget.trial_hours else ""))
    every = (findings.verdicts | findings.effects).values()
    still_open = [v for v in every if v.verdict == "inconclusive" and v.difference is not None]
    if not still_open:
        return None
    if not rule:
        reason = f"To settle what is open, if {_USUAL_MARGIN} BLEU is too little to matter"
        return _run_again(study, reason, f"settle.margin={_USUAL_MARGIN}")
    most = min(_MOST_SEEDS, _REACH * rule.max_seeds)
    needed = [v.seeds_needed for v in still_open if v.seeds_needed and v.seeds_needed <= most]
    if not needed:
        return NextStep(
            "More seeds are unlikely to settle what is open. Add test sets to verdict_sets, or "
            "widen the margin."
        )
    which = "what is open" if len(needed) == len(still_open) else "some of what is open"
    reason = f"To settle {which} with more seeds, whose further looks widen all intervals"
    return _run_again(study, reason, f"settle.max_seeds={max(*needed, rule.max_seeds + 1)}")


def _run_again(study: StudyRecord, reason: str, *changes: str) -> NextStep:
    overrides = [*study.overrides, *changes]
    words = ["study", "run", study.file_name]
    command = shlex.join([*words, *(word for each in overrides for word in ("--set", each))])
    if not study.file_name:
        command = f"study.run(STUDY, overrides={overrides})"
    return NextStep(f"{reason}, run this on the same store:", command)
