"""What an exported folder says of itself."""

from typing import Any

from pydantic import BaseModel

from study.data.tokens import LENGTH_RATIO

MANIFEST, WEIGHTS = "settings.json", "model.safetensors"
EXPORT_VERSION = 1


class Manifest(BaseModel):
    format_version: int = EXPORT_VERSION
    format: str = "pytorch"
    int8: bool = False
    source: str
    target: str
    trial_id: str
    settings: dict[str, Any]
    length_ratio: int = LENGTH_RATIO  # which is what exports had before they recorded one
    sha256: dict[str, str] = {}  # of the other files
