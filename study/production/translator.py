"""Translating and aligning with exported models."""

import hashlib
import logging
import os
from collections.abc import Iterable, Iterator
from itertools import tee
from pathlib import Path

from study.data.links.aligned_words import to_aligners_words
from study.data.pairs import Pairs
from study.data.tokenizer import Vocabulary, vocabulary_class
from study.data.tokens import MOST_TOKENS
from study.errors import InputError
from study.lines import tidy
from study.metrics.alignment import best_links
from study.nmt import devices, tensors
from study.nmt.decoding.translation import Search, Translation, translate
from study.nmt.models.build import allow, load_model
from study.nmt.models.interface import Model
from study.production.manifest import WEIGHTS, Manifest, read_manifest
from study.spec.settings import Settings, parse_value
from study.trial.links import weights_between_words
from study.user_code import files_named_in, require_trust

log = logging.getLogger(__name__)


class Translator:
    """A folder from `study export`, or several as an ensemble, which must share a vocabulary.

    A model with a user's own score or attention runs that code, which needs `trust_code`.
    """

    def __init__(
        self,
        *folders: str | os.PathLike[str],
        beam_size: int | None = None,
        device: str = "cpu",
        trust_code: bool = False,
    ) -> None:
        if not folders:
            raise InputError("give at least one folder that `study export` wrote.")
        loaded = [_load(Path(folder), device, trust_code) for folder in folders]
        self._models = [model for model, _, _ in loaded]
        _, self._vocabulary, first = loaded[0]
        for folder, (_, vocabulary, manifest) in zip(folders, loaded, strict=True):
            if vocabulary.pieces != self._vocabulary.pieces or manifest.target != first.target:
                raise InputError(
                    f"{folder} and {folders[0]} differ in their vocabulary or direction. An "
                    "ensemble needs models of the same corpus, tokenizer and vocab_size."
                )
        size = self._models[0].settings.beam_size if beam_size is None else beam_size
        self._search = Search(
            int(parse_value("beam_size", size)),
            any(model.settings.replace_unknown for model in self._models),
            max(manifest.length_ratio for _, _, manifest in loaded),
            self._models[0].settings.length_penalty,
        )

    def translate(self, lines: Iterable[str]) -> Iterator[str]:
        """One translation for each line, blank for blank. It reads up to 1,024 lines ahead."""
        if isinstance(lines, str):
            raise InputError("translate takes lines, not one string. Write translate([text]).")
        tidied, sources = tee(
            _checked(tidy(line), self._vocabulary, "translated") for line in lines
        )
        return map(
            _text_of, translate(self._models, self._vocabulary, tidied, self._search), sources
        )


def _checked(line: str, vocabulary: Vocabulary, use: str) -> str:
    if len(line) >= MOST_TOKENS // 2 and len(vocabulary.encode([line])[0]) >= MOST_TOKENS:
        log.warning("Only the first %d tokens of '%.40s...' are %s.", MOST_TOKENS - 1, line, use)
    return line


def _text_of(translation: Translation, source: str) -> str:
    if translation.is_cut:
        log.warning("The translation of '%.40s' was cut at the limit of length.", source)
    return translation.text


def align(
    folder: Path, written: Pairs, method: str, device: str, trust_code: bool
) -> Iterator[str]:
    model, vocabulary, _ = _load(folder, device, trust_code)
    if not model.has_attention:
        raise InputError(
            f"{folder} has no attention, so it has no links. Export a config with some."
        )
    pairs = written.tidied()
    for line in (*pairs.source, *pairs.target):
        _checked(line, vocabulary, "aligned")
    per_pair = weights_between_words(model, vocabulary, pairs)
    for views, source, target in zip(per_pair, written.source, written.target, strict=True):
        links = to_aligners_words(best_links(views[method]), source, target)
        yield " ".join(f"{i}-{j}" for i, j in sorted(links))


def _load(folder: Path, device: str, trust_code: bool) -> tuple[Model, Vocabulary, Manifest]:
    devices.check_device(device)
    try:
        manifest = read_manifest(folder)
        if manifest.format != "pytorch":
            raise InputError(
                f"{folder} is an export for {manifest.format}. Run its own translate.py, or export "
                "without --format."
            )
        settings = Settings.of(
            {
                k: v if k == "code_digest" else parse_value(k, v)
                for k, v in manifest.settings.items()
            }
        )
        code = files_named_in(vars(settings).values())
        kind = vocabulary_class(settings.tokenizer)
        files = {name: (folder / name).read_bytes() for name in (WEIGHTS, kind.file_name, *code)}
        for name, content in files.items():
            if hashlib.sha256(content).hexdigest() != manifest.sha256[name]:
                raise ValueError(f"{name} is damaged or was changed")
        sources = {name: files[name].decode() for name in code}
        require_trust(sources, str(folder), trust_code)
        allow(sources)
        model = load_model(settings, tensors.from_bytes(files[WEIGHTS]), device)
    except (OSError, ValueError, KeyError, TypeError, RuntimeError) as error:
        raise InputError(
            f"{folder} is not a whole exported model ({error!s:.200}). Run `study export` again."
        ) from None
    return model, kind(files[kind.file_name]), manifest
