"""The trials of a study, and the results that are in so far."""

import logging
from collections.abc import Iterator, Sequence

from study.errors import StudyError
from study.metrics.user_metrics import user_metrics
from study.prepare.corpus import PreparedCorpus
from study.spec import identity
from study.spec.settings import SETTINGS, Settings
from study.spec.space import Range, Values
from study.store.lookup import Lookup
from study.store.records import Planned, PlannedConfig, Role, StudyRecord, Task, TrialRecord
from study.store.tasks import task_in
from study.store.user_scores import UserScores
from study.user_code import sources_for

log = logging.getLogger(__name__)


class Plan:
    def __init__(
        self,
        study: StudyRecord,
        corpus: PreparedCorpus,
        stored: Lookup,
        history: Sequence[StudyRecord] = (),
    ) -> None:
        self.study, self.spec, self.corpus = study, study.spec, corpus
        self.stored = stored  # whichever study made it
        self.history = history  # this study's earlier plans on the same training data
        self.tasks: dict[str, Task] = {}
        self.results: dict[str, TrialRecord] = {}  # of planned trials that need not be run now
        self.is_closed = False  # to new trials, since it has methods that the code no longer has
        self._user_metrics = user_metrics(study.spec, study.sources)
        self.user_scores = UserScores(corpus.files, self._user_metrics)
        self._charged_weights: set[str] = set()
        self._seconds_charged = 0.0
        self._said: set[str] = set()

    def resolve(self, values: Values) -> Settings:
        """The config for these values, with the vocab_size and train_pairs that the data has."""
        filled, vocabularies = self.study.defaults.fill(values), self.corpus.vocabularies
        key = vocabularies.key(filled["tokenizer"], filled["vocab_size"], filled["start_from"])
        sample = self.corpus.info.mixture(filled["train_on"], filled["train_pairs"]).sample
        if not sample and (asked := filled["train_pairs"]) != "all":
            text = f"train_pairs={asked} becomes all, since {filled['train_on']} has no more."
            if text not in self._said and not isinstance(self.spec.space.get("train_pairs"), Range):
                log.info("%s", text)
            self._said.add(text)
        sizes = {"vocab_size": len(vocabularies.get(key)), "train_pairs": sample or "all"}
        return self.with_code(values | sizes)

    def with_code(self, values: Values) -> Settings:
        """The config for these values, with the user's own files as the study has them."""
        resolve = self.study.defaults.resolve
        used = sources_for(resolve(values).applicable().values(), self.study.sources)
        return resolve(values | {"code_digest": identity.code_digest(used)})

    def config_for(self, settings: Settings) -> PlannedConfig:
        return PlannedConfig(values=settings.applicable(), data=self.corpus.data_for(settings))

    def add_config(self, settings: Settings) -> str:
        config_id = identity.config_id(settings)
        self.study.configs[config_id] = self.config_for(settings)
        return config_id

    def task_for(self, config_id: str, seed: int, role: Role = "verdict") -> Task:
        task = task_in(self.study, self.study.configs[config_id], seed, role)
        sources = sources_for(task.values.values(), self.study.sources)
        own = {"user_metrics": self._user_metrics, "requirements": self.spec.require}
        return task.model_copy(update={"sources": sources, **own})

    def add_trial(self, config_id: str, seed: int, role: Role, is_borrowed: bool = False) -> Task:
        task = self.task_for(config_id, seed, role)
        if task.trial_id in self.tasks:
            return task
        if self.is_closed and not self.stored.record(task.trial_id):
            raise StudyError("The study needs more trials after all. Run the same command again.")
        self.tasks[task.trial_id] = task
        planned = Planned(config_id=config_id, seed=seed, role=role, borrowed=is_borrowed)
        self.study.trials[task.trial_id] = planned
        if (record := self.stored.record(task.trial_id)) and self._is_final(record, role):
            # Else a worker runs the user's new metric on its translations.
            if self.user_scores.is_scored(record := self.user_scores.with_means(record)):
                self.add_result(record)
        elif (record := self.stored.stopped(task.weights_id)) and self._is_final(record, role):
            # A training that diverged or was pruned would end the same under another evaluation.
            training = record.training.scored_with(self.corpus.info.bleu_tokenizer)
            self.add_result(record.model_copy(update={"task": task, "training": training}))
        return task

    def add_result(self, record: TrialRecord) -> None:
        task = record.task
        self.results[task.trial_id] = record
        if self.study.trials[task.trial_id].is_budgeted:
            self._seconds_charged += record.evaluation_seconds
            for weights_id in record.trainings.keys() - self._charged_weights:
                self._seconds_charged += record.trainings[weights_id].seconds
                self._charged_weights.add(weights_id)

    def trainings_left(self) -> list[Task]:
        """Of the trials that wait, each training without weights, whichever its direction."""
        waiting = (task for key, task in self.tasks.items() if key not in self.results)
        each = {own.weights_id: own for task in waiting for own in task.directions}
        return [task for key, task in each.items() if not self.stored.is_trained(key)]

    def hours_left(self) -> float:
        return (self.spec.budget.trial_hours or float("inf")) - self._seconds_charged / 3600

    def task_of(self, settings: Settings, seed: int) -> Task:
        """For its ids, whether or not it is planned."""
        return task_in(self.study, self.config_for(settings), seed)

    def successor(self, values: Values) -> str:
        """An earlier config's id under today's base, as far as that shapes only the evaluation."""
        own = {*self.spec.varied, *self.spec.tune}
        kept = {n: v for n, v in values.items() if SETTINGS[n].shapes_weights or n in own}
        return identity.config_id(self.study.defaults.resolve(self.spec.base | kept))

    def earlier_trials(self, role: Role) -> Iterator[tuple[str, int]]:
        """The config and seed of each that has a record, and whose config is still in."""
        for earlier in self.history:
            for trial_id, planned in earlier.trials.items():
                has_run = self.stored.record(trial_id) or trial_id in self.stored.faults
                if planned.role == role and has_run:
                    config_id = self.successor(earlier.configs[planned.config_id].values)
                    if config_id in self.study.configs:
                        yield config_id, planned.seed

    def _is_final(self, record: TrialRecord, role: Role) -> bool:
        return record.status != "failed" and (
            record.status != "pruned" or self.study.may_prune(role)
        )
