"""Facts about a corpus' text, for its warnings and for the ids of its trials."""

import re
from collections.abc import Mapping
from typing import Any

from sacrebleu.metrics.bleu import BLEU

from study.data.pairs import Pairs
from study.data.tokenizer import JOINING, SPACE
from study.data.vocabulary import RESERVED
from study.errors import InputError

_PIECES = re.compile(rf"(?:^| ){SPACE}|\w@@ \w|\w ##\w| Ġ\w")
_BLEU_ORDER = 4


def inspect(splits: Mapping[str, Pairs], bleu_tokenizer: str) -> dict[str, Any]:
    """Fields of `CorpusInfo`."""
    train = splits["train"]
    sets = {name: pairs for name, pairs in splits.items() if name != "aligned"}
    scored = {name: pairs for name, pairs in sets.items() if name != "train"}
    trained_on, chosen_on = set(train.source), set(splits["valid"].source)
    tokenize = _tokenizer(bleu_tokenizer)
    short = {
        name: sum(0 < len(tokenize(line).split()) < _BLEU_ORDER for line in pairs.target)
        for name, pairs in scored.items()
    }
    sides = train.source, train.target
    return {
        "seen_in_training": {n: sum(s in trained_on for s in p.source) for n, p in scored.items()},
        "seen_in_validation": {
            n: sum(s in chosen_on for s in p.source) for n, p in scored.items() if n != "valid"
        },
        "empty_sources": {name: pairs.source.count("") for name, pairs in scored.items()},
        "empty_references": {
            name: sum("" in row for row in zip(pairs.target, *pairs.more_references, strict=True))
            for name, pairs in scored.items()
        },
        "copies": {
            name: sum(s == t != "" for s, t in zip(pairs.source, pairs.target, strict=True))
            for name, pairs in sets.items()
        },
        "in_pieces": [side for name, pairs in sets.items() for side in _in_pieces(name, pairs)],
        "short_references": {n: count for n, count in short.items() if 2 * count > len(scored[n])},
        "reserved": [t for t in RESERVED if any(t in line for lines in sides for line in lines)],
        "has_joining_marks": any(JOINING.search(line) for lines in sides for line in lines),
    }


def _tokenizer(name: str) -> Any:
    try:
        return BLEU(tokenize=name).tokenizer
    except RuntimeError:
        raise InputError(
            f"BLEU's tokenizer {name} needs MeCab. Install it with: pip install 'nmt-study[mecab]'"
            ". Or write `bleu_tokenizer: char` under data, whose scores are not comparable with it."
        ) from None


def _in_pieces(name: str, pairs: Pairs) -> list[str]:
    sample = pairs.spread(1000)
    if name != "train" and 2 * sum(line.startswith(SPACE) for line in sample.target) > len(sample):
        raise InputError(
            f"the references of '{name}' are already cut into SentencePiece pieces, with {SPACE} "
            "before each word. Every trial learns its own, so give the plain text. This restores "
            f"it: sed 's/ //g; s/{SPACE}/ /g'"
        )
    return [
        f"{name}.{side}"
        for side, lines in sample.sides.items()
        if 4 * sum(bool(_PIECES.search(line)) for line in lines) > len(lines)
    ]
