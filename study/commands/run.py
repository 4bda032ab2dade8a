"""`study run`"""

import logging
from collections.abc import Sequence
from pathlib import Path

from study.commands import Outcome
from study.commands.opening import open_study
from study.errors import StudyError
from study.execution.driver import drive
from study.planning.planner import plan_study
from study.planning.queue import TrialQueue
from study.planning.user_code import score_baselines
from study.spec.study_file import StudySource
from study.store.leases import Lease
from study.store.store import Store
from study.tracking.sender import Tracking

log = logging.getLogger(__name__)


def run(
    file: StudySource, overrides: Sequence[str], store: str, reports: Path, address: str | None
) -> Outcome:
    inputs = open_study(file, overrides, store)
    name = inputs.file.spec.name
    with Lease(inputs.store.files, name) as lease:
        planner = plan_study(inputs, repair=True)
        with Tracking(planner.plan.study, inputs.file.folder) as tracking:
            queue = TrialQueue(planner, tracking)
            score_baselines(inputs.corpus, queue.plan)
            interrupted = drive(queue, lease, address)
    if not interrupted and not queue.stop_reason:
        _time_for_the_pick(inputs.store, name, queue)
    from study.commands.report import report

    try:
        reported = report([name], store, reports, if_outdated=not queue.finished, address=address)
    except StudyError as error:  # the reason that the study stopped is the one to hear first
        raise StudyError(" ".join(filter(None, [queue.stop_reason, str(error)]))) from None
    counts = queue.counts()
    problem = queue.stop_reason
    if interrupted:
        problem = "Stopped. Run the same command to resume."
    elif counts["failed"] and not problem:
        problem = f"Trials failed: {counts['failed']}. The next run tries them again."
    elif not counts["trained"] + counts["reused"] and not problem:
        problem = "No trial completed. The report gives the causes."
    summary = ", ".join(f"{count} {kind}" for kind, count in counts.items() if count) or "none"
    text = f"\nTrials: {summary}.\n\n{reported.text}"
    return Outcome({"name": name} | counts | reported.data, text, problem, interrupted)


def _time_for_the_pick(store: Store, name: str, queue: TrialQueue) -> None:
    """After `pick --runtime`, configs that are new since then have no time in that runtime."""
    request, results = store.last_readable_pick(name), queue.planner.results()
    if not (request and request.runtime and results.contenders):
        return
    if queue.finished or results.contenders[0].config_id not in request.latencies:
        from study.commands.timing import with_latencies

        try:  # the code that it may run is that of the study file
            store.save_pick(name, with_latencies(store, results, request, trust_code=True))
        except StudyError as error:
            log.warning("The last `study pick --runtime` cannot be timed again: %s", error)
