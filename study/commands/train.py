"""`study train`"""

import logging
from collections.abc import Sequence
from pathlib import Path

from study.analysis.advice.warnings import about_fp16, about_output
from study.analysis.tables.rows import trial_row
from study.commands import Outcome
from study.data.corpus import read_corpus
from study.execution.in_process import run_trial
from study.execution.memory import capacity_here, largest_to_train, require_capacity
from study.planning.designs import read_study
from study.planning.planner import empty_plan
from study.spec.measures import measure_title, show_measure
from study.store.records import Arm
from study.store.store import Store
from study.tracking.sender import Tracking

log = logging.getLogger(__name__)


def train(path: Path, overrides: Sequence[str], location: str) -> Outcome:
    file = read_study(path, overrides)
    corpus, spec = read_corpus(file), file.spec
    store = Store(location, create=True)
    plan = empty_plan(file, corpus, store, repair=True)
    with file.source.at("base", "vocab_size"):
        config_id = plan.add_config(plan.resolve(spec.base))
    task = plan.add_trial(config_id, spec.seeds[0], "verdict")
    plan.dataset.save()
    for inherited in plan.inherited:
        store.trials.commit(inherited)
    require_capacity(largest_to_train(plan), capacity_here(spec.resources))
    with Tracking(plan.study, file.folder) as tracking:
        record = plan.results.get(task.trial_id) or run_trial(
            task, spec, plan.dataset, store.trials, tracking.on_progress
        )
        tracking.on_record(record)
    on_output = about_output([record] if record.outputs else [], plan.dataset, store.trials)
    for warning in (*about_fp16([record], is_adaptive=False), *on_output):
        log.warning("%s", warning)
    previous = store.last_readable_study(spec.name)
    if previous is None or previous.is_one_training:  # a study that `run` planned is left alone
        plan.study.arms, plan.study.is_one_training = (
            [Arm(configs=[config_id], chosen=config_id)],
            True,
        )
        store.save_study(plan.study)
    lines = [
        f"{measure_title(name, is_heading=True):28}{show_measure(name, value)}"
        for name, value in record.metrics.items()
    ]
    text = "\n".join([f"Trial {task.trial_id}: {record.status}", *lines])
    return Outcome(trial_row(plan.study, record), text, record.error)
