"""A store as a whole: its format version, and its studies."""

import json
import logging
import os
from collections.abc import Iterator
from contextlib import suppress

from study.data.info import CorpusInfo
from study.errors import InputError, StudyError, suggest
from study.metrics.user_metrics import user_metrics
from study.spec.schema import NAME_RULE, is_valid_name
from study.store.files import DamagedFile, Entry, Files
from study.store.location import complete
from study.store.records import PickRequest, StudyRecord, TrialRecord
from study.store.trials import Trials
from study.store.user_scores import UserScores

log = logging.getLogger(__name__)
FORMAT_VERSION = 1
_MARKER, _STUDY, _PICK = "store.json", "study.json", "pick.json"


def check_format(version: int, what: str) -> None:
    if version > FORMAT_VERSION:
        raise StudyError(
            f"{what} has format version {version}, and this nmt-study reads up to "
            f"{FORMAT_VERSION}. Upgrade nmt-study. Nothing was changed."
        )


class Store:
    def __init__(self, location: str | os.PathLike[str], create: bool = False) -> None:
        self.files = Files(complete(location))
        self.trials = Trials(self.files)
        self._saved_revisions: dict[str, str] = {}
        self._damaged: set[str] = set()
        marker = self.files.read(_MARKER)
        try:
            check_format(int(json.loads(marker or "")["format_version"]), self.files.show(""))
        except (ValueError, KeyError, TypeError):
            if marker is not None:
                log.warning("%s is damaged. `study run` writes it again.", self.files.show(_MARKER))
            elif not create:
                raise InputError(
                    f"there is no store at {self.files.show('')}. Give its place with --store."
                ) from None
            if create:
                self.files.write(_MARKER, json.dumps({"format_version": FORMAT_VERSION}).encode())

    def save_study(self, study: StudyRecord) -> None:
        """The last plan of every other revision is kept, so that no detour loses anything."""
        name, revision = study.spec.name, study.revision
        if self._saved_revisions.get(name) != revision:
            previous = self.last_readable_study(name)
            if previous and previous.revision != revision and not previous.is_one_training:
                content = previous.model_dump_json().encode()
                self.files.replace(f"history/{name}", f"{previous.revision}.json", content)
        # The one before stays, so that damage to the last cannot make a search forget its past.
        self.files.replace(f"studies/{name}", _STUDY, study.model_dump_json().encode(), keep=2)
        self._saved_revisions[name] = revision

    def history(self, study: StudyRecord) -> list[StudyRecord]:
        """Its stored plans on the same training data: its own revision's, then newest first."""
        name = study.spec.name
        kept = map(self._readable, reversed(self.files.entries(f"history/{name}")))
        plans = [
            plan
            for plan in (self.last_readable_study(name), *kept)
            if plan and plan.corpus.training_digest == study.corpus.training_digest
        ]
        return sorted(plans, key=lambda plan: plan.revision != study.revision)

    def plans_on(self, corpus: CorpusInfo) -> Iterator[StudyRecord]:
        """Those of every study and revision. One on other training text is not even parsed."""
        latest = {e.folder: e for e in self.files.entries("studies", _STUDY, recursive=True)}
        for entry in (*latest.values(), *self.files.entries("history", recursive=True)):
            with suppress(DamagedFile):  # its own study says so
                if corpus.texts["train.source"].encode() in (content := self.files.get(entry.path)):
                    plan = StudyRecord.model_validate_json(content)
                    yield from [plan] if plan.corpus.digest == corpus.digest else []

    def study(self, name: str) -> StudyRecord:
        if not is_valid_name(name):
            raise InputError(f"'{name}' is not a study's name. {NAME_RULE}")
        if not (entries := self.files.entries(f"studies/{name}", _STUDY)):
            known = self.files.folders("studies")
            advice = suggest(name, known) if known else "Start one with `study run`."
            raise InputError(f"no study '{name}' in {self.files.show('')}. {advice}")
        try:
            return StudyRecord.model_validate_json(self.files.get(entries[-1].path))
        except DamagedFile as error:
            if self.files.entries(f"studies/{name}", _STUDY) != entries:  # its driver moved on
                return self.study(name)
            raise error.with_advice() from None

    def last_readable_study(self, name: str) -> StudyRecord | None:
        entries = reversed(self.files.entries(f"studies/{name}", _STUDY))
        return next(filter(None, map(self._readable, entries)), None)

    def records_of(self, study: StudyRecord) -> dict[str, TrialRecord]:
        """In the order of the plan."""
        records = self.trials.load(study.trials)
        scores = self.user_scores(study)
        return {key: scores.with_means(records[key]) for key in study.trials if key in records}

    def user_scores(self, study: StudyRecord) -> UserScores:
        return UserScores(self.files, user_metrics(study.spec, study.sources))

    def save_pick(self, name: str, request: PickRequest) -> None:
        self.files.replace(f"studies/{name}", _PICK, request.model_dump_json().encode())

    def last_pick(self, name: str) -> PickRequest:
        if not (entries := self.files.entries(f"studies/{name}", _PICK)):
            return PickRequest()
        try:
            return PickRequest.model_validate_json(self.files.get(entries[-1].path))
        except DamagedFile as error:
            raise DamagedFile(f"{error}. Run `study pick` again.") from None

    def last_readable_pick(self, name: str) -> PickRequest | None:
        try:
            return self.last_pick(name)
        except DamagedFile:
            return None

    def _readable(self, entry: Entry) -> StudyRecord | None:
        if entry.path in self._damaged:
            return None
        try:
            return StudyRecord.model_validate_json(self.files.get(entry.path))
        except DamagedFile as error:
            log.warning("%s. The study is planned without it.", error)
            self._damaged.add(entry.path)
            return None
