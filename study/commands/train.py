"""`study train`"""

import logging
from collections.abc import Sequence
from pathlib import Path

from study.analysis.advice.warnings import about_output
from study.analysis.tables.rows import trial_row
from study.commands import Outcome
from study.commands.opening import open_study
from study.execution.in_process import run_trials
from study.execution.memory import capacity_here, largest_to_train, require_capacity
from study.planning.planner import Planner, empty_plan
from study.planning.queue import TrialQueue
from study.spec.measures import measure_title, show_measure
from study.store.reader import StudyReader
from study.store.records import Arm
from study.tracking.sender import Tracking

log = logging.getLogger(__name__)


def train(file: Path, overrides: Sequence[str], store: str) -> Outcome:
    inputs = open_study(file, overrides, store)
    spec, plan = inputs.file.spec, empty_plan(inputs, repair=True)
    with inputs.file.source.at("base", "vocab_size"):
        config_id = plan.add_config(plan.resolve(spec.base))
    task = plan.add_trial(config_id, spec.seeds[0], "verdict")
    plan.study.arms = [Arm(configs=[config_id], chosen=config_id)]
    plan.study.is_one_training = True
    require_capacity(largest_to_train(plan), capacity_here(spec.resources))
    with Tracking(plan.study, inputs.file.folder) as tracking:
        queue = TrialQueue(Planner(plan, inputs.store), tracking)
        queue.save(with_plan=False)
        run_trials(queue)
    record, reader = plan.results[task.trial_id], StudyReader(inputs.store, plan.study)
    for warning in about_output([record] if record.outputs else [], plan.study.corpus, reader):
        log.warning("%s", warning)
    previous = inputs.store.last_readable_study(spec.name)
    if previous is None or previous.is_one_training:  # a study that `run` planned is left alone
        inputs.store.save_study(plan.study)
    lines = [
        f"{measure_title(name, is_heading=True):28}{show_measure(name, value)}"
        for name, value in record.metrics.items()
    ]
    text = "\n".join([f"Trial {task.trial_id}: {record.status}", *lines])
    return Outcome(trial_row(plan.study, record), text, record.error)
