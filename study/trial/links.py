"""A model's word links for given sentence pairs."""

from collections.abc import Iterator

from study.data.pairs import Pairs
from study.data.tokenizer import Vocabulary
from study.data.tokens import TokenPairs
from study.metrics.alignment import Weights, word_weights
from study.nmt.decoding.forced import alignment_weights
from study.nmt.models.interface import Model
from study.spec.measures import ALIGNMENT_METHODS

_PAIRS_AT_ONCE = 1000


def weights_between_words(
    model: Model, vocabulary: Vocabulary, pairs: Pairs
) -> Iterator[dict[str, Weights]]:
    """For each pair, each alignment method's matrix of target words by source words."""
    for first in range(0, len(pairs), _PAIRS_AT_ONCE):
        part = pairs.select(range(first, min(first + _PAIRS_AT_ONCE, len(pairs))))
        per_pair = alignment_weights(model, TokenPairs.encode(vocabulary, part.source, part.target))
        for views, source, target in zip(per_pair, part.source, part.target, strict=True):
            words = vocabulary.word_numbers(source), vocabulary.word_numbers(target)
            yield dict(
                zip(ALIGNMENT_METHODS, (word_weights(view, *words) for view in views), strict=True)
            )
