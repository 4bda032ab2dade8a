"""`study status`"""

from collections import Counter
from typing import get_args

from study.analysis.findings import Findings
from study.commands import Outcome
from study.spec.measures import show_measure
from study.store.claims import live_holder
from study.store.records import Status, seconds_spent
from study.store.store import Store
from study.wording import show_duration


def status(name: str, location: str) -> Outcome:
    findings = Findings.load(Store(location), name)
    results = findings.results
    study, holder = results.study, live_holder(results.store.files, name)
    statuses = Counter(record.status for record in results.records.values())
    running = {
        trial_id: share
        for trial_id, share in (holder.running if holder else {}).items()
        if trial_id in study.trials and trial_id not in results.records
    }
    planned = len(results.records) + findings.trials_left
    counts = {status: statuses[status] for status in get_args(Status)}
    counts |= {"running": len(running), "waiting": planned - len(results.records) - len(running)}
    state = (
        "running" if holder else "stopped" if counts["waiting"] or counts["failed"] else "finished"
    )
    seconds = seconds_spent(results.records.values())
    lines = [
        f"{name} is {state}" + (f", as process {holder.pid} on {holder.host}." if holder else "."),
        f"Of {planned:,} trials: {', '.join(f'{n:,} {kind}' for kind, n in counts.items() if n)}.",
        f"{show_duration(seconds)} of trial time spent.",
        *(
            f"  {share:4.0%}  {results.labels[trial.config_id]}, seed {trial.seed}"
            for trial, share in ((study.trials[key], share) for key, share in running.items())
        ),
    ]
    best = findings.pick.config if findings.pick else None
    if best:
        score = show_measure(results.objective, best.mean(results.objective))
        lines.append(f"Best so far: {best.label}, with {results.objective} {score}.")
    elif findings.ranking:
        lines.append(str(findings.why_no_pick))
    data = {"name": name, "state": state, "planned": planned, **counts, "trial_seconds": seconds}
    return Outcome(data | {"best": best.config_id if best else None}, "\n".join(lines))
