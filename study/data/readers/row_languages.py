"""Tables that mix languages, and say on each row which ones it has."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache

from study.data.languages import language_of, major_code
from study.data.readers import headings
from study.data.readers.columns import Table, Wanted
from study.errors import InputError
from study.wording import counted, some_of

log = logging.getLogger(__name__)
_Labels = list[tuple[str, str]]  # on each row, of its two chosen columns. Empty where it is unknown
_PAIR = re.compile(r"(?i)([a-z]{2,3}(?:_[a-z]+)?)(?:-|2|->|→)([a-z]{2,3}(?:_[a-z]+)?)")
_closeness = cache(headings.closeness)


def columns_by_row(name: str, table: Table, wanted: Wanted) -> dict[int, list[int]]:
    """The rows in the study's languages, each with its source's and its target's column."""
    labels = _labels(name, table, wanted.languages)
    if len(set(labels)) < 2 and not (labels and all(map(language_of, wanted.languages))):
        return dict.fromkeys(range(len(table.body)), table.chosen)
    kept, others = {}, Counter[str]()
    for number, own in enumerate(labels):
        if _fit(own, wanted.languages):
            kept[number] = table.chosen
        elif all(own) and _fit(own[::-1], wanted.languages):
            kept[number] = table.chosen[::-1]
        else:
            others[" to ".join(filter(None, own))] += 1
    found = some_of([f"{count:,} of {kind}" for kind, count in others.most_common()])
    if not kept:
        raise InputError(
            f"{name} has no row of {' and '.join(wanted.languages)}, but {found}. Give its "
            "languages under data, as `source` and `target`."
        )
    if others:
        log.warning("%s: left out the rows in other languages: %s.", name, found)
    if turned := sum(columns != table.chosen for columns in kept.values()):
        log.info("%s: turned %s of the other direction round.", name, counted(turned, "row"))
    return kept


def _fit(labels: Sequence[str], languages: Sequence[str]) -> bool:
    return all(not a or _closeness(a, b) for a, b in zip(labels, languages, strict=True))


def _labels(name: str, table: Table, languages: Sequence[str]) -> _Labels:
    header, chosen = table.header, table.chosen
    if header and all(map(headings.is_language, (header[n] for n in chosen))):
        return []  # then a label only says which side is the original
    others = (n for n in range(len(header or table.body[0].cells)) if n not in chosen)
    columns = {n: [row.cell(n) for row in table.body] for n in others} if table.body else {}
    named = {n: cells for n, cells in columns.items() if _are_languages(cells)}
    if not header:
        in_order = [*zip(*named.values(), strict=True)] if len(named) == 2 else []
        return in_order if chosen[0] < chosen[1] else [(b, a) for a, b in in_order]
    roles = [headings.role_of(header[n]) for n in chosen]
    by_role = {headings.role_of(header[n]): cells for n, cells in named.items()}
    unknown = [""] * len(table.body)
    for cells in (cells for n, cells in columns.items() if _are_pairs(header[n], cells)):
        matches = [*map(_PAIR.fullmatch, cells)]
        by_role |= {n: [match[n + 1] if match else "" for match in matches] for n in (0, 1)}
    if any(role in by_role and role != "" for role in roles):
        first, second = (by_role.get(role, unknown) if role != "" else unknown for role in roles)
        return [*zip(first, second, strict=True)]
    if len(kinds := {*by_role.get("", ())} - {""}) < 2:
        return []
    # One column, such as `lang`, tells the language of the side that varies.
    sides = [any(_closeness(kind, code) for kind in kinds) for code in languages]
    if sum(sides) != 1:
        raise InputError(
            f"{name} mixes the languages {some_of(sorted(kinds))}, and does not say of which side. "
            "Name that column `source_language` or `target_language`, or keep one pair's rows."
        )
    return [(cell, "") if sides[0] else ("", cell) for cell in by_role[""]]


def _are_pairs(header: str, cells: list[str]) -> bool:
    """Such as `de-en`. Under another heading, that may be a language and its region."""
    is_named = re.fullmatch(r"(?i)lp|direction|(lang(uage)?)?[_ .-]?pair", header)
    return bool(is_named) and any(map(_PAIR.fullmatch, cells))


def _are_languages(cells: list[str]) -> bool:
    """Most of them, since a rare language's code may be unknown."""
    kinds = Counter(filter(None, cells[:: max(1, len(cells) // 1000)]))
    short = (kind for kind in kinds if len(kind) < 40)
    return len(kinds) < 300 and 2 * sum(kinds[k] for k in short if major_code(k)) > kinds.total()
