"""The exports that a study file names, under `start_from` and `translate_with`."""

import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from study.data.info import ExportInfo
from study.data.languages import is_same_language
from study.data.vocabulary import count_unspelled
from study.errors import InputError
from study.spec.study_file import StudyFile
from study.store.exports import Export, read_export, save_export, stored_export
from study.store.files import Files
from study.store.manifest import MANIFEST, checksum
from study.user_code import read_source

log = logging.getLogger(__name__)


class NamedExports:
    def __init__(
        self, file: StudyFile, store: Files, earlier: Callable[[], Mapping[str, ExportInfo]]
    ) -> None:
        """`earlier` are those of earlier runs, which stand in for folders that are gone."""
        self._file, self._store, self._earlier = file, store, earlier
        self._read: dict[str, Export] = {}

    def teacher(self, name: str, source: str, target: str) -> ExportInfo:
        if not _translates(export := self._export(name), source, target):
            raise InputError(
                f"this needs a model from {source} to {target}, and {name} translates "
                f"{export.manifest.source} to {export.manifest.target}. Give another export, or "
                "the corpus' other side."
            )
        return self._describe(name)

    def parents(self, source: str, target: str) -> dict[str, ExportInfo]:
        parents = {}
        for keys, value in self._file.spec.mentions("start_from"):
            if (name := str(value)) == "none" or name in parents:
                continue
            with self._file.source.at(*keys):
                manifest = (export := self._export(name)).manifest
                has = f"{name} translates {manifest.source} to {manifest.target}"
                if _translates(export, target, source):
                    raise InputError(f"{has}, the other way round. Give a model of this direction.")
            if not _translates(export, source, target):
                log.warning("%s, and this study trains it for %s to %s.", has, source, target)
            parents[name] = self._describe(name)
        return parents

    def unspelled(
        self, export: ExportInfo, texts: Mapping[str, list[str]]
    ) -> dict[str, tuple[int, int]]:
        """For each text, its lines with a token that the vocabulary lacks, and all its lines."""
        vocabulary = self._read[export.name].vocabulary
        counts = {name: (count_unspelled(vocabulary, own), len(own)) for name, own in texts.items()}
        return {name: count for name, count in counts.items() if count[0]}

    def save(self) -> None:
        for export in self._read.values():
            save_export(self._store, export)

    def _export(self, name: str) -> Export:
        if name in self._read:
            return self._read[name]
        if (folder := self._file.folder / Path(name).expanduser()).exists():
            if not (folder / MANIFEST).is_file():
                raise InputError(f"{folder} is no export. Give a folder that `study export` wrote.")
            export = read_export(folder)
        elif earlier := self._earlier().get(name):
            log.info("%s is gone, so the study uses the store's copy of it.", folder)
            export = stored_export(self._store, earlier.digest)
        else:
            raise InputError(
                f"found no folder {folder}. Write one with `study export`, and give its path from "
                "the study file."
            )
        self._adopt_code(name, export)
        self._read[name] = export
        return export

    def _adopt_code(self, name: str, export: Export) -> None:
        """An export's code runs only if it is the user's own too."""
        for file, code in export.sources.items():
            if file not in self._file.sources:
                with suppress(InputError):
                    self._file.sources[file] = read_source(self._file.folder / file)
            if self._file.sources.get(file) != code:
                raise InputError(
                    f"{name} would run its {file}. Such code can do anything that you can. If you "
                    "trust it, put that very file beside the study file."
                )

    def _describe(self, name: str) -> ExportInfo:
        export = self._read[name]
        return ExportInfo(
            name=name,
            digest=export.digest,
            trial_id=export.manifest.trial_id,
            settings=export.manifest.config.applicable(),
            length_ratio=export.manifest.length_ratio,
            vocabulary=checksum(export.vocabulary.model)[:24],
        )


def _translates(export: Export, source: str, target: str) -> bool:
    own = export.manifest.source, export.manifest.target
    # Between two varieties of one language, only their very codes tell the direction.
    return own != (target, source) and all(map(is_same_language, own, (source, target)))
