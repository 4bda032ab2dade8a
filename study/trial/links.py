"""A model's word links for given sentence pairs."""

from collections.abc import Iterator

from study.data.links.files import Link
from study.data.pairs import Pairs
from study.data.tokenizer import Vocabulary
from study.data.tokens import MOST_TOKENS, TokenPairs
from study.metrics.alignment import Weights, links_of_one_direction, word_weights
from study.metrics.symmetrization import symmetrize
from study.nmt.decoding.alignment import alignment_weights
from study.nmt.models.interface import Model
from study.spec.measures import ALIGNMENT_METHODS, SYMMETRIZATIONS

Aligner = tuple[Model, Vocabulary]
_WEIGHTS_AT_ONCE = 1 << 23


def weights_between_words(
    model: Model, vocabulary: Vocabulary, pairs: Pairs
) -> Iterator[dict[str, Weights]]:
    """For each pair, each alignment method's matrix of target words by source words."""
    for part in _parts(pairs):
        per_pair = alignment_weights(model, TokenPairs.encode(vocabulary, part.source, part.target))
        for views, source, target in zip(per_pair, part.source, part.target, strict=True):
            words = vocabulary.word_numbers(source), vocabulary.word_numbers(target)
            yield dict(
                zip(ALIGNMENT_METHODS, (word_weights(view, *words) for view in views), strict=True)
            )


def links_by_metric(
    forward: Aligner, reverse: Aligner | None, pairs: Pairs
) -> Iterator[dict[str, set[Link]]]:
    """For each pair, the links behind each kind of AER."""
    backward = weights_between_words(*reverse, pairs.reversed()) if reverse else None
    for views in weights_between_words(*forward, pairs):
        links = {name: links_of_one_direction(own, name) for name, own in views.items()}
        if backward:
            both = views["aer_posterior"], next(backward)["aer_posterior"]
            links["aer_symmetric"] = symmetrize(*both, SYMMETRIZATIONS[0])
        yield links


def _parts(pairs: Pairs) -> Iterator[Pairs]:
    """Fewer at a time where they are long. A line has about as many tokens as letters at most."""
    first = weights = 0
    for end, sides in enumerate(zip(pairs.source, pairs.target, strict=True), start=1):
        weights += min(max(map(len, sides)) + 1, MOST_TOKENS) ** 2
        if weights >= _WEIGHTS_AT_ONCE or end == len(pairs):
            yield pairs.select(range(first, end))
            first, weights = end, 0
