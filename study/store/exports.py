"""An exported PyTorch model's files: from its own folder, or from a store's copy of it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from study.data.tokenizer import Vocabulary, vocabulary_class
from study.errors import InputError
from study.spec.identity import config_id, digest_of
from study.store.files import DamagedFile, Files
from study.store.manifest import MANIFEST, WEIGHTS, Manifest, checksum, parse_manifest
from study.user_code import Sources, files_named_in


@dataclass(frozen=True)
class Export:
    manifest: Manifest
    files: dict[str, bytes]  # the weights, the vocabulary and any code of the user's

    @cached_property
    def vocabulary(self) -> Vocabulary:
        kind = vocabulary_class(self.manifest.config.tokenizer)
        return kind(self.files[kind.file_name])

    @property
    def sources(self) -> Sources:
        code = files_named_in(self.manifest.settings.values())
        return {name: self.files[name].decode() for name in code}

    @property
    def digest(self) -> str:
        manifest = self.manifest
        checksums = {name: manifest.sha256[name] for name in self.files}
        return digest_of(checksums, config_id(manifest.config), manifest.length_ratio)


def read_export(folder: Path) -> Export:
    with reading(folder):
        return _read(lambda name: (folder / name).read_bytes(), str(folder))


@contextmanager
def reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError, RuntimeError) as error:
        cause = str(error).removesuffix(". Export it again.")
        raise InputError(
            f"{folder} is not a whole exported model ({cause:.200}). Run `study export` again."
        ) from None


def folder_of(digest: str) -> str:
    return f"exports/{digest}"


def save_export(files: Files, export: Export) -> None:
    """Under its own names, so that the copy is an export too. This also repairs a damaged one."""
    checksums = {name: export.manifest.sha256[name] for name in export.files}
    manifest = export.manifest.model_copy(update={"sha256": checksums})
    for name, content in (export.files | {MANIFEST: manifest.model_dump_json().encode()}).items():
        if files.read(path := f"{folder_of(export.digest)}/{name}") != content:
            files.write(path, content)


def stored_export(files: Files, digest: str) -> Export:
    folder = folder_of(digest)
    damaged = DamagedFile(f"{files.show(folder)} is damaged").with_advice()
    try:
        export = _read(lambda name: files.read(f"{folder}/{name}") or b"", files.show(folder))
    except (ValueError, KeyError, TypeError, InputError):
        raise damaged from None
    if export.digest != digest:
        raise damaged
    return export


def _read(read: Callable[[str], bytes], where: str) -> Export:
    manifest = parse_manifest(read(MANIFEST), where)
    if manifest.format != "pytorch":
        raise InputError(
            f"{where} is an export for {manifest.format}, which only `study translate` and its own "
            "script can run. Export without --format."
        )
    vocabulary = vocabulary_class(manifest.config.tokenizer).file_name
    names = WEIGHTS, vocabulary, *files_named_in(manifest.settings.values())
    files = {name: read(name) for name in names}
    for name, content in files.items():
        if checksum(content) != manifest.sha256[name]:
            raise ValueError(f"{name} is damaged or was changed")
    return Export(manifest, files)
