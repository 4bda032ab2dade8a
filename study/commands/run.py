"""`study run`"""

from collections.abc import Sequence
from pathlib import Path

from study.commands import Outcome
from study.errors import StudyError
from study.execution.driver import drive
from study.planning.inputs import read_study
from study.planning.planner import plan_study
from study.planning.queue import TrialQueue
from study.planning.user_code import score_baselines
from study.spec.study_file import StudySource
from study.store.leases import Lease
from study.tracking.sender import Tracking


def run(
    file: StudySource, overrides: Sequence[str], store: str, reports: Path, address: str | None
) -> Outcome:
    inputs = read_study(file, overrides, store)
    name = inputs.file.spec.name
    with Lease(inputs.store.files, name) as lease:
        planner = plan_study(inputs, repair=True)
        with Tracking(planner.plan.study, inputs.file.folder) as tracking:
            queue = TrialQueue(planner, tracking)
            score_baselines(inputs.corpus, queue.plan)
            interrupted = drive(queue, lease, address)
    from study.commands.report import report

    try:
        reported = report([name], store, reports)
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
