"""Facts about a corpus' text, for its warnings and for the ids of its trials."""

import re
from collections.abc import Iterable, Iterator, Mapping
from operator import eq
from statistics import fmean
from typing import Any

from pydantic import BaseModel
from sacrebleu.metrics.bleu import BLEU

from study.data.languages import word_count
from study.data.mixture import TextId
from study.data.pairs import Pairs, TextDigest, stride_for
from study.data.tokenizer import JOINING, SPACE
from study.data.vocabulary import RESERVED, characters_in, sample_for_vocabulary
from study.errors import InputError

_PIECES = re.compile(rf"(?:^| ){SPACE}|\w@@ \w|\w ##\w| Ġ\w")
_BLEU_ORDER = 4


class TrainingFacts(BaseModel):
    text: TextId
    pairs: int
    words: int  # the mean of its sides, so that both directions get the same defaults
    characters: str  # of the sample that a vocabulary is learned from
    copies: int
    in_pieces: list[str]
    reserved: list[str]
    has_joining_marks: bool


def inspect_training(
    parts: Iterable[Pairs], pairs: int, sampled: int
) -> tuple[TrainingFacts, Pairs]:
    """With so many of its pairs, evenly spaced. It is read once."""
    digests, stride = (TextDigest(), TextDigest()), stride_for(pairs, sampled)
    samples, reserved, copies, has_joining_marks = [], set[str](), 0, False

    def counted() -> Iterator[Pairs]:
        nonlocal copies, has_joining_marks
        before = 0
        for part in parts:
            for digest, lines in zip(digests, (part.source, part.target), strict=True):
                digest.add(lines)
                text = "\n".join(lines)
                reserved.update(each for each in RESERVED if each in text)
                has_joining_marks = has_joining_marks or bool(JOINING.search(text))
            copies += sum(map(eq, part.source, part.target))
            samples.append(part.select(range(-before % stride, len(part), stride)))
            before += len(part)
            yield part

    characters: set[str] = set()
    for some in sample_for_vocabulary(counted(), pairs):
        characters |= characters_in(some.source + some.target)
    sample = Pairs.joined(samples)
    return TrainingFacts(
        text=(str(digests[0]), str(digests[1])),
        pairs=pairs,
        words=round(pairs * fmean(map(word_count, sample.source + sample.target))),
        characters="".join(sorted(characters)),
        copies=copies,
        in_pieces=_in_pieces("train", sample),
        reserved=[each for each in RESERVED if each in reserved],
        has_joining_marks=has_joining_marks,
    ), sample


def inspect(
    train: TrainingFacts, scored: Mapping[str, Pairs], bleu_tokenizer: str
) -> dict[str, Any]:
    """Fields of `CorpusInfo`."""
    chosen_on = set(scored["valid"].source)
    tokenize = _tokenizer(bleu_tokenizer)
    short = {
        name: sum(0 < len(tokenize(line).split()) < _BLEU_ORDER for line in pairs.target)
        for name, pairs in scored.items()
    }
    return {
        "seen_in_validation": {
            n: sum(s in chosen_on for s in p.source) for n, p in scored.items() if n != "valid"
        },
        "empty_sources": {name: pairs.source.count("") for name, pairs in scored.items()},
        "empty_references": {
            name: sum("" in row for row in zip(pairs.target, *pairs.more_references, strict=True))
            for name, pairs in scored.items()
        },
        "copies": {"train": train.copies}
        | {
            name: sum(s == t != "" for s, t in zip(pairs.source, pairs.target, strict=True))
            for name, pairs in scored.items()
        },
        "in_pieces": train.in_pieces
        + [side for name, pairs in scored.items() for side in _in_pieces(name, pairs)],
        "short_references": {n: count for n, count in short.items() if 2 * count > len(scored[n])},
        "reserved": train.reserved,
        "has_joining_marks": train.has_joining_marks,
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
