"""Ids that follow from content, so that any machine can work them out."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

from study.spec.settings import LENGTHS, SETTINGS, Settings, Value


def digest_of(*parts: object, length: int = 16) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:length]


def code_digest(sources: Mapping[str, str]) -> str | None:
    return digest_of(sources) if sources else None


def _identifying(settings: Settings) -> dict[str, Value]:
    return {n: value for n, value in settings.applicable().items() if value != SETTINGS[n].off}


def config_id(settings: Settings) -> str:
    # The letter keeps spreadsheets and YAML from reading an id as a number.
    return "c" + digest_of(_identifying(settings), length=11)


def shared_training(values: Mapping[str, Any]) -> dict[str, Value]:
    """What two configs must agree on to share their weights, or their training before the decay."""
    lengths = LENGTHS if values.get("schedule") == "resumable" else ()
    return {
        n: value for n, value in values.items() if SETTINGS[n].shapes_weights and n not in lengths
    }


def weights_id(settings: Settings, seed: int, inputs: Sequence[object]) -> str:
    trained = {n: v for n, v in _identifying(settings).items() if SETTINGS[n].shapes_weights}
    return "w" + digest_of(trained, seed, *inputs, length=15)


def state_id(settings: Settings, seed: int, inputs: Sequence[object]) -> str:
    return "s" + digest_of(shared_training(_identifying(settings)), seed, *inputs, length=15)


def trial_id(settings: Settings, seed: int, inputs: Sequence[object]) -> str:
    return "t" + digest_of(_identifying(settings), seed, *inputs, length=15)
