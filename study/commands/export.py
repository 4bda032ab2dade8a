"""`study export`"""

from pathlib import Path

from study.analysis.picking import best_trial, pick
from study.analysis.results import Results
from study.analysis.selectors import select
from study.commands import Outcome
from study.errors import InputError
from study.production import export as exporting
from study.store.store import Store


def export(name: str, folder: Path, selector: str | None, location: str) -> Outcome:
    results = Results(Store(location), name)
    if selector:
        config = select(results, selector)
        confirmed = results.on_seeds(config.config_id, "confirm")
        config = confirmed if confirmed.judged else config
    else:
        config = pick(results, results.store.last_pick(name)).config
    if not config.judged:
        raise InputError(f"{config.label} has no completed trial. Run the study, or give another.")
    record = best_trial(config, results.objective)
    exporting.export(results, config, record, folder)
    data = {"folder": str(folder), "config_id": config.config_id, "trial_id": record.task.trial_id}
    return Outcome(data, f"Wrote {config.label}, seed {record.task.seed}, to {folder}.")
