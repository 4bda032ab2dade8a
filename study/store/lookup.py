"""What a store holds for one study, looked up as it is needed. Others' trials cost nothing."""

from collections.abc import Iterator, Sequence

from study.spec.space import Values
from study.store.records import StudyRecord, Task, TrialRecord
from study.store.store import Store


class Lookup:
    """Each answer is kept, so that a plan rests on one state of the store."""

    def __init__(self, store: Store, own: Sequence[StudyRecord], repair: bool = False) -> None:
        """`own` are the study's earlier plans. `repair` clears damage, to be run again."""
        self._store, self._trials, self._repair = store, store.trials, repair
        known = {trial_id for plan in own for trial_id in plan.trials}
        found = self._trials.load(known, repair)
        self._records: dict[str, TrialRecord | None] = dict.fromkeys(known) | found
        self._trained: dict[str, bool] = {}
        # The first release did not note its stopped trainings.
        self._stopped_here: dict[str, list[str]] = {}
        for record in (r for r in found.values() if r.status in ("pruned", "diverged")):
            self._stopped_here.setdefault(record.task.weights_id, []).append(record.task.trial_id)

    def record(self, trial_id: str) -> TrialRecord | None:
        if trial_id not in self._records:
            self._records[trial_id] = self._trials.load([trial_id], self._repair).get(trial_id)
        return self._records[trial_id]

    def is_trained(self, weights_id: str) -> bool:
        if weights_id not in self._trained:
            self._trained[weights_id] = self._trials.has_weights(weights_id)
        return self._trained[weights_id]

    def stopped(self, weights_id: str) -> TrialRecord | None:
        """A record of this training that diverged, or else was pruned, if it never finished."""
        trial_ids = [*self._stopped_here.get(weights_id, ()), *self._trials.stopped(weights_id)]
        records = [
            record
            for record in filter(None, map(self.record, trial_ids))
            if record.status in ("pruned", "diverged")
            and not record.training.ran_rnns_in_fp16(record.task)
        ]
        if not records or self.is_trained(weights_id):
            return None
        return min(records, key=lambda record: record.status != "diverged")

    def needs_no_training(self, task: Task) -> bool:
        record = self.record(task.trial_id)
        is_scored = record and record.status == "completed"  # though its weights may be freed
        return bool(is_scored or self.is_trained(task.weights_id) or self.stopped(task.weights_id))

    def configs_tried(self, study: StudyRecord, seed: int) -> Iterator[Values]:
        """By any study on the same data and this seed. No trial's record is read for it."""
        for plan in self._store.plans_on(study.corpus):
            tried = (trial.config_id for trial in plan.trials.values() if trial.seed == seed)
            yield from (plan.configs[config_id] for config_id in tried)
