"""Finished work of a study's earlier runs that its present plan leaves out."""

import json
import shlex
from collections.abc import Iterator
from typing import Any

from study.analysis.labels import labels_of
from study.analysis.results import Results
from study.spec.schema import StudySpec
from study.store.records import StudyRecord
from study.user_code import files_named_in
from study.wording import counted, listed, some_of

_MOST_RUNS = 3
_WITHOUT_TRIALS = {"name", "data", "baselines", "metrics", "resources", "checkpoint_seconds"}
_WITHOUT_TRIALS |= {"track"}


def left_out(results: Results) -> list[str]:
    missing, messages = [*_missing(results)], []
    for plan, configs, trials in missing[:_MOST_RUNS]:
        labels = labels_of(plan)
        names = f" ({some_of([labels[key] for key in configs])})" if configs else ""
        used = {
            name for key in configs for name in files_named_in(plan.configs[key].values.values())
        }
        edited = [n for n in sorted(used) if results.study.sources.get(n) != plan.sources[n]]
        options = " ".join(_overrides(results.spec, plan.spec))
        advice = f"run it again with {options}" if options else "run it as it was then."
        if edited:
            advice = f"restore that run's {listed(edited)}, and {advice}"
        messages.append(
            f"Left out of this study: {_count(len(configs), trials, names)} from an earlier run. "
            f"Nothing is lost. To get them back without training, {advice}"
        )
    if older := missing[_MOST_RUNS:]:
        counts = sum(len(configs) for _, configs, _ in older), sum(trials for *_, trials in older)
        messages.append(f"Also left out: {_count(*counts, '')} from still earlier runs.")
    return messages


def _missing(results: Results) -> Iterator[tuple[StudyRecord, list[str], int]]:
    """Each earlier plan, newest first, with its lost configs and its trials on other seeds."""
    study, reader = results.study, results.reader
    history = [plan for plan in reader.history() if plan.revision != study.revision]
    seen = {(planned.config_id, planned.seed) for planned in study.trials.values()}
    absent = {
        trial_id
        for plan in history
        for trial_id, planned in plan.trials.items()
        if (planned.config_id, planned.seed) not in seen
    }
    records = reader.records(absent) if absent else {}
    for plan in history:
        finished = [
            (record.task.config_id, record.task.seed)
            for record in filter(None, map(records.get, plan.trials))
            if record.status in ("completed", "diverged")
            and (record.task.config_id, record.task.seed) not in seen
        ]
        known = {*study.configs, *(config_id for config_id, _ in seen)}
        configs = [*dict.fromkeys(key for key, _ in finished if key not in known)]
        trials = sum(key in study.configs for key, _ in finished)
        seen.update(finished)
        if configs or trials:
            yield plan, configs, trials


def _count(configs: int, trials: int, names: str) -> str:
    parts = [counted(configs, "finished config") + names] if configs else []
    if trials:
        parts.append(f"{counted(trials, 'finished trial')} on other seeds")
    return " and ".join(parts)


def _as_written(spec: StudySpec) -> dict[str, Any]:
    tree = spec.model_dump(mode="json", exclude=_WITHOUT_TRIALS)
    return tree | {"steps": [{"name": step.name, **step.changes} for step in spec.steps]}


def _overrides(now: StudySpec, earlier: StudySpec) -> Iterator[str]:
    """The options that turn the present study file into the earlier one."""
    present = _as_written(now)
    for key, wanted in _as_written(earlier).items():
        changes = {key: wanted} if wanted != present[key] else {}
        is_mapping = isinstance(wanted, dict) and isinstance(present[key], dict)
        if is_mapping and wanted.keys() >= present[key].keys():
            changes = {f"{key}.{n}": v for n, v in wanted.items() if v != present[key].get(n)}
        for name, value in changes.items():
            yield "--set " + shlex.quote(f"{name}={json.dumps(value, ensure_ascii=False)}")
