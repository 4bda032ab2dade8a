"""What to run next and when to stop, apart from how trials are run."""

import logging
import re
from collections import Counter, deque
from itertools import islice

from study.planning.halving import Halving, on_rungs
from study.planning.planner import Planner
from study.store.records import ConfigData, Running, Task, TrainingRecord, TrialRecord
from study.tracking.sender import Tracking
from study.wording import show_duration

log = logging.getLogger(__name__)
_FAILURES_ALIKE = 5
_RETRIES = 5  # for lost workers: a trial records its own errors, and does not raise them
_RESTARTS = 3


class TrialQueue:
    def __init__(self, planner: Planner, tracking: Tracking | None = None) -> None:
        self.planner, self.plan, self.store = planner, planner.plan, planner.store
        self.running: dict[str, Running] = {}
        self._tracking = tracking
        self.finished: list[TrialRecord] = []  # in this run
        self.earlier_steps: dict[str, int] = {}  # that a trial had trained before this run
        self.stop_reason: str | None = None
        self.is_over_budget = False
        self._waiting: deque[Task] = deque()
        self._postponed: list[tuple[Task, str]] = []  # each with its cause
        self._set_aside: list[Task] = []
        self._queued = 0
        self._losses: Counter[str] = Counter()
        self._hangs: Counter[str] = Counter()
        self._halving = Halving()
        self._noted: set[str] = set()
        self._queue_new_trials()
        # Earlier failures go last, so that they cannot stand in the way of all that is untried.
        stored = self.plan.stored
        self._waiting = deque(sorted(self._waiting, key=lambda t: bool(stored.record(t.trial_id))))

    @property
    def trials_left(self) -> int:
        unplanned = 0 if self.is_over_budget else self.plan.study.trials_to_come
        return len(self.running) + len(self.trials_to_start) + unplanned

    @property
    def trials_to_start(self) -> list[Task]:
        postponed = (task for task, _ in self._postponed)
        return [] if self.is_over_budget else [*self._waiting, *postponed, *self._set_aside]

    def save(self, with_plan: bool = True) -> None:
        """What later commands need besides the trials' records."""
        self.plan.corpus.texts.save()
        self.store.save_defaults(self.plan.study)
        if with_plan:
            self.store.save_study(self.plan.study)

    def has_work(self) -> bool:
        if not self._waiting:
            self._extend()
        if self._postponed and not (self._waiting or self.running or self.stop_reason):
            self._give_up_postponed()
        self.is_over_budget = bool(self._waiting) and self.plan.hours_left() <= 0
        return bool(self._waiting) and not self.is_over_budget and not self.stop_reason

    def data_to_come(self) -> list[ConfigData]:
        """That of the trials which wait."""
        configs = self.plan.study.configs
        each = (own for task in self._waiting for own in configs[task.config_id].data.directions)
        return [*dict.fromkeys(each)]

    def next_task(self) -> Task | None:
        if not self.has_work():
            return None
        # Trials that can share a training wait for one of them, and then resume from it.
        busy = {self.plan.tasks[trial_id].training_id for trial_id in self.running}
        task = next((task for task in self._waiting if task.training_id not in busy), None)
        if task:
            self._waiting.remove(task)
            self.running[task.trial_id] = Running()
        return task

    def on_progress(self, task: Task, running: Running, training: TrainingRecord) -> bool:
        """Whether the trial is to continue."""
        self.running[task.trial_id], share_done = running, running.share_done
        if running.is_reverse:  # its own training has passed every rung
            return True
        self.earlier_steps.setdefault(task.trial_id, running.resumed_step)
        if self._tracking:
            self._tracking.on_progress(task, running, training)
        if share_done == 1 or not self._may_prune(task.trial_id):
            return True
        for trial_id, record in self.plan.results.items():  # rungs are rebuilt from the store
            if trial_id not in self._noted and self._may_prune(trial_id):
                if record.training.bleu_tokenizer:
                    self._halving.note(trial_id, *on_rungs(record.task, record.training))
                self._noted.add(trial_id)
        # A trial is judged as it reaches a rung, and not again while it trains on from there.
        scores, group = on_rungs(task, training)
        reached = f"{task.trial_id} {len(scores)}"
        if reached in self._noted:
            return True
        self._noted.add(reached)
        if not self._halving.should_stop(task.trial_id, scores, group):
            return True
        when = f"{share_done:.0%} of its training"
        if task.settings.epochs == "auto":
            when = f"epoch {training.curve[-1].epoch:.3g}"
        cause = f"Stopped at {when}, behind the best third of its peers."
        self._commit(TrialRecord(task=task, status="pruned", error=cause, training=training))
        return False

    def on_lost(self, task: Task) -> None:
        if task.trial_id not in self.running:
            return
        self._losses[task.trial_id] += 1
        if self._losses[task.trial_id] <= _RETRIES:
            log.info("A worker was lost. Trial %s resumes from its checkpoint.", task.trial_id)
            self.requeue(task)
            return
        cause = (
            "Its worker died on every attempt. If nodes were not being removed, "
            "it probably ran out of memory: ask for more under resources."
        )
        self.fail(task, cause)

    def on_hung(self, task: Task, seconds: float) -> None:
        self._hangs[task.trial_id] += 1
        silence = f"no progress for {show_duration(seconds)}"
        if self._hangs[task.trial_id] > _RESTARTS:
            self.fail(task, f"It hung on every attempt, the last with {silence}.")
            return
        log.warning("Trial %s made %s, and restarts from its checkpoint.", task.trial_id, silence)
        self.requeue(task)

    def requeue(self, task: Task) -> None:
        del self.running[task.trial_id]
        self._waiting.appendleft(task)

    def set_aside(self, task: Task) -> None:
        """A running trial, and those of its config that wait, until `take_back`."""
        self.requeue(task)
        self._set_aside += (each for each in self._waiting if each.config_id == task.config_id)
        self._waiting = deque(each for each in self._waiting if each.config_id != task.config_id)

    def take_back(self) -> bool:
        """Whether any trial had been set aside."""
        taken, self._set_aside = self._set_aside, []
        self._waiting.extendleft(reversed(taken))
        return bool(taken)

    def fail(self, task: Task, cause: str) -> None:
        """For a failure of its workers or GPUs, which says nothing of the config's quality."""
        self._commit(
            TrialRecord(task=task, status="failed", error=cause, is_infrastructure_failure=True)
        )

    def postpone(self, task: Task, cause: str) -> None:
        """Let others run in place of a waiting trial. If no others are left, it fails."""
        if task in self._waiting:
            self._waiting.remove(task)
            self._postponed.append((task, cause))

    def resume_postponed(self) -> None:
        while self._postponed:
            self._waiting.appendleft(self._postponed.pop()[0])

    def on_record(self, record: TrialRecord) -> None:
        self.running.pop(record.task.trial_id, None)
        self.plan.add_result(record)
        self.finished.append(record)
        if self._tracking:
            self._tracking.on_record(record)
        if record.status == "failed":
            self._check_failing_alike()
        if self._waiting:
            self._extend(may_explore=False)

    def counts(self) -> dict[str, int]:
        statuses = Counter(record.status for record in self.plan.results.values())
        trained = sum(r.status == "completed" and not r.reused_weights for r in self.finished)
        others = {status: statuses[status] for status in ("pruned", "diverged", "failed")}
        return {"trained": trained, "reused": statuses["completed"] - trained, **others}

    def _any_trial_works(self) -> bool:
        return any(r.status in ("completed", "pruned") for r in self.plan.results.values())

    def _give_up_postponed(self) -> None:
        if not self._any_trial_works():
            self.stop_reason = f"No trial completed, so the study stopped. {self._postponed[0][1]}"
            return
        while self._postponed:
            self.fail(*self._postponed.pop())
        self._extend()

    def _may_prune(self, trial_id: str) -> bool:
        return self.plan.study.may_prune(self.plan.study.trials[trial_id].role)

    def _commit(self, record: TrialRecord) -> None:
        self.store.trials.commit(record)
        self.on_record(record)

    def _extend(self, may_explore: bool = True) -> None:
        self.planner.extend(may_explore and not self.stop_reason)
        if len(self.plan.tasks) > self._queued:
            # Saved before they start, so that a resumed search runs the same trials.
            self.store.save_study(self.plan.study)
            self._queue_new_trials()

    def _queue_new_trials(self) -> None:
        new = islice(self.plan.tasks.values(), self._queued, None)
        for task in new:
            if not (record := self.plan.results.get(task.trial_id)):
                self._waiting.append(task)
                continue
            if record.status != "completed" and record != self.plan.stored.record(task.trial_id):
                self.store.trials.commit(record)  # it follows from another trial's
            if self._tracking:
                self._tracking.on_record(record)
        self._queued = len(self.plan.tasks)

    def _check_failing_alike(self) -> None:
        """Only failures count. Divergence is a result of the config, not of a broken setup."""
        failures = [record for record in self.finished if record.status == "failed"]
        if len(failures) != _FAILURES_ALIKE or not self.trials_left:
            return
        causes = {re.sub(r"\d+", "", record.error or "") for record in failures}
        if len(causes) == 1 and not self._any_trial_works():
            self.stop_reason = (
                f"{_FAILURES_ALIKE} trials failed alike and none completed, so the study was "
                f"stopped: {failures[0].error}"
            )
