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


def _of_training(settings: Settings) -> dict[str, Value]:
    """Renaming a corpus or moving an export then trains nothing again."""
    return {
        name: value
        for name, value in _identifying(settings).items()
        if SETTINGS[name].shapes_weights and not SETTINGS[name].chooses_inputs
    }


def weights_id(settings: Settings, seed: int, inputs: Sequence[object]) -> str:
    return "w" + digest_of(_of_training(settings), seed, *inputs, length=15)


def state_id(settings: Settings, seed: int, inputs: Sequence[object]) -> str:
    return "s" + digest_of(shared_training(_of_training(settings)), seed, *inputs, length=15)


def trial_id(settings: Settings, seed: int, inputs: Sequence[object]) -> str:
    return "t" + digest_of(_identifying(settings), seed, *inputs, length=15)
