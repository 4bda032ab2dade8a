"""Running a schedule to its end, or to a clean stop."""

import io
import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

from study.analysis.warnings import about_fp16
from study.designs import design_of
from study.store.claims import Claim
from study.sweep.connection import connect, has_own_ray
from study.sweep.memory import largest_to_train, require_room, room_here
from study.sweep.progress import ProgressDisplay
from study.sweep.schedule import Schedule

log = logging.getLogger(__name__)


@contextmanager
def _catching_signals() -> Iterator[list[int]]:
    """The first signal asks for a clean stop. A third does not wait for it."""
    caught: list[int] = []

    def note(number: int, _: object) -> None:
        caught.append(number)
        if len(caught) > 2:
            raise KeyboardInterrupt

    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    before = {number: signal.signal(number, note) for number in numbers}
    try:
        yield caught
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def drive(schedule: Schedule, claim: Claim, address: str | None) -> bool:
    """Whether it was interrupted. Ray is not started if there is nothing to do."""
    plan, store = schedule.plan, schedule.store
    largest = largest_to_train(plan)
    if not address and not has_own_ray():
        require_room(largest, room_here(plan.spec.resources))
    store.save_study(plan.study)
    claim.progress = schedule.running.copy
    caught: list[int] = []
    if schedule.has_work():
        log.info("%d trials to run, and %d in the store.", schedule.trials_left, len(plan.results))
        # The report says so too, but only after the hours are spent.
        for warning in about_fp16(plan.results.values(), design_of(plan.spec).is_adaptive):
            log.warning("%s", warning)
        plan.dataset.links()  # made now, while no worker is waiting for them
        # Ray prints some notices of its own to standard output.
        with (
            _catching_signals() as caught,
            redirect_stdout(io.StringIO()),
            connect(address) as scratch,
        ):
            from study.sweep import cluster, tuner

            placement = cluster.place(plan.spec.resources)
            if address:
                rooms = cluster.check_nodes(placement, store.files, plan.spec.resources)
                if rooms and not placement.autoscales:
                    require_room(largest, max(rooms), ", or add a larger node")
            with ProgressDisplay(schedule) as display:

                def tick() -> bool:
                    display.update()
                    if claim.is_lost:
                        schedule.stop_reason = "Another driver has taken this study over."
                    return not caught

                if not caught:
                    tuner.run_trials(schedule, placement, scratch, tick)
        _collect_late_records(schedule)
    if not claim.is_lost and not schedule.stop_reason:
        store.save_study(plan.study)
        store.trials.drop_stale_checkpoints(plan.results.values())
    if schedule.is_over_budget:
        log.warning("budget.trial_hours is spent, with trials left. Raise it to finish them.")
    return bool(caught)


def _collect_late_records(schedule: Schedule) -> None:
    """A trial can commit while the study is being stopped."""
    for trial_id in list(schedule.running):
        record = schedule.store.trials.find(trial_id)
        if record and record.status == "completed":
            record = schedule.plan.user_scores.with_means(record)
            schedule.plan.add_result(record)
            schedule.finished.append(record)
