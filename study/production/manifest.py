"""What an exported folder says of itself."""

import hashlib
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from study.store import migrations

MANIFEST, WEIGHTS = "settings.json", "model.safetensors"


class Manifest(BaseModel):
    model_config = ConfigDict(extra="allow")  # so that a user's own key shows as an edit

    format_version: int = migrations.FORMAT_VERSION
    format: str
    int8: bool
    source: str
    target: str
    trial_id: str
    settings: dict[str, Any]  # a value for each that applies
    length_ratio: int
    sha256: dict[str, str] = {}  # of the other files


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def read_manifest(folder: Path) -> Manifest:
    content = (folder / MANIFEST).read_bytes()
    return Manifest.model_validate(migrations.read_manifest(content, str(folder)))
