"""`study pick`"""

import logging
import textwrap
from collections.abc import Sequence
from pathlib import Path

from study.analysis.findings import Findings
from study.analysis.loading import load_findings, load_results
from study.commands import RUNTIME_NAMES, Outcome, check_choice
from study.commands.naming import study_name
from study.errors import InputError, StudyError
from study.render.sections.summary import explain_divergence, explain_pick
from study.spec.measures import check_margin, check_may_choose, measure_title
from study.spec.settings import Settings
from study.store.records import PickRequest
from study.store.store import Store
from study.user_code import require_trust, sources_for

log = logging.getLogger(__name__)
_MOST_FRESH_SEEDS = 1000


def pick(
    name: str,
    require: Sequence[str],
    margin: float | None,
    confirm: int | None,
    runtime: str | None,
    clear: bool,
    trust_code: bool,
    store: str,
    reports: Path,
    address: str | None,
) -> Outcome:
    if confirm is not None and not 1 <= confirm <= _MOST_FRESH_SEEDS:
        raise InputError(f"--confirm takes from 1 to {_MOST_FRESH_SEEDS} seeds, not {confirm}.")
    if margin is not None and not margin >= 0:
        raise InputError(f"--margin takes a number of 0 or more, not {margin}.")
    check_choice("runtime", runtime, (None, *RUNTIME_NAMES))
    name = study_name(opened := Store(store), name)
    last = PickRequest() if clear else opened.last_pick(name)
    given = {"requirements": [*require] or None, "margin": margin, "runtime": runtime}
    changes = {key: value for key, value in given.items() if value is not None}
    request = last.model_copy(update=changes)
    findings = Findings(load_results(opened, name), request)
    check_margin(findings.results.objective, margin or 0)
    for requirement in findings.requirements.all:
        check_may_choose(requirement.metric, findings.results.measures)
    if request.runtime and (runtime or require):
        from study.commands.timing import with_latencies

        request = with_latencies(opened, findings.results, request, trust_code)
        findings = Findings(findings.results, request)
    if confirm and findings.pick:
        study = findings.results.study
        named = [value for config in findings.pick.finalists for value in config.values.values()]
        named += [metric.function for metric in study.spec.metrics.values()]
        require_trust(sources_for(named, study.sources), "the store", trust_code)
    is_new = request != opened.last_readable_pick(name)
    # Kept even if nothing meets it, so that `export` cannot go by an earlier request.
    opened.save_pick(name, request)
    interrupted, problem = False, None
    if confirm and findings.pick:
        from study.execution.confirmation import confirm_finalists

        finalists = [config.config_id for config in findings.pick.finalists]
        interrupted, problem = confirm_finalists(opened, name, finalists, confirm, address)
        findings = Findings(load_results(opened, name), request)
    if confirm or is_new:
        _update_reports(opened, findings, reports, even_if_new=bool(confirm))
    if interrupted or problem:
        return Outcome({}, "", problem or "Stopped. Run the same command to resume.", interrupted)
    chosen = findings.require_pick()
    config, trial, cheaper = chosen.config, chosen.trial, chosen.cheaper
    lines = explain_pick(findings)
    if (request.requirements, request.margin, request.runtime) != ([*require], margin, runtime):
        lines.append("This keeps the options of the last pick. `--clear` drops them.")
    if not cheaper and chosen.tied and chosen.margin is not None:
        objective = measure_title(findings.results.objective)
        lines.append(f"No cheaper config is shown to be within {chosen.margin:g} {objective}.")
    if config.role != "confirm" and chosen.tied:
        lines.append("A top score is partly luck: `--confirm 3` decides on fresh seeds.")
    if findings.diverged:
        lines.append(explain_divergence(findings))
    best_seed = f"its best seed on {findings.results.ranked_on}"
    lines.append(f"`study export` writes trial {trial.task.trial_id}, {best_seed}.")
    lines += [f"Note: {warning}" for warning in findings.warnings]
    data = {
        "config_id": config.config_id,
        "trial_id": trial.task.trial_id,
        "settings": vars(Settings.of(config.values)),
        "tied_with": [tied.config_id for tied in chosen.tied],
        "cheaper": cheaper.config_id if cheaper else None,
        "margin": chosen.margin,
        "seeds": [record.task.seed for record in config.trials],
        "metrics": {metric: config.mean(metric) for metric in trial.metrics},
        "runtime": request.runtime,
        "runtime_latency_ms": request.latencies,
    }
    return Outcome(data, "\n".join(textwrap.fill(line, 100) for line in lines))


def _update_reports(store: Store, findings: Findings, reports: Path, even_if_new: bool) -> None:
    """Its own, and each joint report that it is in."""
    name = findings.results.name
    folders = {path.parent.name for path in reports.glob("*/report.html")}
    for names in sorted(
        folder.split("+") for folder in folders | ({name} if even_if_new else set())
    ):
        if name in names:
            from study.analysis.joint import JointFindings
            from study.render.folder import write_report

            try:
                each = [findings if n == name else load_findings(store, n) for n in names]
                write_report(JointFindings(each), reports)
            except StudyError as error:
                log.warning("%s Until then %s shows an earlier pick.", error, "+".join(names))
