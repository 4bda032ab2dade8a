"""Translating and aligning with exported models."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from importlib import import_module
from itertools import tee
from pathlib import Path
from typing import Any, cast

from study.data.tokenizer import Vocabulary
from study.data.tokens import MOST_TOKENS
from study.errors import InputError, require_extra
from study.lines import LONGEST_LINE, tidy
from study.nmt import devices
from study.nmt.decoding.translation import Search, Translation, translate
from study.nmt.models.interface import Model
from study.production.runtimes import RUNTIMES, decoding_rules
from study.production.served.text import about_translation
from study.spec.settings import parse_value
from study.store.exports import read_export, reading
from study.store.manifest import Manifest, read_manifest
from study.trial.exported import model_of
from study.user_code import require_trust

log = logging.getLogger(__name__)
_Translate = Callable[[Iterable[str]], Iterator[str]]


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
        paths = [*map(Path, folders)]
        if beam_size is not None:
            beam_size = int(parse_value("beam_size", beam_size))
        converted = [path for path in paths if _manifest(path).format != "pytorch"]
        if converted and (len(paths) > 1 or device != "cpu"):
            raise InputError(
                f"{converted[0]} runs alone, and on the CPU. For an ensemble or a GPU, export "
                "without --format."
            )
        self._translate = (
            _in_its_runtime(paths[0], beam_size)
            if converted
            else _in_pytorch(paths, beam_size, device, trust_code)
        )

    def translate(self, lines: Iterable[str]) -> Iterator[str]:
        """One translation for each line, blank for blank. It reads up to 1,024 lines ahead."""
        if isinstance(lines, str):
            raise InputError("translate takes lines, not one string. Write translate([text]).")
        return self._translate(lines)


def _in_its_runtime(folder: Path, beam_size: int | None) -> _Translate:
    """With our own code, so that no script of the folder is run."""
    manifest = _manifest(folder)
    with reading(folder):
        runtime = RUNTIMES[manifest.format]
        require_extra(runtime.name, runtime.package)
        base: Any = import_module(f"study.production.served.{runtime.name}").Translator

        class Served(base):
            warn = staticmethod(partial(log.warning, "%s"))

            def read_rules(self, _: Path) -> Any:
                return decoding_rules(manifest.config, manifest.length_ratio)

        with devices.threads():  # CTranslate2 sets OpenMP's number, which torch shares
            return cast(_Translate, Served(folder, beam_size).translate)


def _in_pytorch(
    folders: list[Path], beam_size: int | None, device: str, trust_code: bool
) -> _Translate:
    loaded = [load_model(folder, device, trust_code) for folder in folders]
    models, (_, vocabulary, first) = [model for model, _, _ in loaded], loaded[0]
    for folder, (_, own, manifest) in zip(folders, loaded, strict=True):
        if own.pieces != vocabulary.pieces or manifest.target != first.target:
            raise InputError(
                f"{folder} and {folders[0]} differ in their vocabulary or direction. An "
                "ensemble needs models of the same corpus, tokenizer and vocab_size."
            )
    search = Search(
        beam_size or models[0].settings.beam_size,
        any(model.settings.replace_unknown for model in models),
        max(manifest.length_ratio for _, _, manifest in loaded),
        models[0].settings.length_penalty,
    )

    def translate_lines(lines: Iterable[str]) -> Iterator[str]:
        tidied = (tidy(line[:LONGEST_LINE]) for line in lines)
        given, sources = tee(checked_length(line, vocabulary, "translated") for line in tidied)
        return map(_text_of, translate(models, vocabulary, given, search), sources)

    return translate_lines


def checked_length(line: str, vocabulary: Vocabulary, use: str) -> str:
    if len(line) >= MOST_TOKENS // 2 and len(vocabulary.encode([line])[0]) >= MOST_TOKENS:
        log.warning("Only the first %d tokens of '%.40s...' are %s.", MOST_TOKENS - 1, line, use)
    return line


def _text_of(translation: Translation, source: str) -> str:
    if doubt := about_translation(source, translation.text, translation.is_cut):
        log.warning("%s", doubt)
    return translation.text


def load_model(folder: Path, device: str, trust_code: bool) -> tuple[Model, Vocabulary, Manifest]:
    devices.check_device(device)
    export = read_export(folder)
    require_trust(export.sources, str(folder), trust_code)
    with reading(folder):
        return model_of(export, device), export.vocabulary, export.manifest


def _manifest(folder: Path) -> Manifest:
    with reading(folder):
        return read_manifest(folder)
