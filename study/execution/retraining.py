"""Weights that `study clean` has freed, trained again where a command needs them."""

import logging

from study.errors import StudyError
from study.execution.in_process import run_trial
from study.prepare.corpus import PreparedCorpus
from study.spec.identity import digest_of
from study.spec.measures import show_measure
from study.spec.methods import VERSIONS
from study.spec.schema import Resources
from study.store.records import StudyRecord, TrialRecord
from study.store.store import Store
from study.store.tasks import make_task
from study.user_code import require_trust
from study.wording import show_duration

log = logging.getLogger(__name__)


def with_weights(
    store: Store, study: StudyRecord, record: TrialRecord, trust_code: bool
) -> TrialRecord:
    """The record, or if its weights are gone, that of the same training done again.

    Other hardware gives other weights. So they are scored anew, under an id that no study plans.
    """
    trials, config, latest = store.trials, study.configs[record.task.config_id], record
    config = config.model_copy(update={"data": config.data.forward})
    task = make_task(study, config, record.task.seed, VERSIONS)
    while not trials.has_own_weights(latest):
        trial_id = digest_of(latest.task.trial_id, "again")
        again = task.model_copy(update={"trial_id": trial_id, "sources": record.task.sources})
        retrained = trials.find(trial_id)
        if not retrained or retrained.status != "completed":
            require_trust(again.sources, "the store", trust_code)
            if not trials.has_weights(task.weights_id):
                took = show_duration(record.training.seconds)
                log.info("The weights are gone, and are trained again. That took %s.", took)
            store.upgrade()
            # Whatever the study ran on, this machine is the one at hand.
            here = Resources(cpus=study.spec.resources.cpus)
            data = PreparedCorpus(store.files, study.corpus).load(config.data)
            spec = study.spec.model_copy(update={"resources": here})
            retrained = run_trial(again, data, spec, trials)
            assert retrained is not None
            if retrained.status != "completed":
                raise StudyError(f"The new training {retrained.status}. {retrained.error}")
        latest = retrained
    if latest.training.curve != record.training.curve:
        scores = (show_measure("valid_bleu", r.metrics["valid_bleu"]) for r in (latest, record))
        log.warning("Trained again, it has a validation BLEU of %s, where it had %s.", *scores)
    return latest.model_copy(update={"task": record.task})
