"""`study list`"""

import logging
from typing import Any

from study.analysis.loading import load_findings
from study.commands import Outcome
from study.commands.status import state_of
from study.render.document import Cell, Table
from study.render.formats.terminal import show_table
from study.spec.measures import measure_title, show_measure
from study.store.files import DamagedFile
from study.store.leases import live_holder
from study.store.store import Store

log = logging.getLogger(__name__)


def list(store: str) -> Outcome:
    opened = Store(store)
    studies = [_describe(opened, name) for name in opened.files.folders("studies")]
    if not studies:
        return Outcome({"studies": []}, "The store has no study. Start one with `study run`.")
    rows = [[*map(Cell, _cells(each))] for each in studies]
    table = Table(["Study", "State", "Trials", "Best config", "Score"], rows)
    return Outcome({"studies": studies}, show_table(table, most_rows=len(rows)))


def _describe(store: Store, name: str) -> dict[str, Any]:
    try:
        findings = load_findings(store, name)
    except DamagedFile as error:
        log.warning("%s", error)
        unknown = dict.fromkeys(("ended", "planned", "best", "label", "objective", "score"))
        return {"name": name, "state": "damaged", **unknown}
    results = findings.results
    best = results.configs[findings.pick.config.config_id] if findings.pick else None
    return {
        "name": name,
        "state": state_of(findings, bool(live_holder(store.files, name))),
        "ended": len(results.records),
        "planned": len(results.records) + findings.trials_left,
        "best": best and best.config_id,
        "label": best and best.label,
        "objective": results.objective,
        "score": best and best.mean(results.objective),
    }


def _cells(study: dict[str, Any]) -> tuple[str, ...]:
    trials = f"{study['ended']:,} of {study['planned']:,}" if study["planned"] else "–"
    metric, score = study["objective"], "–"
    if study["best"]:
        score = f"{show_measure(metric, study['score'])} {measure_title(metric)}"
    return study["name"], study["state"], trials, study["label"] or "–", score
