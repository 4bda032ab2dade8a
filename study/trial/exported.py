"""An export that a study uses, as a model."""

from collections.abc import Callable

from study.nmt import tensors
from study.nmt.decoding.translation import Search, translate
from study.nmt.models.build import allow, load_model
from study.nmt.models.interface import Model
from study.store.exports import Export
from study.store.manifest import WEIGHTS


def model_of(export: Export, device: str) -> Model:
    """This runs any code that it has."""
    allow(export.sources)
    return load_model(export.manifest.config, tensors.from_bytes(export.files[WEIGHTS]), device)


def translator_of(export: Export, device: str) -> Callable[[list[str]], list[str]]:
    """With its own decoding settings."""
    model, settings = model_of(export, device), export.manifest.config
    replaces, ratio = bool(settings.replace_unknown), export.manifest.length_ratio
    search = Search(settings.beam_size, replaces, ratio, settings.length_penalty)
    return lambda lines: [
        each.text for each in translate([model], export.vocabulary, lines, search)
    ]
