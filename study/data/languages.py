"""What a language code tells us: its names, its script and how to score it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

_HAN = "\u3400-\u9fff\uf900-\ufaff"
_KANA = "\u3040-\u30ff"
_THAI = "\u0e00-\u0e7f"
_CYRILLIC = "[\u0400-\u04ff]"
_ARABIC = "[\u0600-\u06ff]"
UNSPACED = _HAN + _KANA + _THAI
_LENGTH_UNITS = re.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]{{1,30}}")


class _Language(NamedTuple):
    names: str
    sign: str  # a pattern that much of its text has, and little other text
    bleu_tokenizer: str = "13a"


def _any_word(words: str) -> str:
    return rf"\b(?:{words.replace(' ', '|')})\b"


_LANGUAGES = (
    _Language("en eng english englisch anglais", _any_word("the and you with that this it are")),
    _Language("de deu ger german deutsch", _any_word("der und ich nicht ist ein eine das mit")),
    _Language("fr fra fre french français", _any_word("le les et est une pas dans vous des")),
    _Language("es spa spanish español", _any_word("el los las una está y por con")),
    _Language("it ita italian italiano", _any_word("il di che è non sono della")),
    _Language("pt por portuguese português", _any_word("não uma um você é com os")),
    _Language("nl nld dutch nederlands", _any_word("het een ik niet van zijn")),
    _Language("cs ces czech čeština", "[řůě]"),
    _Language("zh cmn zho chi yue chinese mandarin 中文", f"[{_HAN}]", "zh"),
    _Language("ja jpn japanese 日本語", f"[{_KANA}]", "char"),
    _Language("th tha thai", f"[{_THAI}]", "char"),
    _Language("ko kor korean", "[\uac00-\ud7af]"),
    _Language("ru rus russian", _CYRILLIC),
    _Language("uk ukr ukrainian", _CYRILLIC),
    _Language("bg bul bulgarian", _CYRILLIC),
    _Language("ar ara arabic", _ARABIC),
    _Language("fa pes fas persian", _ARABIC),
    _Language("he heb hebrew", "[\u0590-\u05ff]"),
    _Language("el ell greek", "[\u0370-\u03ff]"),
    _Language("hi hin hindi", "[\u0900-\u097f]"),
)
_BY_NAME = {name: language for language in _LANGUAGES for name in language.names.split()}


def _known(code: str) -> _Language | None:
    return _BY_NAME.get(re.split("[-_]", code.lower())[0])


def names_of(code: str) -> set[str]:
    """What a column in this language might be called."""
    language = _known(code)
    return {code.lower(), *(language.names.split() if language else ())}


def is_language_name(word: str) -> bool:
    return word.lower() in _BY_NAME


def likeness(code: str, lines: Sequence[str]) -> float:
    """The share of lines that bear a sign of the language, or 0 if we know of none."""
    language = _known(code)
    return _share(language.sign, lines) if language else 0.0


def looks_swapped(languages: Sequence[str], first: Sequence[str], second: Sequence[str]) -> bool:
    """Whether two texts look clearly more like the two languages in the other order."""
    source, target = languages
    as_given = likeness(source, first) + likeness(target, second)
    return likeness(source, second) + likeness(target, first) > as_given + 0.15


def bleu_tokenizer_for(code: str, lines: Sequence[str]) -> str:
    """sacreBLEU's tokenizer for a target language, or for its script if the code says nothing."""
    if language := _known(code):
        return language.bleu_tokenizer
    if _share(f"[{_KANA}{_THAI}\u0e80-\u109f\u1780-\u17ff]", lines) > 0.5:
        return "char"
    return "zh" if _share(f"[{_HAN}]", lines) > 0.5 else "13a"


def word_count(line: str) -> int:
    """Words. In scripts without spaces each character counts, and elsewhere every 30."""
    return len(_LENGTH_UNITS.findall(line))


def _share(pattern: str, lines: Sequence[str]) -> float:
    sample = lines[:: max(1, len(lines) // 1000)]
    return sum(bool(re.search(pattern, line, re.I)) for line in sample) / max(1, len(sample))
