"""`study export`"""

import logging
from pathlib import Path

from study.analysis.loading import load_findings
from study.analysis.picking import best_trial
from study.analysis.selectors import select
from study.commands import FORMATS, Outcome, check_choice
from study.commands.naming import study_name
from study.errors import InputError, StudyError
from study.execution.retraining import with_weights
from study.production import export as exporting
from study.production.model_card import describe_check
from study.production.trained import TrainedModel
from study.store.store import Store
from study.wording import counted

log = logging.getLogger(__name__)


def export(
    name: str,
    folder: Path,
    config: str | None,
    format: str,
    int8: bool,
    trust_code: bool,
    store: str,
) -> Outcome:
    check_choice("format", format, FORMATS)
    if int8 and format == "pytorch":
        raise InputError("--int8 needs --format onnx or --format ctranslate2.")
    name = study_name(opened := Store(store), name)
    findings = load_findings(opened, name)
    results = findings.results
    if config:
        chosen = select(results, config)
        if missed := findings.requirements.misses(chosen):
            log.warning("It misses the requirements: %s.", missed)
        confirmed = results.on_seeds(chosen.config_id, "confirm")
        chosen = confirmed if confirmed.trials else chosen
    else:
        chosen = findings.require_pick().config
        if left := findings.trials_left + results.trials_failed:
            raise StudyError(
                f"{name} is unfinished, with {counted(left, 'trial')} to go, so its best config is "
                f"not known. Finish it, or name a config: {chosen.label} leads so far, and is "
                f"--config {chosen.config_id}."
            )
    if not chosen.trials:
        raise InputError(f"{chosen.label} has no completed trial. Run the study, or give another.")
    record = with_weights(opened, results.study, best_trial(chosen, results), trust_code)
    trained = TrainedModel.load(opened, results, record)
    checked = exporting.export(findings, chosen, trained, folder, format, int8, trust_code)
    data = {"folder": str(folder), "config_id": chosen.config_id, "trial_id": record.task.trial_id}
    lines = [f"Wrote {chosen.label}, seed {record.task.seed}, to {folder}."]
    if not checked:
        return Outcome(data, lines[0])
    return Outcome(data | checked._asdict(), "\n".join([*lines, *describe_check(checked)]))
