"""`study report`"""

import logging
import textwrap
from collections.abc import Sequence
from pathlib import Path

from study.analysis.picking import pick
from study.analysis.results import Results
from study.commands import Outcome
from study.render.answer import explain_pick
from study.render.folder import write_report
from study.render.rankings import leaderboard_table
from study.render.terminal import show_table
from study.store.records import PickRequest
from study.store.store import Store

log = logging.getLogger(__name__)


def report(names: Sequence[str], location: str, reports: Path) -> Outcome:
    store = Store(location)
    studies = [Results(store, name) for name in dict.fromkeys(names)]
    path, refusals = write_report(studies, reports)
    for refusal in refusals:
        log.warning("%s", refusal)
    parts = []
    for results in (results for results in studies if results.contenders):
        title = results.name + ", on a synthetic corpus" * results.study.corpus.synthetic
        answer = " ".join(explain_pick(results, pick(results, PickRequest())))
        parts += [title, show_table(leaderboard_table(results)), textwrap.fill(answer, 100)]
    return Outcome({"report": str(path.absolute())}, "\n\n".join([*parts, f"Report: {path}"]))
