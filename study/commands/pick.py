"""`study pick`"""

import logging
import textwrap
from pathlib import Path

from study.analysis.findings import Findings
from study.analysis.results import Results
from study.commands import Outcome
from study.errors import StudyError
from study.render.summary import explain_divergence, explain_pick
from study.spec.measures import check_may_choose
from study.spec.settings import resolve
from study.store.records import PickRequest
from study.store.store import Store
from study.user_code import require_trust, sources_for

log = logging.getLogger(__name__)


def pick(
    name: str,
    request: PickRequest,
    confirm: int | None,
    trust_code: bool,
    location: str,
    reports: Path,
    address: str | None,
) -> Outcome:
    store = Store(location)
    findings = Findings(Results.load(store, name), request)
    for requirement in findings.requirements.all:
        check_may_choose(requirement.metric, findings.results.measures)
    if request.runtime:
        from study.production.timing import with_latencies

        request = with_latencies(findings.results, request, trust_code)
        findings = Findings(findings.results, request)
    if confirm and findings.pick:
        study = findings.results.study
        named = [value for config in findings.pick.finalists for value in config.values.values()]
        named += [metric.function for metric in study.spec.metrics.values()]
        require_trust(sources_for(named, study.sources), "the store", trust_code)
    is_new = request != store.last_readable_pick(name)
    # Kept even if nothing meets it, so that `export` cannot go by an earlier request.
    store.save_pick(name, request)
    interrupted, problem = False, None
    if confirm and findings.pick:
        from study.sweep.confirmation import confirm_finalists

        finalists = [config.config_id for config in findings.pick.finalists]
        interrupted, problem = confirm_finalists(store, name, finalists, confirm, address)
        findings = Findings(Results.load(store, name), request)
    if confirm or (is_new and (reports / name).is_dir()):
        _update_report(findings, reports)
    if interrupted or problem:
        return Outcome({}, "", problem or "Stopped. Run the same command to go on.", interrupted)
    chosen = findings.require_pick()
    config, trial, cheaper = chosen.config, chosen.trial, chosen.cheaper
    lines = explain_pick(findings)
    if not cheaper and chosen.tied and chosen.margin is not None:
        objective = findings.results.objective
        lines.append(f"No cheaper config is shown to be within {chosen.margin:g} {objective}.")
    if config.role != "confirm" and chosen.tied:
        lines.append("A top score is partly luck: `--confirm 3` decides on fresh seeds.")
    if findings.diverged:
        lines.append(explain_divergence(findings))
    lines.append(f"`study export` writes trial {trial.task.trial_id}, its best seed on validation.")
    lines += [f"Note: {warning}" for warning in findings.warnings]
    data = {
        "config_id": config.config_id,
        "trial_id": trial.task.trial_id,
        "settings": resolve(config.values).as_dict(),
        "tied_with": [tied.config_id for tied in chosen.tied],
        "cheaper": cheaper.config_id if cheaper else None,
        "margin": chosen.margin,
        "seeds": [record.task.seed for record in config.trials],
        "metrics": {metric: config.mean(metric) for metric in trial.metrics},
        "runtime": request.runtime,
        "runtime_latency_ms": request.latencies,
    }
    return Outcome(data, "\n".join(textwrap.fill(line, 100) for line in lines))


def _update_report(findings: Findings, reports: Path) -> None:
    from study.analysis.joint import JointFindings
    from study.render.folder import write_report

    try:
        write_report(JointFindings([findings]), reports)
    except StudyError as error:
        log.warning("%s Until then it shows an earlier pick.", error)
