"""A store as a whole: its format version, and its studies."""

import json
import logging
import os
from collections.abc import Iterator
from contextlib import suppress

from study.data.info import CorpusInfo, ExportInfo
from study.data.mixture import TextId
from study.errors import InputError, suggest
from study.metrics.user_metrics import user_metrics
from study.spec.defaults import Defaults
from study.spec.identity import digest_of
from study.spec.schema import NAME_RULE, is_valid_name
from study.store import migrations
from study.store.files import DamagedFile, Entry, Files
from study.store.location import complete
from study.store.migrations import FORMAT_VERSION
from study.store.records import PickRequest, StudyRecord, TrialRecord
from study.store.trials import Trials
from study.store.user_scores import UserScores

log = logging.getLogger(__name__)
_MARKER, _STUDY, _PICK = "store.json", "study.json", "pick.json"


class Store:
    def __init__(self, location: str | os.PathLike[str], missing_ok: bool = False) -> None:
        """Opening it writes nothing."""
        self.files = Files(complete(location))
        self.trials = Trials(self.files)
        self.version: int | None = None  # None if it is new, or its marker is damaged
        self._saved_revisions: dict[str, str] = {}
        self._damaged: set[str] = set()
        marker = self.files.read(_MARKER)
        try:
            self.version = int(json.loads(marker or "")["format_version"])
        except (ValueError, KeyError, TypeError):
            if marker is not None:
                log.warning("%s is damaged. `study run` writes it again.", self.files.show(_MARKER))
            elif not missing_ok:
                raise InputError(
                    f"there is no store at {self.files.show('')}. Give its place with --store."
                ) from None
        migrations.check_format(self.version or 0, self.files.show(""))

    def upgrade(self) -> None:
        """Create it, or make it ready for records of the current format. The marker goes last."""
        if self.version != FORMAT_VERSION:
            migrations.add_files(self.files)
            self.files.write(_MARKER, json.dumps({"format_version": FORMAT_VERSION}).encode())
            self.version = FORMAT_VERSION

    def defaults_of(self, name: str, train: TextId) -> Defaults | None:
        """Those that the study first ran with on this text, which is all its real corpora."""
        for entry in self.files.entries(_defaults_folder(name, train)):
            with suppress(DamagedFile):
                return Defaults.model_validate_json(self.files.get(entry.path))
        if self.version != FORMAT_VERSION and (
            old := migrations.defaults_of(self.files, name, train)
        ):
            return Defaults.model_validate(old)
        # Each plan has a copy, which outlasts damage to that file.
        plans = (plan for plan in self.plans_of(name) if plan.corpus.real_text.id == train)
        return next((plan.defaults for plan in plans), None)

    def exports_of(self, name: str) -> dict[str, ExportInfo]:
        """Those that any of its plans has named, each as the latest had it."""
        plans = reversed([*self.plans_of(name)])
        return {key: export for plan in plans for key, export in plan.corpus.exports.items()}

    def save_defaults(self, study: StudyRecord) -> None:
        folder = _defaults_folder(study.spec.name, study.corpus.real_text.id)
        self.files.cached(
            folder, "json", study.defaults.model_dump_json(exclude={"parents"}).encode
        )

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
        plans = [
            p for p in self.plans_of(study.spec.name) if p.corpus.shares_training(study.corpus)
        ]
        return sorted(plans, key=lambda plan: plan.revision != study.revision)

    def plans_on(self, corpus: CorpusInfo) -> Iterator[StudyRecord]:
        """Those of every study and revision. One on other training text is not even parsed."""
        latest = {e.folder: e for e in self.files.entries("studies", _STUDY, recursive=True)}
        for entry in (*latest.values(), *self.files.entries("history", recursive=True)):
            with suppress(DamagedFile):  # its own study says so
                if corpus.train[0].encode() in (content := self.files.get(entry.path)):
                    plan = _parse_plan(content)
                    yield from [plan] if plan.corpus.digest == corpus.digest else []

    def study(self, name: str) -> StudyRecord:
        if not is_valid_name(name):
            raise InputError(f"'{name}' is not a study's name. {NAME_RULE}")
        if not (entries := self.files.entries(f"studies/{name}", _STUDY)):
            known = self.files.folders("studies")
            advice = suggest(name, known) if known else "Start one with `study run`."
            raise InputError(f"no study '{name}' in {self.files.show('')}. {advice}")
        try:
            return _parse_plan(self.files.get(entries[-1].path))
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
            raise DamagedFile(f"{error}. Run `study pick` again, with --clear.") from None

    def last_readable_pick(self, name: str) -> PickRequest | None:
        try:
            return self.last_pick(name)
        except DamagedFile:
            return None

    def plans_of(self, name: str) -> Iterator[StudyRecord]:
        """The latest first."""
        earlier = map(self._readable, reversed(self.files.entries(f"history/{name}")))
        return filter(None, (self.last_readable_study(name), *earlier))

    def _readable(self, entry: Entry) -> StudyRecord | None:
        if entry.path in self._damaged:
            return None
        try:
            return _parse_plan(self.files.get(entry.path))
        except DamagedFile as error:
            log.warning("%s. The study is planned without it.", error)
            self._damaged.add(entry.path)
            return None


def _parse_plan(content: bytes) -> StudyRecord:
    return StudyRecord.model_validate(migrations.read_plan(content))


def _defaults_folder(name: str, train: TextId) -> str:
    return f"defaults/{name}/{digest_of(*train)}"
