"""Ids that follow from content, so that any machine can work them out."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

from study.spec.settings import SETTINGS, Settings, Value

# Part of every released id, so never raised. store/tasks.py renames the trials that a fix affects.
_VERSION = 1


def digest_of(*parts: object, length: int = 16) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:length]


def code_digest(sources: Mapping[str, str]) -> str | None:
    return digest_of(sources) if sources else None


def _identifying(settings: Settings) -> dict[str, Value]:
    """At its old value, a setting leaves ids as they were before it existed."""
    values = settings.applicable()
    return {name: value for name, value in values.items() if value != SETTINGS[name].old_value}


def config_id(settings: Settings) -> str:
    # The letter keeps spreadsheets and YAML from reading an id as a number.
    return "c" + digest_of(_identifying(settings), length=11)


def weights_id(settings: Settings, seed: int, training_digest: str, fixes: Sequence[str]) -> str:
    values = _identifying(settings)
    trained = {name: value for name, value in values.items() if SETTINGS[name].shapes_weights}
    return "w" + digest_of(trained, seed, training_digest, _VERSION, *fixes, length=15)


def shared_training(values: Mapping[str, Any]) -> dict[str, Value]:
    """What two configs must agree on to share their weights, or their training before the decay."""
    lengths = ("epochs", "max_epochs") if values.get("schedule") == "resumable" else ()
    return {
        n: value for n, value in values.items() if SETTINGS[n].shapes_weights and n not in lengths
    }


def state_id(settings: Settings, seed: int, training_digest: str, fixes: Sequence[str]) -> str:
    trained = shared_training(_identifying(settings))
    return "s" + digest_of(trained, seed, training_digest, _VERSION, *fixes, length=15)


def trial_id(settings: Settings, seed: int, data_digest: str, fixes: Sequence[str]) -> str:
    versions = _VERSION, _VERSION
    return "t" + digest_of(_identifying(settings), seed, data_digest, versions, *fixes, length=15)
