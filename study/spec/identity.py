"""Names that follow from content, so that any machine can work them out."""

import hashlib
import json

from study.spec.settings import SETTINGS, Settings

# Raise the first when training gives other weights, and the second when they get other scores.
TRAINING_VERSION = 1
EVALUATION_VERSION = 1


def digest_of(*parts: object, length: int = 16) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:length]


def config_id(settings: Settings) -> str:
    # The letter keeps spreadsheets and YAML from reading an id as a number.
    return "c" + digest_of(settings.applicable(), length=11)


def weights_id(settings: Settings, seed: int, training_digest: str) -> str:
    values = settings.applicable()
    trained = {name: value for name, value in values.items() if SETTINGS[name].shapes_weights}
    return "w" + digest_of(trained, seed, training_digest, TRAINING_VERSION, length=15)


def trial_id(settings: Settings, seed: int, data_digest: str) -> str:
    versions = TRAINING_VERSION, EVALUATION_VERSION
    return "t" + digest_of(settings.applicable(), seed, data_digest, versions, length=15)
