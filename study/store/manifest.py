"""What an exported folder says of itself."""

import hashlib
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from study.spec.settings import Settings, parse_value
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

    @property
    def config(self) -> Settings:
        values = self.settings.items()
        return Settings.of({k: v if k == "code_digest" else parse_value(k, v) for k, v in values})


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def read_manifest(folder: Path) -> Manifest:
    return parse_manifest((folder / MANIFEST).read_bytes(), str(folder))


def parse_manifest(content: bytes, folder: str) -> Manifest:
    return Manifest.model_validate(migrations.read_manifest(content, folder))
