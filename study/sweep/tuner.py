"""A schedule, run by Ray Tune through a searcher, a scheduler and a stopper."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import ray
from ray import tune
from ray.tune.schedulers import FIFOScheduler, TrialScheduler
from ray.tune.search import Searcher

from study.errors import StudyError
from study.store.records import Task, Training, TrialRecord
from study.sweep.cluster import Placement
from study.sweep.schedule import Schedule
from study.sweep.worker import Job, Worker

_RECOUNT_SECONDS = 5.0


class _Driver:
    def __init__(self, schedule: Schedule, placement: Placement, tick: Callable[[], bool]) -> None:
        self.schedule, self.placement, self.tick = schedule, placement, tick
        self._data: dict[tuple[str, int], Any] = {}
        self._slots, self._counted = 0, -_RECOUNT_SECONDS

    @property
    def slots(self) -> int:
        """Nodes come and go."""
        if time.monotonic() - self._counted > _RECOUNT_SECONDS:
            self._slots, self._counted = self.placement.slots(), time.monotonic()
        return self._slots

    def guarded(self, action: Callable[[], Any], otherwise: Any) -> Any:
        """A failure of the store stops the study in good order. Raising into Tune would not."""
        try:
            return action()
        except StudyError as error:
            self.schedule.stop_reason = self.schedule.stop_reason or str(error)
            return otherwise

    def suggest(self) -> dict[str, Job] | str | None:
        if len(self.schedule.running) >= self.slots:
            return None
        if task := self.schedule.next_task():
            return {"job": self._job(task)}
        return None if self.schedule.running else Searcher.FINISHED

    def on_result(self, task: Task, result: dict[str, Any]) -> bool:
        if result.get("fatal"):
            raise StudyError(result["fatal"])
        if result["record"]:
            self.schedule.on_record(TrialRecord.model_validate_json(result["record"]))
            return False
        training = Training.model_validate_json(result["training"])
        return self.schedule.on_progress(task, result["share_done"], training)

    def _job(self, task: Task) -> Job:
        plan, settings = self.schedule.plan, task.settings
        key = settings.tokenizer, settings.vocab_size
        if key not in self._data:
            self._data[key] = ray.put(plan.dataset.for_trial(settings))
        location, placement = self.schedule.store.files.location, self.placement
        seconds = plan.spec.checkpoint_seconds
        return Job(task, self._data[key], location, placement.cpus, placement.gpus, seconds)


class _Unsaved:
    """Tune copies and pickles what it is given. Our state is in the store, and never restored."""

    driver: _Driver

    def driven_by(self, driver: _Driver) -> Self:
        self.driver = driver
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {}

    def __deepcopy__(self, _: object) -> Self:
        return self


class _Searcher(_Unsaved, Searcher):
    def suggest(self, trial_id: str) -> Any:
        return self.driver.guarded(self.driver.suggest, Searcher.FINISHED)

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """The scheduler hears of it too, and with the trial's config."""

    def save(self, checkpoint_path: str) -> None:
        Path(checkpoint_path).touch()


class _Scheduler(_Unsaved, FIFOScheduler):
    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        task = trial.config["job"].task
        goes_on = self.driver.guarded(lambda: self.driver.on_result(task, result), False)
        return str(TrialScheduler.CONTINUE if goes_on else TrialScheduler.STOP)

    def on_trial_complete(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> None:
        if trial.config["job"].task.trial_id in self.driver.schedule.running:
            self.on_trial_result(tune_controller, trial, result)

    def on_trial_error(self, tune_controller: Any, trial: Any) -> None:
        self.driver.guarded(lambda: self.driver.schedule.on_lost(trial.config["job"].task), None)

    def choose_trial_to_run(self, tune_controller: Any) -> None:
        """Tune starts pending trials in order anyway. The default looks through all there were."""


class _Stopper(_Unsaved, tune.Stopper):
    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        return not self.driver.tick() or bool(self.driver.schedule.stop_reason)


def run_trials(
    schedule: Schedule, placement: Placement, scratch: Path, tick: Callable[[], bool]
) -> None:
    """`tick` is called often, and returns whether to go on."""
    driver = _Driver(schedule, placement, tick)
    tune.Tuner(
        tune.with_resources(Worker, {"cpu": placement.cpus, "gpu": placement.gpus}),
        tune_config=tune.TuneConfig(
            search_alg=_Searcher().driven_by(driver),
            scheduler=_Scheduler().driven_by(driver),
            num_samples=-1,
            reuse_actors=True,
            trial_dirname_creator=lambda trial: str(trial.trial_id),
        ),
        run_config=tune.RunConfig(
            name="study",
            storage_path=str(scratch),
            verbose=0,
            stop=_Stopper().driven_by(driver),
            # The schedule retries. Tune would not, for a worker that dies as it starts.
            failure_config=tune.FailureConfig(max_failures=0),
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
        ),
    ).fit()
