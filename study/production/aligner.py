"""Word links from exported models, of one direction or of both."""

from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path

from study.data.languages import is_same_language
from study.data.links.aligned_words import to_aligners_words
from study.data.pairs import Pairs
from study.errors import InputError
from study.metrics.alignment import Weights, links_of_one_direction, show_links
from study.metrics.symmetrization import symmetrize
from study.production.translator import checked_length, load_model
from study.trial.links import weights_between_words


class OneDirection:
    def __init__(self, folder: Path, read_out: str, device: str, trust_code: bool) -> None:
        self.folder, self.read_out = folder, read_out
        self._model, self.vocabulary, manifest = load_model(folder, device, trust_code)
        self.languages = manifest.source, manifest.target
        if not self._model.has_attention:
            raise InputError(
                f"{folder} has no attention, so it has no links. Export a config with some."
            )

    def weights(self, pairs: Pairs) -> Iterator[Weights]:
        per_pair = weights_between_words(self._model, self.vocabulary, pairs)
        return (views[self.read_out] for views in per_pair)


def check_opposite(forward: OneDirection, reverse: OneDirection) -> None:
    if not all(map(is_same_language, forward.languages, reverse.languages[::-1])):
        raise InputError(
            "{} translates {} to {}, and {} {} to {}. --reverse needs a model of {} to {}.".format(
                *(forward.folder, *forward.languages, reverse.folder, *reverse.languages),
                *forward.languages[::-1],
            )
        )


def align(
    forward: OneDirection, reverse: OneDirection | None, method: str, parts: Iterable[Pairs]
) -> Iterator[str]:
    """A line for each pair, with words numbered as they are written."""
    vocabularies = [forward.vocabulary]
    if reverse and reverse.vocabulary.pieces != forward.vocabulary.pieces:
        vocabularies.append(reverse.vocabulary)
    for written in parts:
        pairs = written.tidied()
        for line, vocabulary in product((*pairs.source, *pairs.target), vocabularies):
            checked_length(line, vocabulary, "aligned")
        backward = reverse.weights(pairs.reversed()) if reverse else None
        for weights, *sides in zip(forward.weights(pairs), *written.sides.values(), strict=True):
            if backward:
                links = symmetrize(weights, next(backward), method)
            else:
                links = links_of_one_direction(weights, forward.read_out)
            yield show_links(to_aligners_words(links, *sides))
