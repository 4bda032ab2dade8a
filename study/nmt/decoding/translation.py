"""Lines of text in, lines of text out. Trials and exported models share this path."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from study.data.tokenizer import PAD, START, UNKNOWN, Vocabulary
from study.data.tokens import LENGTH_EXTRA, LENGTH_RATIO, MOST_OUTPUT_TOKENS, Sentences
from study.lines import LINES_AT_ONCE
from study.nmt.batches import SCORING_TOKENS, by_length
from study.nmt.decoding.beam import beam_search
from study.nmt.devices import to_device
from study.nmt.models.interface import Model

_TOKENS_TIMES_BEAM = 10_240  # source tokens in a batch, for all hypotheses together


class Search(NamedTuple):
    beam_size: int
    replace_unknown: bool = False  # by the source word that was attended to most
    length_ratio: int = LENGTH_RATIO
    length_penalty: float = 1.0


class Translation(NamedTuple):
    text: str
    is_cut: bool = False  # at the limit of length


def banned_tokens(vocabulary: Vocabulary) -> tuple[int, ...]:
    return (PAD, START) if vocabulary.writes_unknown else (PAD, START, UNKNOWN)


def translate(
    models: Sequence[Model], vocabulary: Vocabulary, lines: Iterable[str], search: Search
) -> Iterator[Translation]:
    """One translation for each line, reading no further ahead than `LINES_AT_ONCE`."""
    remaining = iter(lines)
    while chunk := list(islice(remaining, LINES_AT_ONCE)):
        yield from translate_chunk(models, vocabulary, chunk, search)


def translate_chunk(
    models: Sequence[Model],
    vocabulary: Vocabulary,
    lines: Sequence[str],
    search: Search,
    limits: NDArray[np.int64] | None = None,
) -> list[Translation]:
    sources, (beam_size, replace, ratio, penalty) = Sentences.encode(vocabulary, lines), search
    if limits is None:
        limits = np.minimum(ratio * sources.lengths + LENGTH_EXTRA, MOST_OUTPUT_TOKENS)
    banned = banned_tokens(vocabulary)
    device = models[0].device
    for model in models:
        model.eval()
    translations = [Translation("")] * len(lines)
    filled = np.flatnonzero(sources.lengths > 1)
    tokens = _TOKENS_TIMES_BEAM // beam_size
    if any(model.has_self_attention for model in models):
        tokens = min(tokens, SCORING_TOKENS)  # its memory grows with the square of a length
    for places in by_length(sources.lengths[filled], tokens):
        rows = filled[places]
        source_BS = to_device(sources.padded(rows), device)
        hypotheses = beam_search(
            models, source_BS, limits[rows], beam_size, banned, replace, penalty
        )
        for row, hypothesis in zip(rows, hypotheses, strict=True):
            stand_ins = vocabulary.stand_ins(lines[row], hypothesis.attended) if replace else []
            text = vocabulary.decode(hypothesis.tokens, stand_ins)
            translations[row] = Translation(text, bool(len(hypothesis.tokens) >= limits[row]))
    return translations
