"""The trials of a study, and the results that are in so far."""

import logging
from collections.abc import Iterator
from functools import cache

from study.data.vocabulary import least_size
from study.spec import identity
from study.spec.settings import DEFAULTS, Settings, resolve
from study.spec.space import Range, Values
from study.store.datasets import Dataset
from study.store.records import Planned, Role, StudyRecord, Task, TrialRecord, seconds_spent

log = logging.getLogger(__name__)


def make_task(settings: Settings, seed: int, dataset: Dataset) -> Task:
    return Task(
        trial_id=identity.trial_id(settings, seed, dataset.info.digest),
        config_id=identity.config_id(settings),
        weights_id=identity.weights_id(settings, seed, dataset.info.training_digest),
        seed=seed,
        values=settings.applicable(),
        data_digest=dataset.info.digest,
    )


class Plan:
    def __init__(
        self, study: StudyRecord, dataset: Dataset, stored: dict[str, TrialRecord]
    ) -> None:
        self.study, self.spec, self.dataset = study, study.spec, dataset
        self.stored = stored  # every record of this data, whichever study made it
        self.tasks: dict[str, Task] = {}
        self.results: dict[str, TrialRecord] = {}  # of planned trials that need not be run now
        self.unbudgeted: set[str] = set()  # trials borrowed from the store, and confirmations
        self._settle_size = cache(self._settled_size)
        self._least_size = cache(self._count_least_size)

    def settle(self, values: Values) -> Settings:
        """The config for these values, with the vocabulary size that this corpus allows."""
        tokenizer = values.get("tokenizer", DEFAULTS["tokenizer"])
        size = self._settle_size(tokenizer, values.get("vocab_size"))
        return resolve(values | {"vocab_size": size})

    def add_config(self, settings: Settings) -> str:
        config_id = identity.config_id(settings)
        self.study.configs[config_id] = settings.applicable()
        return config_id

    def task_for(self, config_id: str, seed: int) -> Task:
        return make_task(resolve(self.study.configs[config_id]), seed, self.dataset)

    def add_trial(self, config_id: str, seed: int, role: Role) -> Task:
        task = self.task_for(config_id, seed)
        if task.trial_id not in self.tasks:
            self.tasks[task.trial_id] = task
            self.study.trials[task.trial_id] = Planned(config_id=config_id, seed=seed, role=role)
            if role == "confirm":
                self.unbudgeted.add(task.trial_id)
            record = self.stored.get(task.trial_id)
            if record and record.status != "failed" and self.study.accepts(record):
                self.results[task.trial_id] = record
        return task

    def carry_over(self, previous: StudyRecord | None, role: Role) -> Iterator[Planned]:
        """An earlier run's trials in this role that have a result, and whose config is still in."""
        for trial_id, planned in previous.trials.items() if previous else ():
            is_kept = planned.config_id in self.study.configs and trial_id in self.stored
            if is_kept and planned.role == role:
                yield planned

    def hours_left(self) -> float:
        if not self.spec.budget.trial_hours:
            return float("inf")
        charged = (record for key, record in self.results.items() if key not in self.unbudgeted)
        return self.spec.budget.trial_hours - seconds_spent(charged) / 3600

    def check_vocabulary_ranges(self) -> None:
        """A size that is too small must be refused now, not when a search draws it."""
        axes = self.spec.space | self.spec.tune
        if sizes := axes.get("vocab_size"):
            size = int(sizes.low) if isinstance(sizes, Range) else min(sizes)
            tokenizers = axes.get("tokenizer")
            for choice in tokenizers if isinstance(tokenizers, list) else [None]:
                self.settle(
                    self.spec.base
                    | {"vocab_size": size}
                    | ({"tokenizer": choice} if choice else {})
                )

    def _count_least_size(self, tokenizer: str) -> int:
        train = self.dataset.pairs("train")
        return least_size(tokenizer, train.source + train.target)

    def _settled_size(self, tokenizer: str, asked: int | None) -> int:
        size = asked or resolve({}).vocab_size
        # The same for every tokenizer, so that comparing them changes one thing.
        if not asked and 2 * self._least_size("bpe") > size:
            size = -(-self._least_size("bpe") // 1000) * 1000 + size
            log.info("vocab_size is %d, since this corpus has many different characters.", size)
        actual = len(self.dataset.vocabulary(tokenizer, size))
        if actual < size:
            log.info(
                "vocab_size is lowered from %d to %d, all that this corpus gives.", size, actual
            )
        return actual
