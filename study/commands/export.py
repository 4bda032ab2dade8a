"""`study export`"""

import logging
from pathlib import Path

from study.analysis.findings import Findings
from study.analysis.picking import best_trial
from study.analysis.requirements import misses
from study.analysis.selectors import select
from study.commands import Outcome
from study.errors import InputError
from study.production import export as exporting
from study.store.store import Store

log = logging.getLogger(__name__)


def export(name: str, folder: Path, selector: str | None, location: str) -> Outcome:
    findings = Findings.load(Store(location), name)
    results = findings.results
    if selector:
        config = select(findings.comparisons, selector)
        if missed := misses(config, findings.requirements):
            log.warning("It misses the requirements of the last `study pick`: %s.", missed)
        confirmed = results.on_seeds(config.config_id, "confirm")
        config = confirmed if confirmed.trials else config
    else:
        config = findings.require_pick().config
    if not config.trials:
        raise InputError(f"{config.label} has no completed trial. Run the study, or give another.")
    record = best_trial(config, results)
    exporting.export(findings, config, record, folder)
    data = {"folder": str(folder), "config_id": config.config_id, "trial_id": record.task.trial_id}
    return Outcome(data, f"Wrote {config.label}, seed {record.task.seed}, to {folder}.")
