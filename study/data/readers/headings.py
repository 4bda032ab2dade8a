"""What a table's headings say: which one is a language's, or the source's or the target's."""

import re

from study.data.languages import language_of, major_code, serves_for
from study.lines import tidy

ROLES = (
    {"source", "src", "input", "quelle", "origen"},
    {"target", "tgt", "trg", "output", "reference", "ziel", "cible", "destino"},
)
_USUAL = {"", "id", "translation", "original", "1", "2"}.union(*ROLES)
_FILLERS = re.compile(r"\b(?:text|sentences?|language|lang)\b")


def plain(cell: str) -> str:
    """`Source_text` is `source`."""
    return _FILLERS.sub("", re.sub(r"[_\W]+|(?<=\D)(?=\d)", " ", tidy(cell).lower())).strip()


def role_of(cell: str) -> int | str:
    """0 for `src_text` and `sourceLanguage`, 1 for the target's, and else what is left of it."""
    words = plain(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell))
    word = re.sub(r"\b(?:locale|code|id|iso)\b", "", words).strip()
    return next((number for number, role in enumerate(ROLES) if word in role), word)


def is_usual(cell: str) -> bool:
    return bool(re.search(r"[^\W\d]", cell)) and (plain(cell) in _USUAL or is_language(cell))


def is_language(cell: str) -> bool:
    return any(map(major_code, _spellings(cell)[:2]))


def closeness(cell: str, code: str) -> int:
    """2 where a heading names just this language, 1 where it serves for it, and else 0."""
    wanted, spellings = language_of(code), _spellings(cell)
    for spelling in spellings:
        language = language_of(spelling)
        if spelling.lower() == code.lower() or (language and language == wanted):
            return 2
        # In `Swedish (Finland)` the brackets hold a country, which also names Finnish somewhere.
        if language and wanted and (language.language == wanted.language or "(" in spelling):
            return int(serves_for(language, wanted))
    return 0


def _spellings(cell: str) -> list[str]:
    """The whole heading first, and then the language in `caption_sv` or `Source (German)`."""
    cell = tidy(cell)
    parts = re.fullmatch(r"[^\W_]+[_.](\S+)|\w+ \((.+)\)", cell)
    rest = [parts[1] or parts[2], re.sub(r"[_.][^_.]+$", "", cell)] if parts else []
    return [cell, plain(cell), *rest]
