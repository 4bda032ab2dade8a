"""Ids under which format 1 may hold wrong results. Right ones have a suffix in their names.

The first release learned nothing from text that SentencePiece reserves, and put a space between an
opening bracket and a copied word. Later changes raise a method's version instead.
"""

from study.data.info import CorpusInfo
from study.data.tokenizer import SPACE
from study.spec.settings import Settings


def vocabulary_suffix(tokenizer: str, corpus: CorpusInfo) -> str:
    is_affected = SPACE in corpus.reserved if tokenizer == "word" else corpus.reserved
    return "-reserved" if is_affected else ""


def id_suffixes(settings: Settings, corpus: CorpusInfo) -> tuple[list[str], list[str]]:
    """Those of a training, and those of an evaluation."""
    return (
        ["reserved text"] if vocabulary_suffix(settings.tokenizer, corpus) else [],
        ["copied words"] if settings.replace_unknown and corpus.has_joining_marks else [],
    )
