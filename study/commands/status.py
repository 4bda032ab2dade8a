"""`study status`"""

from collections import Counter
from typing import get_args

from study.analysis.findings import Findings
from study.analysis.loading import load_findings
from study.commands import Outcome
from study.commands.naming import study_name
from study.render.formats.terminal import show_table
from study.render.sections.running import running_table
from study.spec.measures import measure_title, show_measure
from study.store.leases import live_holder
from study.store.records import Status, seconds_spent
from study.store.store import Store
from study.wording import show_duration


def state_of(findings: Findings, has_driver: bool) -> str:
    if has_driver:
        return "running"
    return "stopped" if findings.trials_left or findings.results.trials_failed else "finished"


def status(name: str, store: str) -> Outcome:
    name = study_name(opened := Store(store), name)
    findings = load_findings(opened, name)
    results = findings.results
    study, holder = results.study, live_holder(opened.files, name)
    statuses = Counter(record.status for record in results.records.values())
    running = {
        trial_id: state
        for trial_id, state in (holder.trials if holder else {}).items()
        if trial_id in study.trials and trial_id not in results.records
    }
    planned = len(results.records) + findings.trials_left
    counts = {status: statuses[status] for status in get_args(Status)}
    counts |= {"running": len(running), "waiting": planned - len(results.records) - len(running)}
    state = state_of(findings, bool(holder))
    seconds = seconds_spent(results.records.values())
    lines = [
        f"{name} is {state}" + (f", as process {holder.pid} on {holder.host}." if holder else "."),
        f"Of {planned:,} trials: {', '.join(f'{n:,} {kind}' for kind, n in counts.items() if n)}.",
        f"{show_duration(seconds)} of trial time spent.",
    ]
    if running:
        lines.append(show_table(running_table(study, results.labels, running)))
    best = findings.pick.config if findings.pick else None
    if best:
        mean = results.configs[best.config_id].mean(results.objective)
        score = show_measure(results.objective, mean)
        lines.append(f"Best so far: {best.label}, with {measure_title(results.objective)} {score}.")
    elif findings.results.contenders:
        lines.append(str(findings.why_no_pick))
    data = {"name": name, "state": state, "planned": planned, **counts, "trial_seconds": seconds}
    data["running_trials"] = [{"trial_id": key, **now.model_dump()} for key, now in running.items()]
    return Outcome(data | {"best": best.config_id if best else None}, "\n".join(lines))
