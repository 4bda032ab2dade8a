"""Sentences from objects with named fields, as JSON Lines and Parquet hold them."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from study.data.languages import word_count
from study.data.readers.columns import Row, Wanted, choose_columns
from study.errors import InputError
from study.lines import LONGEST_LINE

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
    flat = [(number, dict(_fields(each))) for number, each in objects]
    names = list({name: None for _, fields in flat for name in fields})
    rows = [Row(number, [_joined(fields.get(name)) for name in names]) for number, fields in flat]
    _, chosen = choose_columns(str(path), [Row(0, names), *rows], wanted, has_header=True)
    sides: list[list[str]] = []
    for column, may_be_several in zip(chosen, (False, wanted.is_scored), strict=True):
        name = names[column]
        are_sentences = _lists_sentences([fields.get(name) for _, fields in flat])
        cells = [
            _sentences(fields.get(name), are_sentences, may_be_several, f"{path}:{number}: {name}")
            for number, fields in flat
        ]
        # A reference that stands twice changes neither BLEU nor chrF.
        most = max(map(len, cells))
        sides += [[cell[min(n, len(cell) - 1)] for cell in cells] for n in range(most)]
    return sides


def _fields(nested: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Named as in `source.text`. Hugging Face's `translation` adds nothing to a name."""
    for name, value in nested.items():
        if isinstance(value, dict):
            yield from _fields(value, prefix if name == "translation" else f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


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
