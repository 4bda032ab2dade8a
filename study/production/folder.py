"""Writing an export's files without overwriting anything of the user's."""

import hashlib
import tempfile
from pathlib import Path

from study.errors import InputError, StudyError
from study.production.manifest import MANIFEST, Manifest, read_manifest


def write_folder(folder: Path, files: dict[str, bytes], manifest: Manifest) -> None:
    """The manifest gets every file's checksum, by which the next export knows an edit."""
    try:
        manifest.sha256 = {name: _checksum(content) for name, content in files.items()}
        _check_replaceable(folder, files, manifest)
        files = files | {MANIFEST: manifest.model_dump_json(indent=2).encode()}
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


def _check_replaceable(folder: Path, files: dict[str, bytes], manifest: Manifest) -> None:
    """It must be new, empty, or an export of the same trial with no edited file."""
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    text = (folder / MANIFEST).read_bytes() if (folder / MANIFEST).is_file() else b""
    if manifest.trial_id.encode() not in text:
        raise InputError(f"{folder} is not empty, and nothing is overwritten. Give a new folder.")
    try:
        stored = read_manifest(folder)
    except (ValueError, TypeError, KeyError):
        stored = None
    if not stored or stored.model_copy(update={"sha256": manifest.sha256}) != manifest:
        raise InputError(
            f"{folder / MANIFEST} was edited, or is of another --format or --int8, and nothing is "
            "overwritten. Give a new folder."
        )
    present = {n: _checksum((folder / n).read_bytes()) for n in files if (folder / n).exists()}
    if edited := [
        n for n in present if present[n] not in (manifest.sha256[n], stored.sha256.get(n))
    ]:
        raise InputError(
            f"{' and '.join(edited)} in {folder} may have been edited, and nothing is overwritten. "
            "Give a new folder, or remove what is to be written again."
        )
