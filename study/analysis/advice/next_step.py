"""The command that would settle what a study has left open."""

import math
import shlex
from typing import NamedTuple

from study.analysis.advice.warnings import has_not_converged, how_to_add_sentences
from study.analysis.findings import Findings
from study.analysis.results import Results
from study.store.records import StudyRecord, seconds_spent

_REACH, _MOST_SEEDS = 4, 1000  # more than so many times its seeds are not worth proposing


class NextStep(NamedTuple):
    reason: str
    file_name: str = ""  # empty for a study that was given as a mapping
    overrides: list[str] | None = None  # None if running it again would not help

    def command(self, **options: str) -> str | None:
        """`options` are those of `study run`, such as `store`."""
        if self.overrides is None:
            return None
        if not self.file_name:
            given = "".join(f", {name}={value!r}" for name, value in options.items())
            return f"study.run(STUDY, overrides={self.overrides}{given})"
        pairs = [*(("set", each) for each in self.overrides), *options.items()]
        words = (word for name, value in pairs for word in (f"--{name}", value))
        return shlex.join(["study", "run", self.file_name, *words])


def next_step(findings: Findings) -> NextStep | None:
    results, rule = findings.results, findings.results.spec.settle
    study = results.study
    if study.is_one_training:
        return None
    if findings.trials_left or results.trials_failed:
        reason = "To train the trials that are missing"
        if hours := _larger_budget(findings):
            reason += " with a larger budget"
            return _run_again(study, reason, f"budget.trial_hours={hours}")
        return _run_again(study, reason)
    if longer := _longer_training(results):
        reason = "Not every config has converged, so its verdicts may change. To train on"
        return _run_again(study, reason, longer)
    every = (findings.verdicts | findings.effects).values()
    still_open = [v for v in every if v.verdict == "inconclusive" and v.difference is not None]
    if not still_open:
        return None
    add_sentences = how_to_add_sentences(results.spec)
    if not rule:
        usual = results.spec.usual_margin
        if not any(v.low is None or v.seeds_needed or v.could_be_within(usual) for v in still_open):
            return NextStep(f"More seeds cannot settle what is open. {add_sentences}.")
        margin = results.spec.show_margin(usual)
        reason = f"To add seeds where they can help, if {margin} is too little to matter"
        return _run_again(study, reason, f"settle.margin={usual}")
    most = min(_MOST_SEEDS, _REACH * rule.max_seeds)
    needed = [v.seeds_needed for v in still_open if v.seeds_needed and v.seeds_needed <= most]
    if not needed:
        return NextStep(
            f"More seeds are unlikely to settle what is open. {add_sentences}, or widen the margin."
        )
    which = "what is open" if len(needed) == len(still_open) else "some of what is open"
    reason = f"To settle {which} with more seeds, whose further looks widen all intervals"
    return _run_again(study, reason, f"settle.max_seeds={max(*needed, rule.max_seeds + 1)}")


def _larger_budget(findings: Findings) -> str | None:
    """If it is spent, enough for the missing trials to take as long as the finished ones did."""
    results = findings.results
    records = [
        record
        for trial_id, record in results.records.items()
        if record.status != "failed" and results.study.trials[trial_id].is_budgeted
    ]
    hours = seconds_spent(records) / 3600
    if hours < (results.spec.budget.trial_hours or math.inf):
        return None
    missing = findings.trials_left + results.trials_failed
    enough = hours * (1 + max(missing / len(records), 0.01))  # which rounding cannot undo
    return f"{float(f'{enough:.3g}'):g}"


def _longer_training(results: Results) -> str | None:
    """More seeds would only measure half-trained models more exactly."""
    spec = results.spec
    for config in filter(has_not_converged, results.contenders):
        name = next(name for name in ("max_epochs", "updates", "epochs") if name in config.values)
        if name not in (*spec.varied, *spec.tune):  # there, the length is the study's question
            return f"base.{name}={'auto' if name == 'epochs' else round(2 * config.values[name])}"
    return None


def _run_again(study: StudyRecord, reason: str, *changes: str) -> NextStep:
    replaced = tuple(change.partition("=")[0] + "=" for change in changes)
    overrides = [*(each for each in study.overrides if not each.startswith(replaced)), *changes]
    return NextStep(f"{reason}, run this on the same store:", study.file_name, overrides)
