"""`study clean`"""

import logging
import sys
from collections.abc import Collection

import click

from study.commands import Outcome
from study.planning.cleaning import Group, group_files
from study.render.document import Cell, Table
from study.render.formats.terminal import show_table
from study.store.files import Entry
from study.store.store import Store
from study.wording import show_size

log = logging.getLogger(__name__)


def clean(store: str, yes: bool, **flags: bool) -> Outcome:
    opened, also = Store(store), [flag for flag, is_given in flags.items() if is_given]
    groups = dict(sorted(group_files(opened).items(), key=lambda pair: -_size(pair[1])))
    chosen, freed = _chosen(groups, also), set()
    data = {
        "parts": [
            {"part": f"{group.part} {group.which}".strip(), "bytes": _size(entries)}
            | {"files": len(entries), "to_free": entries[0] in chosen}
            for group, entries in groups.items()
        ],
        "bytes_to_free": _size(chosen),
    }
    plan, size = _show_plan(groups, also), show_size(_size(chosen))
    if not chosen:
        return Outcome(data | {"bytes_freed": 0}, f"{plan}\nThere is nothing to free.")
    if not yes and not (sys.stdin and sys.stdin.isatty()):
        advice = f"Nothing was deleted. To free {size}, add --yes."
        return Outcome(data | {"bytes_freed": 0}, f"{plan}\n{advice}")
    log.info("%s", plan)
    if yes or click.confirm(f"Free {size}?", err=True):
        # A study may have started while the question stood.
        freed = chosen if yes else chosen & _chosen(group_files(opened), also)
        for entry in freed:
            opened.files.delete(entry.path)
    return Outcome(data | {"bytes_freed": _size(freed)}, f"Freed {show_size(_size(freed))}.")


def _chosen(groups: dict[Group, list[Entry]], also: Collection[str]) -> set[Entry]:
    return {entry for group in groups if group.flag in ("", *also) for entry in groups[group]}


def _size(entries: Collection[Entry]) -> int:
    return sum(entry.size for entry in entries)


def _show_plan(groups: dict[Group, list[Entry]], also: Collection[str]) -> str:
    rows = []
    for (part, which, flag), entries in groups.items():
        fate = "free" if flag in ("", *also) else f"keep, unless --{flag}" if flag else "keep"
        size = _size(entries)
        rows.append([Cell(f"{part} {which}".strip()), Cell(show_size(size), size), Cell(fate)])
    return show_table(Table(["In the store", "Size", "Plan"], rows))
