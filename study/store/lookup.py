"""What a store holds for one study, looked up as it is needed. Others' trials cost nothing."""

from collections.abc import Collection, Iterator, Sequence

from study.spec.space import Values
from study.store.records import StudyRecord, Task, TrialRecord
from study.store.store import Store


class Lookup:
    """Each answer is kept, so that a plan rests on one state of the store."""

    def __init__(self, store: Store, own: Sequence[StudyRecord], repair: bool = False) -> None:
        """`own` are the study's earlier plans. `repair` clears damage, to be run again."""
        self._store, self._trials, self._repair = store, store.trials, repair
        self._records: dict[str, TrialRecord | None] = {}
        self._trained: dict[str, bool] = {}
        self.faults: dict[str, str] = {}  # by trial, of the records that cannot be reused
        self._load({trial_id for plan in own for trial_id in plan.trials})

    def record(self, trial_id: str) -> TrialRecord | None:
        if trial_id not in self._records:
            self._load([trial_id])
        return self._records[trial_id]

    def _load(self, trial_ids: Collection[str]) -> None:
        self._records |= dict.fromkeys(trial_ids)
        for trial_id, record in self._trials.load(trial_ids, self._repair).items():
            if fault := record.training.known_fault:
                self.faults[trial_id], self._trained[record.task.weights_id] = fault, False
            else:
                self._records[trial_id] = record

    def is_trained(self, weights_id: str) -> bool:
        if weights_id not in self._trained:
            self._trained[weights_id] = self._trials.has_weights(weights_id)
        return self._trained[weights_id]

    def has_weights(self, task: Task) -> bool:
        return all(self.is_trained(each.weights_id) for each in task.directions)

    def stopped(self, weights_id: str) -> TrialRecord | None:
        """A record of this training that diverged, or else was pruned, if it never finished."""
        recorded = filter(None, map(self.record, self._trials.stopped(weights_id)))
        records = [record for record in recorded if record.status in ("pruned", "diverged")]
        if not records or self.is_trained(weights_id):
            return None
        return min(records, key=lambda record: record.status != "diverged")

    def needs_no_training(self, task: Task) -> bool:
        record = self.record(task.trial_id)
        is_scored = record and record.status == "completed"  # though its weights may be freed
        return bool(is_scored or self.has_weights(task) or self.stopped(task.weights_id))

    def configs_tried(self, study: StudyRecord, seed: int) -> Iterator[Values]:
        """By any study on the same data and this seed. No trial's record is read for it."""
        for plan in self._store.plans_on(study.corpus):
            tried = (trial.config_id for trial in plan.trials.values() if trial.seed == seed)
            yield from (plan.configs[config_id].values for config_id in tried)
