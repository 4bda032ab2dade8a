"""Writing an export's files without overwriting anything of the user's."""

import shutil
import tempfile
from pathlib import Path

from study.errors import InputError, StudyError
from study.store.manifest import MANIFEST, Manifest, checksum, read_manifest

_DRAFT = ".export-draft-"


def write_folder(folder: Path, files: dict[str, bytes], manifest: Manifest) -> None:
    """The manifest gets every file's checksum, by which the next export knows an edit."""
    try:
        manifest.sha256 = {name: checksum(content) for name, content in files.items()}
        for draft in folder.glob(f"{_DRAFT}*"):  # of an export that was killed
            shutil.rmtree(draft)
        _check_replaceable(folder, files, manifest)
        # In this order, the files that a kill leaves are known to the manifest that it leaves.
        own = {MANIFEST: manifest.model_dump_json(indent=2).encode()}
        files = files | own if (folder / MANIFEST).exists() else own | files
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=_DRAFT) as scratch:
            for name, content in files.items():
                Path(scratch, name).write_bytes(content)
            for name in files:
                Path(scratch, name).replace(folder / name)
    except OSError as error:
        raise StudyError(f"Cannot write {folder}: {error.strerror}. Give another folder.") from None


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
    present = {n: checksum((folder / n).read_bytes()) for n in files if (folder / n).exists()}
    if edited := [
        n for n in present if present[n] not in (manifest.sha256[n], stored.sha256.get(n))
    ]:
        raise InputError(
            f"{' and '.join(edited)} in {folder} may have been edited, and nothing is overwritten. "
            "Give a new folder, or remove what is to be written again."
        )
