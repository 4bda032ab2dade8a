"""Writing an export's files without overwriting anything of the user's."""

import hashlib
import json
import logging
import tempfile
from pathlib import Path

from pydantic import ValidationError

from study.errors import InputError, StudyError
from study.production.manifest import MANIFEST, Manifest
from study.spec.settings import with_old_values

log = logging.getLogger(__name__)


def write_folder(folder: Path, files: dict[str, bytes], manifest: Manifest) -> None:
    """The manifest gets every file's checksum, by which the next export knows an edit."""
    try:
        kept = _files_to_keep(folder, files, manifest)
        files = {name: content for name, content in files.items() if name not in kept}
        manifest.sha256 = {name: _checksum(content) for name, content in files.items()}
        files[MANIFEST] = manifest.model_dump_json(indent=2).encode()
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".") as draft:
            for name, content in files.items():
                Path(draft, name).write_bytes(content)
            for name in files:
                Path(draft, name).replace(folder / name)
    except OSError as error:
        raise StudyError(f"Cannot write {folder}: {error.strerror}. Give another folder.") from None


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _files_to_keep(folder: Path, files: dict[str, bytes], manifest: Manifest) -> list[str]:
    """Those that may have been edited. A folder with known edits, or other contents, is refused."""
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return []
    text = (folder / MANIFEST).read_bytes() if (folder / MANIFEST).is_file() else b""
    if manifest.trial_id.encode() not in text:
        raise InputError(f"{folder} is not empty, and nothing is overwritten. Give a new folder.")
    written = _checksums_if_unedited(text, manifest)
    if written is None:
        raise InputError(
            f"{folder / MANIFEST} was edited, or is of another --format or --int8, and nothing is "
            "overwritten. Give a new folder."
        )
    present = {n: _checksum((folder / n).read_bytes()) for n in files if (folder / n).exists()}
    differing = [n for n in present if present[n] not in (_checksum(files[n]), written.get(n))]
    if edited := [name for name in differing if name in written]:
        raise InputError(
            f"{' and '.join(edited)} in {folder} changed since the export, and nothing is "
            "overwritten. Give a new folder, or remove what is to be written again."
        )
    if differing:  # the first release kept no checksum of its model card and study file
        log.warning(
            "%s may have been edited, and %s kept. Remove what is to be written again.",
            " and ".join(differing),
            "are" if differing[1:] else "is",
        )
    return differing


def _checksums_if_unedited(text: bytes, expected: Manifest) -> dict[str, str] | None:
    try:
        stored = Manifest.model_validate_json(text)
        today = {"settings": with_old_values(stored.settings), "sha256": expected.sha256}
    except (ValidationError, TypeError, KeyError):
        return None
    has_other_keys = json.loads(text).keys() - Manifest.model_fields.keys()
    is_same = stored.model_copy(update=today) == expected and not has_other_keys
    return stored.sha256 if is_same else None
