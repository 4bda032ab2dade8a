"""A trial in this process, without Ray: for `study train`, and for weights that were freed."""

import logging
import math
from collections.abc import Callable

from study.errors import StudyError
from study.spec.identity import digest_of
from study.spec.measures import show_measure
from study.spec.schema import Resources, StudySpec
from study.store.datasets import Dataset
from study.store.records import Running, Task, TrainingRecord, TrialRecord
from study.store.trials import Trials
from study.user_code import require_trust
from study.wording import show_duration

log = logging.getLogger(__name__)


def run_trial(
    task: Task,
    spec: StudySpec,
    dataset: Dataset,
    trials: Trials,
    on_progress: Callable[[Task, Running, TrainingRecord], None] = lambda *_: None,
) -> TrialRecord:
    from study.nmt import devices
    from study.trial.attempt import Attempt, DeviceFault

    resources = spec.resources
    device, data = _choose_device(resources), dataset.for_trial(task.settings)
    attempt = Attempt(task, data, trials, device, spec.checkpoint_seconds, resources.cuda_graphs)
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
            on_progress(task, progress.running, progress.training)


def with_weights(
    record: TrialRecord, spec: StudySpec, dataset: Dataset, trials: Trials, trust_code: bool
) -> TrialRecord:
    """The record, or if its weights are gone, that of the same training done again.

    Other hardware gives other weights. So they are scored anew, under an id that no study plans.
    """
    task, latest = record.task, record
    while not trials.has_own_weights(latest):
        again = task.model_copy(update={"trial_id": digest_of(latest.task.trial_id, "again")})
        found = trials.find(again.trial_id)
        if not found or found.status != "completed":
            require_trust(task.sources, "the store", trust_code)
            if not trials.has_weights(task.weights_id):
                took = show_duration(record.training.seconds)
                log.info("The weights are gone, and are trained again. That took %s.", took)
            # Whatever the study ran on, this machine is the one at hand.
            here = spec.model_copy(update={"resources": Resources(cpus=spec.resources.cpus)})
            if (found := run_trial(again, here, dataset, trials)).status != "completed":
                raise StudyError(f"The new training {found.status}. {found.error}")
        latest = found
    if latest.training.curve != record.training.curve:
        scores = (show_measure("valid_bleu", r.metrics["valid_bleu"]) for r in (latest, record))
        log.warning("Trained again, it has a validation BLEU of %s, where it had %s.", *scores)
    return latest.model_copy(update={"task": task})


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
