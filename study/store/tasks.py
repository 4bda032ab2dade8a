"""A config, a seed and a corpus as a task, with the ids that it is stored under."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from study.data.info import CorpusInfo
from study.data.tokens import LENGTH_RATIO
from study.data.vocabulary import meets_reserved
from study.spec import identity
from study.spec.settings import Settings, resolve
from study.store.records import StudyRecord, Task


class Fix(NamedTuple):
    """A change of the code that gives some trials other results, and so other ids."""

    name: str
    affects: Callable[[Settings, CorpusInfo], bool]
    changes_weights: bool  # if not, the affected trials need only a new evaluation


# Once released, an entry is never changed, moved or removed.
FIXES = [
    Fix("reserved text", lambda s, corpus: meets_reserved(s.tokenizer, corpus.reserved), True),
    Fix("copied words", lambda s, c: bool(s.replace_unknown and c.has_joining_marks), False),
]


def make_task(
    settings: Settings, seed: int, corpus: CorpusInfo, length_ratio: int = LENGTH_RATIO
) -> Task:
    fixes = [fix for fix in FIXES if fix.affects(settings, corpus)]
    of_weights = [fix.name for fix in fixes if fix.changes_weights]
    training = settings, seed, corpus.training_digest, of_weights
    of_trial = [fix.name for fix in fixes]
    if length_ratio != LENGTH_RATIO:
        of_trial.append(f"length ratio {length_ratio}")
    return Task(
        trial_id=identity.trial_id(settings, seed, corpus.digest, of_trial),
        config_id=identity.config_id(settings),
        weights_id=identity.weights_id(*training),
        state_id=identity.state_id(*training) if settings.schedule == "resumable" else None,
        seed=seed,
        values=settings.applicable(),
        data_digest=corpus.digest,
        length_ratio=length_ratio,
    )


def task_in(study: StudyRecord, config_id: str, seed: int) -> Task:
    ratio = study.length_ratios.get(config_id, LENGTH_RATIO)
    return make_task(resolve(study.configs[config_id]), seed, study.corpus, ratio)


def planned_tasks(study: StudyRecord) -> Iterator[Task]:
    """Under the ids that the plan has for them."""
    for trial_id, trial in study.trials.items():
        yield task_in(study, trial.config_id, trial.seed).model_copy(update={"trial_id": trial_id})
