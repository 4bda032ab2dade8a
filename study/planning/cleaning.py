"""Which files of a store can be freed without harm to any of its studies."""

import time
from collections import defaultdict
from typing import NamedTuple

from study.analysis.loading import load_findings
from study.store.files import Entry
from study.store.leases import live_holder
from study.store.records import TrialRecord
from study.store.store import Store
from study.store.tasks import planned_tasks
from study.store.texts import Texts

_PARTS = {
    "checkpoints": "Checkpoints",
    "states": "Kept states",
    "weights": "Weights",
    "trials": "Scores and translations",
}

_LONGEST_WRITE_SECONDS = 300
_READING_SECONDS = 24 * 3600  # so that a corpus that is still being read loses no shard


class Group(NamedTuple):
    part: str
    which: str
    flag: str | None  # that frees it: "" where none is needed, and None where none does


class _Needs(NamedTuple):
    """Ids of weights and of kept states."""

    running: set[str]
    unfinished: set[str]
    picked: set[str]
    lost: set[str]


def group_files(store: Store) -> dict[Group, list[Entry]]:
    # Files first: one that a study writes later is then in no group.
    entries = store.files.entries("", recursive=True)
    needs, groups = _needs(store), defaultdict(list)
    ended = {e.folder.removeprefix("weights/") for e in entries if e.is_whole}
    ended |= set(store.files.folders("stopped")) | needs.lost | needs.picked
    in_use = Texts(store.files).shards_in_use()
    for entry in entries:
        top, _, rest = entry.folder.partition("/")
        key, part = rest.partition("/")[0], _PARTS.get(top, "Data and plans")
        which, flag = "", None
        if (
            top == "shards"
            and key not in in_use
            and time.time() - entry.modified > _READING_SECONDS
        ):
            part, which, flag = "Text as it was read", "that is not trained on as it is", ""
        elif top not in ("checkpoints", "states", "weights"):
            pass
        elif key in needs.running:
            which = "of running studies"
        elif top == "weights":
            if key in needs.lost - needs.picked - needs.unfinished:
                which, flag = "of configs that lost", "weights"
            else:
                which = "of picks, and of studies without one"
        elif key in needs.unfinished or (top == "checkpoints" and key not in ended):
            which, flag = "that unfinished trials would resume from", "unfinished"
        else:
            which, flag = "of trials that have ended", ""
        groups[Group(part, which, flag)].append(entry)
    for entry in (e for e in store.files.plain_entries("exports") if e.kind[0] != "."):
        groups[Group("Copies of the exports that studies name", "", None)].append(entry)
    for entry in store.files.partial_writes():
        is_stale = time.time() - entry.modified > _LONGEST_WRITE_SECONDS
        which, flag = ("that a kill left", "") if is_stale else ("of the last five minutes", None)
        groups[Group("Partial files", which, flag)].append(entry)
    return dict(groups)


def _needs(store: Store) -> _Needs:
    needs = _Needs(set(), set(), set(), set())
    for name in store.files.folders("studies"):
        is_running = live_holder(store.files, name)
        findings = load_findings(store, name)
        results = findings.results
        pick = findings.pick if not findings.trials_left else None
        # A running study may go back to the configs of its earlier plans.
        for plan in (results.study, *store.history(results.study)):
            for task in planned_tasks(plan):
                record = results.records.get(task.trial_id)
                ids = {each.weights_id for each in task.directions}
                with_state = ids | {each.training_id for each in task.directions}
                if is_running:
                    needs.running.update(with_state)
                elif plan is results.study and not _has_ended(record):
                    needs.unfinished.update(with_state)
                is_kept = not pick or task.config_id == pick.config.config_id
                (needs.picked if is_kept else needs.lost).update(ids)
    return needs


def _has_ended(record: TrialRecord | None) -> bool:
    return bool(record and record.status != "failed" and not record.training.known_fault)
