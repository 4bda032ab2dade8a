"""`study train`"""

import logging
import math
from collections.abc import Sequence
from pathlib import Path

from study.analysis.tables import trial_row
from study.analysis.warnings import about_fp16, about_output
from study.commands import Outcome
from study.data.corpus import read_corpus
from study.designs import read_study
from study.designs.plan import Plan
from study.errors import StudyError
from study.spec.measures import show_measure
from study.spec.schema import Resources
from study.store.records import Arm, Task, TrialRecord
from study.store.store import Store
from study.sweep.planning import empty_plan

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
    record = plan.results.get(task.trial_id) or _attempt(plan, task, store)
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
    lines = [f"{name:28}{show_measure(name, value)}" for name, value in record.metrics.items()]
    text = "\n".join([f"Trial {task.trial_id}: {record.status}", *lines])
    return Outcome(trial_row(plan.study, record), text, record.error)


def _choose_device(resources: Resources) -> str:
    from study.nmt import devices

    if not (resources.gpus or resources.needs_gpu or devices.device_for(resources.gpus) == "cuda"):
        return "cpu"
    if not (problem := devices.probe_gpu()):
        return "cuda"
    if resources.needs_gpu:
        raise StudyError(
            f"The file requires a GPU. {problem} To use the CPU, add --set resources.gpus=0."
        )
    log.warning("Training on the CPU. %s", problem)
    return "cpu"


def _attempt(plan: Plan, task: Task, store: Store) -> TrialRecord:
    from study.nmt import devices
    from study.trial.attempt import Attempt, DeviceFault

    resources = plan.spec.resources
    device = _choose_device(resources)
    data = plan.dataset.for_trial(task.settings)
    seconds = plan.spec.checkpoint_seconds
    attempt = Attempt(task, data, store.trials, device, seconds, resources.cuda_graphs)
    shown = 0
    with devices.threads(math.ceil(resources.cpus)):
        while True:
            try:
                progress = attempt.advance()
            except DeviceFault as fault:
                raise StudyError(
                    f"The GPU failed: {fault}. Check it with nvidia-smi. "
                    "The same command goes on from the last checkpoint."
                ) from None
            for warning in attempt.take_warnings():
                log.warning("%s", warning)
            for point in progress.training.curve[shown:]:
                log.info(
                    "Epoch %.2f: loss %.3f, validation perplexity %.2f, greedy BLEU %s",
                    *(point.epoch, point.loss, point.valid_perplexity),
                    show_measure("valid_bleu", point.valid_greedy_bleu),
                )
            shown = len(progress.training.curve)
            if progress.record:
                return progress.record
