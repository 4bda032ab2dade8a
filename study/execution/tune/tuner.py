"""A queue, run by Ray Tune through a searcher, a scheduler and a stopper."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from ray import tune
from ray.tune.schedulers import FIFOScheduler, TrialScheduler
from ray.tune.search import Searcher

from study.errors import StudyError
from study.execution.tune.cluster import Placement
from study.execution.tune.dispatcher import Dispatcher
from study.execution.tune.worker import Worker
from study.planning.queue import TrialQueue


class _Adapter:
    """Tune copies and pickles what it is given. Our state is in the store, and never restored."""

    dispatcher: Dispatcher

    def driven_by(self, dispatcher: Dispatcher) -> Self:
        self.dispatcher = dispatcher
        return self

    def guarded(self, action: Callable[[], Any], otherwise: Any) -> Any:
        """A failure of the store stops the study in good order. Raising into Tune would not."""
        try:
            return action()
        except StudyError as error:
            queue = self.dispatcher.queue
            queue.stop_reason = queue.stop_reason or str(error)
            return otherwise

    def __getstate__(self) -> dict[str, Any]:
        return {}

    def __deepcopy__(self, _: object) -> Self:
        return self


class _Searcher(_Adapter, Searcher):
    def suggest(self, trial_id: str) -> Any:
        dispatcher = self.dispatcher
        if job := self.guarded(lambda: dispatcher.next_job(trial_id), None):
            return {"job": job}
        # Given None with no trial under way, Tune asks again for minutes, and ignores the stopper.
        may_follow = dispatcher.queue.running and not dispatcher.is_stopping
        return None if may_follow else Searcher.FINISHED

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """The scheduler has heard of it."""

    def save(self, checkpoint_path: str) -> None:
        Path(checkpoint_path).touch()


class _Scheduler(_Adapter, FIFOScheduler):
    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        key, worker = trial.trial_id, trial.temporary_state.ray_actor
        goes_on = self.guarded(
            lambda: self.dispatcher.on_report(key, worker, result["report"]), False
        )
        return str(TrialScheduler.CONTINUE if goes_on else TrialScheduler.STOP)

    def on_trial_error(self, tune_controller: Any, trial: Any) -> None:
        self.guarded(lambda: self.dispatcher.on_lost(trial.trial_id), None)

    def choose_trial_to_run(self, tune_controller: Any) -> None:
        """Tune starts pending trials in order anyway. The default looks through all there were."""


class _Stopper(_Adapter, tune.Stopper):
    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        return bool(self.guarded(self.dispatcher.is_done, False))


def run_trials(
    queue: TrialQueue, placement: Placement, scratch: Path, tick: Callable[[], bool]
) -> None:
    """`tick` is called often, and returns whether to continue."""
    dispatcher = Dispatcher(queue, placement, tick)
    tune.Tuner(
        tune.with_resources(Worker, {"cpu": placement.cpus, "gpu": placement.gpus}),
        tune_config=tune.TuneConfig(
            search_alg=_Searcher().driven_by(dispatcher),
            scheduler=_Scheduler().driven_by(dispatcher),
            num_samples=-1,
            reuse_actors=True,
            trial_dirname_creator=lambda trial: str(trial.trial_id),
        ),
        run_config=tune.RunConfig(
            name="study",
            storage_path=str(scratch),
            verbose=0,
            stop=_Stopper().driven_by(dispatcher),
            # The queue retries. Tune would not, for a worker that dies as it starts.
            failure_config=tune.FailureConfig(max_failures=0),
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
        ),
    ).fit()
