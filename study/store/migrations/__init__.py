"""Older formats of stores and exports. All other code knows the current format only.

Each record says which format it is in, and is upgraded in memory as it is read. So old files are
never rewritten, and a read-only store opens like any other.
"""

import json
from typing import Any

from study.errors import StudyError
from study.store.migrations import format_1
from study.store.migrations.format_1 import add_files, checkpoint_step, defaults_of
from study.store.migrations.format_1_ids import id_suffixes, vocabulary_suffix

__all__ = ["add_files", "checkpoint_step", "defaults_of", "id_suffixes", "vocabulary_suffix"]

FORMAT_VERSION = 2
Json = dict[str, Any]


def check_format(version: int, what: str) -> None:
    if version > FORMAT_VERSION:
        raise StudyError(
            f"{what} has format version {version}, and this nmt-study reads up to "
            f"{FORMAT_VERSION}. Upgrade nmt-study. Nothing was changed."
        )


def read_plan(content: bytes) -> Json:
    plan: Json = json.loads(content)
    return plan if "format_version" in plan else format_1.upgrade_plan(plan)


def read_trial(content: bytes) -> Json:
    record: Json = json.loads(content)
    return record if "format_version" in record else format_1.upgrade_trial(record)


def read_training(note: str, values: Json) -> Json:
    """The note in a file of weights, a checkpoint or a kept state of a config with `values`."""
    training: Json = json.loads(note)
    return training if "format_version" in training else format_1.upgrade_training(training, values)


def read_manifest(content: bytes, folder: str) -> Json:
    manifest: Json = json.loads(content)
    check_format(manifest["format_version"], folder)
    return format_1.upgrade_manifest(manifest) if manifest["format_version"] == 1 else manifest
