"""Trials in this process, one after another, without Ray."""

import logging
import math
from collections.abc import Callable

from study.errors import StudyError
from study.execution.gpu_probe.choice import choose
from study.execution.machine import usable_cpus
from study.execution.trial_log import TrialLog
from study.planning.plan import Plan
from study.planning.queue import TrialQueue
from study.planning.translating import translations_left, use_translations
from study.prepare.inputs import TrialData
from study.prepare.translations import meter_for
from study.spec.schema import Resources, StudySpec
from study.store.exports import stored_export
from study.store.records import Running, Task, TrainingRecord, TrialRecord
from study.store.trials import Trials

log = logging.getLogger(__name__)


def run_trials(
    queue: TrialQueue,
    tick: Callable[[], bool] = lambda: True,
    run: Callable[[Task], TrialRecord | None] | None = None,
) -> None:
    """`tick` says before each trial whether to continue. A simulation gives its own `run`."""

    def train(task: Task) -> TrialRecord | None:
        plan, data = queue.plan, queue.plan.study.configs[task.config_id].data
        for own in data.directions:
            plan.corpus.tokens(own).save_all(math.ceil(usable_cpus()))
        return run_trial(
            task, plan.corpus.load(data), plan.spec, queue.store.trials, queue.on_progress
        )

    if not run:
        translate_here(queue.plan)
    while tick() and (task := queue.next_task()):
        if record := (run or train)(task):
            queue.on_record(record)


def translate_here(plan: Plan) -> None:
    """All that exports have to translate for the study."""
    if left := translations_left(plan):
        from study.nmt import devices
        from study.trial.exported import translator_of

        device, meter = _choose_device(plan.spec.resources), meter_for(left)
        with devices.threads(math.ceil(usable_cpus())):
            for translation in left:
                export = stored_export(plan.corpus.files, translation.model.digest)
                translate = translator_of(export, device)
                for part in translation.parts_left():
                    part.save(translate(part.lines))
                    meter.add(len(part.lines))
    use_translations(plan)


def run_trial(
    task: Task,
    data: TrialData,
    spec: StudySpec,
    trials: Trials,
    on_progress: Callable[[Task, Running, TrainingRecord], bool] = lambda *_: True,
) -> TrialRecord | None:
    """None if `on_progress` stops it."""
    from study.nmt import devices
    from study.production.timing import timer_for
    from study.trial.attempt import Attempt, DeviceFault

    resources, trial_log = spec.resources, TrialLog()
    device, graphs = _choose_device(resources), bool(resources.cuda_graphs)
    if (
        device != "cpu"
        and resources.cuda_graphs is None
        and not all(trials.has_weights(each.weights_id) for each in task.directions)
    ):
        from study.execution.gpu_probe.workload import training_of

        training = training_of(task.settings, task.sources, data, device)
        choice = choose(training, resources.model_copy(update={"gpus": 1}), most_trials=1)
        log.info("%s", choice.reason)
        graphs = choice.cuda_graphs
    timer = timer_for(task.runtime)
    attempt = Attempt(task, data, trials, device, timer, spec.checkpoint_seconds, graphs)
    with devices.threads(math.ceil(resources.cpus)):
        while True:
            try:
                progress = attempt.advance()
            except DeviceFault as fault:
                raise StudyError(
                    f"The GPU failed: {fault}. Check it with nvidia-smi. "
                    "The same command resumes from the last checkpoint."
                ) from None
            trial_log.show(progress)
            if progress.record:
                return progress.record
            if not on_progress(task, progress.running, progress.training):
                return None


def _choose_device(resources: Resources) -> str:
    from study.nmt import devices

    if not (resources.gpus or resources.needs_gpu or devices.device_for(resources.gpus) == "cuda"):
        return "cpu"
    if not (problem := devices.probe_gpu()):
        return "cuda"
    if resources.needs_gpu:
        raise StudyError(
            f"The file asks for a GPU. {problem} To use the CPU, add --set resources.gpus=0."
        )
    log.warning("Training on the CPU. %s", problem)
    return "cpu"
