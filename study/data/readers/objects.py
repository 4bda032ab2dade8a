"""Sentences from objects with named fields, as JSON Lines and Parquet hold them."""

import json
import logging
import re
from collections.abc import Iterator
from math import isnan
from pathlib import Path
from typing import Any

from study.data.languages import language_of, word_count
from study.data.readers.columns import Row, Wanted, choose_columns
from study.data.readers.headings import closeness
from study.data.readers.row_languages import columns_by_row
from study.errors import InputError
from study.lines import LONGEST_LINE
from study.wording import counted

log = logging.getLogger(__name__)
Objects = list[tuple[int, dict[str, Any]]]  # each with its line or number
_LONGEST_TOKEN = 5  # characters of a script without spaces


def json_objects(path: Path, lines: list[str]) -> Objects:
    objects = []
    for number, line in enumerate(lines, start=1):
        if text := line.replace("\r", " ").strip("\ufeff \t"):
            try:
                parsed = json.loads(text, strict=False)
            except (ValueError, RecursionError):
                parsed = None
            if not isinstance(parsed, dict):
                raise InputError(
                    f"{path}:{number}: this is not a JSON object. Put one on each line, "
                    'such as {"de": "Hallo", "en": "Hello"}.'
                )
            objects.append((number, parsed))
    return objects


def parquet_objects(path: Path) -> Objects:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with path.open("rb") as file:
            return [*enumerate(pq.read_table(file).to_pylist(maps_as_pydicts="lossy"), start=1)]
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} cannot be read as Parquet: {error}. Check the file.") from None


def sides_of(path: Path, objects: Objects, wanted: Wanted) -> list[list[str]]:
    """The source, and each reference. A tuple always holds sentences, and a list may be tokens."""
    if not objects:
        return [[], []]
    flat = [dict(_fields(each)) for _, each in objects]
    for code in wanted.languages if not wanted.columns else ():
        _join_spellings(flat, code)
    names = list({name: None for fields in flat for name in fields})
    rows = [
        Row(number, [_joined(fields.get(name)) for name in names])
        for (number, _), fields in zip(objects, flat, strict=True)
    ]
    table = choose_columns(str(path), [Row(0, names), *rows], wanted, has_header=True)
    kept = columns_by_row(str(path), table, wanted)
    if wanted.is_scored:  # in training, such a row is dropped as a pair with an empty side
        lacking = [n for n in kept if any(flat[n].get(names[c]) is None for c in kept[n])]
        if lacking:
            has = ", ".join(name for name, value in flat[lacking[0]].items() if value is not None)
            log.warning(
                "%s: left out %s without %s. The first, number %d, has %s.",
                *(path, counted(len(lacking), "row"), " or ".join(names[c] for c in table.chosen)),
                *(rows[lacking[0]].line, has or "nothing"),
            )
        kept = {n: kept[n] for n in sorted(kept.keys() - {*lacking})}
    sides: list[list[str]] = []
    for side, may_be_several in enumerate((False, wanted.is_scored)):
        places = [(n, names[columns[side]]) for n, columns in kept.items()]
        values = [flat[n].get(name) for n, name in places]
        if not may_be_several:
            values = _first_variants(path, values)
        are_sentences = _lists_sentences(values)
        cells = [
            _sentences(value, are_sentences, may_be_several, f"{path}:{rows[n].line}: {name}")
            for value, (n, name) in zip(values, places, strict=True)
        ]
        # A reference that stands twice changes neither BLEU nor chrF.
        most = max(map(len, cells), default=1)
        sides += [[cell[min(n, len(cell) - 1)] for cell in cells] for n in range(most)]
    return sides


def _fields(nested: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Named as in `source.text`. Hugging Face's `translation` adds nothing to a name."""
    codes, texts = nested.get("language"), nested.get("translation")
    if isinstance(codes, list) and isinstance(texts, list) and len(codes) == len(texts):
        # Hugging Face's layout for rows that differ in their languages.
        nested = {name: nested[name] for name in nested if name not in ("language", "translation")}
        for code in map(str, codes):
            nested[code] = tuple(t for c, t in zip(codes, texts, strict=True) if str(c) == code)
    for name, value in nested.items():
        if isinstance(value, dict):
            yield from _fields(value, prefix if name == "translation" else f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", None if isinstance(value, float) and isnan(value) else value


def _join_spellings(flat: list[dict[str, Any]], code: str) -> None:
    """Some rows may mark a language as `en`, and others as `en-US`."""
    names = dict.fromkeys(name for fields in flat for name in fields)
    fits = {name: closeness(name, code) for name in names if language_of(name)}
    ranked = sorted((name for name in fits if fits[name]), key=lambda name: -fits[name])
    if len(ranked) < 2:
        return
    filled = [[name for name in ranked if _joined(fields.get(name))] for fields in flat]
    if any(own[1:] and fits[own[0]] == fits[own[1]] for own in filled):
        return  # which is meant is for `columns` to say
    for fields, own in zip(flat, filled, strict=True):
        values = {name: fields.pop(name) for name in ranked if name in fields}
        if values:
            fields[ranked[0]] = values[own[0] if own else next(iter(values))]


def _first_variants(path: Path, values: list[Any]) -> list[Any]:
    variants = [[*filter(_joined, value)] if isinstance(value, tuple) else [] for value in values]
    if several := sum(len(own) > 1 for own in variants):
        log.warning(
            "%s: took the first sentence in %s with several of one language.",
            *(path, counted(several, "row")),
        )
    return [own[0] if own else value for own, value in zip(variants, values, strict=True)]


def _joined(value: Any) -> str:
    if isinstance(value, list | tuple):
        return " ".join(map(_joined, value))
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    return "" if value is None else str(value).strip()


def _lists_sentences(values: list[Any]) -> bool:
    """Decided for a whole column, since a sentence may be one word, and a token `New York`."""
    items = [_joined(item) for value in values if isinstance(value, list) for item in value]
    return 4 * sum(" " in item or word_count(item) > _LONGEST_TOKEN for item in items) > len(items)


def _sentences(value: Any, are_sentences: bool, may_be_several: bool, where: str) -> list[str]:
    is_list = isinstance(value, list)
    if is_list and any(isinstance(item, dict) for item in value):
        raise InputError(f"{where} is a list of objects, not text. Give each sentence a field.")
    items = value if isinstance(value, tuple) or (is_list and are_sentences) else [value]
    texts = [*filter(None, map(_joined, items))] or [""]
    if texts[1:] and not may_be_several:
        raise InputError(
            f"{where} holds {len(texts)} sentences. Only the target of a validation or test set "
            "can have several, as references. Give each pair a row of its own."
        )
    if any(len(text) > LONGEST_LINE or re.search("[\0\ud800-\udfff]", text) for text in texts):
        raise InputError(
            f"{where} has a broken character, or is over the limit of {LONGEST_LINE:,} "
            "characters. Fix or remove this row."
        )
    return texts
