"""What a language's code or name tells us: which language it is, its script and how to score it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

import regex
from langcodes import Language
from language_data.names import load_trie, normalize_name
from language_data.util import data_filename

from study.data.tokenizer import CHINESE_AND_JAPANESE, THAI, UNSPACED

_WORDS = re.compile(rf"[{CHINESE_AND_JAPANESE}]|[{THAI}]{{1,4}}|[^\s{UNSPACED}]{{1,30}}")
# Patterns that much of a language's text has, and little other text. Elsewhere the script tells.
_SIGNS = {
    "en": r"\b(the|and|you|with|that|this|it|are)\b",
    "de": r"\b(der|und|ich|nicht|ist|ein|eine|das|mit)\b",
    "fr": r"\b(le|les|et|est|une|pas|dans|vous|des)\b",
    "es": r"\b(el|los|las|una|está|y|por|con)\b",
    "it": r"\b(il|di|che|è|non|sono|della)\b",
    "pt": r"\b(não|uma|um|você|é|com|os)\b",
    "nl": r"\b(het|een|ik|niet|van|zijn)\b",
    "cs": "[řůě]",
    "ja": r"[\p{Hiragana}\p{Katakana}]",
    "ko": r"\p{Hangul}",
    "zh": r"\p{Han}",
    "yue": r"\p{Han}",
}
_BLEU_TOKENIZERS = {"zh": "zh", "yue": "zh", "ja": "ja-mecab", "ko": "ko-mecab", "th": "char"}
_names = cache(lambda: load_trie(data_filename("trie/und/name_to_language.marisa")))


def language_of(text: str) -> Language | None:
    """From a code such as `deu` or `pt_BR`, or a name in any language, as in `Suomi`."""
    name, _, variety = text.removesuffix(")").partition(" (")
    # Whole names only. The library's own search would take "English is hard" for English.
    spellings = map(normalize_name, (text, f"{variety} {name}", name))
    named = [codes[0].decode() for each in spellings if (codes := _names().get(each))]
    is_code = re.fullmatch(r"[A-Za-z]{2,3}([-_]\w+)*", text)
    for tag in [text] if is_code else named[:1]:
        with suppress(ValueError):
            language = Language.get(tag).prefer_macrolanguage()
            with suppress(LookupError):
                language = language.update(Language.find_name("territory", variety))
            return language if language.language and language.is_valid() else None
    return None


def major_code(text: str) -> str | None:
    """Of a language with two letters to it. Most other codes are words too, as `the` and `src`."""
    language = None if text.lower() == "src" else language_of(text)
    code = language.language or "" if language else ""
    return code if len(code) == 2 or code in _SIGNS else None


def language_name(code: str) -> str:
    """In English, or as it is if it is no major language's code."""
    language = language_of(code)
    return str(language.display_name()) if language and major_code(code) else code


def serves_for(offered: Language, wanted: Language) -> bool:
    """`pt` serves for `pt-BR` and the reverse, but not `pt-PT`. Nor does `zh-Hans` for `zh-TW`."""
    if offered.territory and wanted.territory and offered.territory != wanted.territory:
        return False
    is_plain = any(not (each.script or each.territory) for each in (offered, wanted))
    same_script = offered.maximize().script == wanted.maximize().script
    return offered.language == wanted.language and (is_plain or same_script)


def is_same_language(one: str, other: str) -> bool:
    first, second = language_of(one), language_of(other)
    return one == other or bool(first and second and serves_for(first, second))


def likeness(code: str, lines: Sequence[str]) -> float:
    """The share of lines that bear a sign of the language, or 0 if we know of none."""
    major = major_code(code) or "und"
    script = Language.get(major).maximize().script
    sign = _SIGNS.get(major) or (script != "Latn" and rf"\p{{{script}}}")
    return _share(sign, lines) if sign else 0.0


def looks_swapped(languages: Sequence[str], first: Sequence[str], second: Sequence[str]) -> bool:
    """Whether two texts look clearly more like the two languages in the other order."""
    source, target = languages
    as_given = likeness(source, first) + likeness(target, second)
    return likeness(source, second) + likeness(target, first) > as_given + 0.15


def bleu_tokenizer_for(code: str, lines: Sequence[str]) -> str:
    """sacreBLEU's own default for a target language, or else for the script of its text.

    It has none for Thai and other scripts without spaces, where 13a would count whole clauses.
    """
    if (major := major_code(code) or "") in _SIGNS | _BLEU_TOKENIZERS:
        return _BLEU_TOKENIZERS.get(major, "13a")
    for language in ("ja", "ko"):
        if _share(_SIGNS[language], lines) > 0.5:
            return _BLEU_TOKENIZERS[language]
    if _share(f"[{THAI}\u0e80-\u109f\u1780-\u17ff]", lines) > 0.5:
        return "char"
    return "zh" if _share(_SIGNS["zh"], lines) > 0.5 else "13a"


def word_count(line: str) -> int:
    """A word is at most a character of Chinese or Japanese, four of Thai, or 30 of any other."""
    return len(_WORDS.findall(line))


def has_more_words(line: str, count: int) -> bool:
    """Of a tidy line. Most are cleared by their spaces and their bytes, which is much quicker."""
    most = 1 + line.count(" ") + len(line) // 30 + len(line.encode()) - len(line)
    return most > count and word_count(line) > count


def _share(pattern: str, lines: Sequence[str]) -> float:
    sample = lines[:: max(1, len(lines) // 1000)]
    return sum(bool(regex.search(pattern, line, regex.I)) for line in sample) / max(1, len(sample))
