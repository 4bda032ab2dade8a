"""Learning one vocabulary for both languages from training text."""

import io
import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

import sentencepiece

from study.data import tokenizer as tokens
from study.data.tokenizer import SPACE, SPECIALS, Subwords, Vocabulary, Words, escaped, split_words
from study.errors import InputError

_MOST_LINES = 1_000_000
_SKIPPED = "▅"  # SentencePiece learns from no line with this
RESERVED = (*SPECIALS, _SKIPPED, SPACE)


def least_size(tokenizer: str, lines: Sequence[str]) -> int:
    """The smallest vocabulary that works: subwords need a token for every character."""
    if tokenizer == "word":
        return len(SPECIALS) + 1
    characters = {SPACE}
    for line in _sample(lines):
        characters.update(escaped(line))
    return len(SPECIALS) + len(characters - {" "})


def learn_vocabulary(tokenizer: str, size: int, lines: Sequence[str]) -> Vocabulary:
    """A vocabulary of `size` tokens, or fewer if the text has no more."""
    if size < (least := least_size(tokenizer, lines)):
        raise InputError(
            f"vocab_size {size} is too small for this corpus. The least that works is {least}."
        )
    if tokenizer == "word":
        counts = Counter(word for line in lines for word in split_words(escaped(line)))
        words = sorted(counts, key=lambda word: (-counts[word], word))
        return Words(json.dumps((SPECIALS + words)[:size], ensure_ascii=False).encode())
    model, sample = io.BytesIO(), _sample(lines)
    has_skipped = any(_SKIPPED in line for line in sample)
    symbols: dict[str, Any] = {"user_defined_symbols": [_SKIPPED]} if has_skipped else {}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=map(_for_training, sample),
        model_writer=model,
        model_type=tokenizer,
        vocab_size=size,
        hard_vocab_limit=False,
        character_coverage=1.0,
        max_sentence_length=1 << 22,
        # The default would rewrite full-width punctuation, which then never matches a reference.
        normalization_rule_name="identity",
        pad_id=tokens.PAD,
        unk_id=tokens.UNKNOWN,
        bos_id=tokens.START,
        eos_id=tokens.END,
        num_threads=1,  # so that every machine learns the same pieces
        minloglevel=2,
        **symbols,
    )
    return Subwords(model.getvalue())


def _for_training(line: str) -> str:
    """SentencePiece would learn nothing from `<unk>`, not even its characters."""
    for special in SPECIALS:
        line = line.replace(special, f"{special[:-1]} >")
    return escaped(line).replace(_SKIPPED, " ")


def _sample(lines: Sequence[str]) -> Sequence[str]:
    return lines[:: -(-len(lines) // _MOST_LINES)]
