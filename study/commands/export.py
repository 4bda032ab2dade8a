"""`study export`"""

import logging
from pathlib import Path

from study.analysis.loading import load_findings
from study.analysis.picking import best_trial
from study.analysis.selectors import select
from study.commands import FORMATS, Outcome, check_choice
from study.errors import InputError
from study.execution.retraining import with_weights
from study.production import export as exporting
from study.production.model_card import describe_check
from study.production.trained import TrainedModel
from study.store.store import Store

log = logging.getLogger(__name__)


def export(
    name: str,
    folder: Path,
    selector: str | None,
    form: exporting.Form,
    trust_code: bool,
    location: str,
) -> Outcome:
    check_choice("format", form.format, FORMATS)
    if form.int8 and form.format == exporting.Form().format:
        raise InputError("--int8 needs --format onnx or --format ctranslate2.")
    findings = load_findings(store := Store(location), name)
    results = findings.results
    if selector:
        config = select(results, selector)
        if missed := findings.requirements.misses(config):
            log.warning("It misses the requirements: %s.", missed)
        confirmed = results.on_seeds(config.config_id, "confirm")
        config = confirmed if confirmed.trials else config
    else:
        config = findings.require_pick().config
    if not config.trials:
        raise InputError(f"{config.label} has no completed trial. Run the study, or give another.")
    record = with_weights(store, results.study, best_trial(config, results), trust_code)
    trained = TrainedModel.load(store, results, record)
    checked = exporting.export(findings, config, trained, folder, form, trust_code)
    data = {"folder": str(folder), "config_id": config.config_id, "trial_id": record.task.trial_id}
    lines = [f"Wrote {config.label}, seed {record.task.seed}, to {folder}."]
    if not checked:
        return Outcome(data, lines[0])
    return Outcome(data | checked._asdict(), "\n".join([*lines, *describe_check(checked)]))
