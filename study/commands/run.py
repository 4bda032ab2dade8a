"""`study run`"""

from collections.abc import Sequence
from pathlib import Path

from study.commands import Outcome
from study.data.corpus import read_corpus
from study.designs import read_study
from study.errors import StudyError
from study.spec.study_file import StudySource
from study.store.claims import Claim
from study.store.store import Store
from study.sweep.driver import drive
from study.sweep.planning import plan_study
from study.sweep.schedule import Schedule
from study.sweep.user_code import score_baselines
from study.tracking.sender import Tracking


def run(
    given: StudySource, overrides: Sequence[str], location: str, reports: Path, address: str | None
) -> Outcome:
    file = read_study(given, overrides)
    corpus, name = read_corpus(file), file.spec.name
    store = Store(location, create=True)
    with Claim(store.files, name) as claim:
        planner = plan_study(file, corpus, store, repair=True)
        with Tracking(planner.plan.study, file.folder) as tracking:
            schedule = Schedule(planner, store, tracking)
            schedule.plan.dataset.save()
            score_baselines(corpus, schedule.plan)
            interrupted = drive(schedule, claim, address)
    from study.commands.report import report

    try:
        reported = report([name], location, reports)
    except StudyError as error:  # the reason that the study stopped is the one to hear first
        raise StudyError(" ".join(filter(None, [schedule.stop_reason, str(error)]))) from None
    counts = schedule.counts()
    problem = schedule.stop_reason
    if interrupted:
        problem = "Stopped. Run the same command to go on."
    elif counts["failed"] and not problem:
        problem = f"Trials failed: {counts['failed']}. The next run tries them again."
    elif not counts["trained"] + counts["reused"] and not problem:
        problem = "No trial completed. The report gives the causes."
    summary = ", ".join(f"{count} {kind}" for kind, count in counts.items() if count) or "none"
    text = f"\nTrials: {summary}.\n\n{reported.text}"
    return Outcome({"name": name} | counts | reported.data, text, problem, interrupted)
