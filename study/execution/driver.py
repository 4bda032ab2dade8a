"""Running a queue to its end, or to a clean stop."""

import io
import logging
import math
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import replace

from study.execution.in_process import translate_here
from study.execution.machine import usable_cpus
from study.execution.memory import (
    capacity_here,
    config_to_probe,
    largest_to_train,
    require_capacity,
)
from study.execution.progress import ProgressDisplay
from study.execution.tune.connection import connect, has_own_ray
from study.planning.queue import TrialQueue
from study.planning.translating import translations_left, use_translations
from study.progress import Interrupted, stopping_when
from study.store.leases import Lease
from study.wording import counted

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


def drive(queue: TrialQueue, lease: Lease, address: str | None) -> bool:
    """Whether it was interrupted. Ray is not started if there is nothing to do."""
    plan, store = queue.plan, queue.store
    largest = largest_to_train(plan)
    if is_own_machine := not address and not has_own_ray():
        require_capacity(largest, capacity_here(plan.spec.resources))
    queue.save()
    lease.progress = queue.running.copy
    caught: list[int] = []
    if not queue.has_work():
        translate_here(plan)  # a parent may still lack its scores
    else:
        left = counted(queue.trials_left, "trial")
        log.info("%s to run, and %d in the store.", left, len(plan.results))
        plan.corpus.links()  # made now, while no worker is waiting for them
        if not (to_translate := translations_left(plan)):
            use_translations(plan)
        for data in () if address or to_translate else queue.data_to_come():
            plan.corpus.tokens(data).save_all(math.ceil(usable_cpus()))
        # Ray prints some notices of its own to standard output.
        with (
            _catching_signals() as caught,
            stopping_when(lambda: bool(caught)),
            suppress(Interrupted),
            redirect_stdout(io.StringIO()),
            connect(address) as scratch,
        ):
            from study.execution.tune import cluster, probing, tokenizing, translating, tuner

            placement = cluster.place(plan.spec.resources, is_own_machine)
            if address:
                memories = cluster.check_nodes(placement, store.files, plan.spec.resources)
                if memories and not placement.autoscales:
                    require_capacity(largest, max(memories), ", or add a larger node")
            if to_translate:
                translating.translate(to_translate, store.files.location, placement)
                use_translations(plan)
                queue.save()
            for data in queue.data_to_come() if address or to_translate else ():
                tokenizing.tokenize(plan.corpus, data, placement)
            placement = probing.probed(placement, queue, config_to_probe(plan), is_own_machine)
            with ProgressDisplay(queue) as display:

                def tick() -> bool:
                    display.update()
                    if lease.is_lost:
                        queue.stop_reason = "Another driver has taken this study over."
                    return not caught

                if not caught:
                    tuner.run_trials(queue, placement, scratch, tick)
                while not caught and not queue.stop_reason and queue.take_back():
                    placement = replace(placement, gpus=2 * placement.gpus)
                    log.info("Trials now get %g of a GPU each.", placement.gpus)
                    tuner.run_trials(queue, placement, scratch / f"{placement.gpus}", tick)
        _collect_late_records(queue)
    if not lease.is_lost and not queue.stop_reason:
        store.save_study(plan.study)
        store.trials.drop_stale_checkpoints(plan.results.values())
    if queue.is_over_budget:
        log.warning("budget.trial_hours is spent, with trials left. Raise it to finish them.")
    return bool(caught)


def _collect_late_records(queue: TrialQueue) -> None:
    """A trial can commit while the study is being stopped."""
    for trial_id in list(queue.running):
        record = queue.store.trials.find(trial_id)
        if record and record.status == "completed":
            record = queue.plan.user_scores.with_means(record)
            queue.plan.add_result(record)
            queue.finished.append(record)
