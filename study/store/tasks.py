"""A config and a seed as a task, named by all its inputs."""

from collections.abc import Iterator

from study.data.tokens import LENGTH_RATIO
from study.spec import identity
from study.spec.methods import Versions, versions_used
from study.store.migrations import id_suffixes
from study.store.records import ConfigData, PlannedConfig, Role, StudyRecord, Task


def make_task(study: StudyRecord, config: PlannedConfig, seed: int, versions: Versions) -> Task:
    """An input at its usual value is left out of the ids, so that a new one renames no trial."""
    settings, data, corpus, runtime = config.settings, config.data, study.corpus, study.spec.runtime
    used = versions_used(versions, settings, bool(corpus.links_kind))
    of_state, of_evaluation = id_suffixes(settings, corpus)
    train, own_state = data.train.id, _of_state(data, used, of_state)
    if data.length_ratio != LENGTH_RATIO:
        of_evaluation.append(f"length ratio {data.length_ratio}")
    if runtime != "pytorch":
        of_evaluation.append(f"runtime {runtime}")
    of_evaluation += _later_version(used, "unknown words") + _later_version(used, "attention layer")
    stopping = _later_version(used, "stopping")

    def training_ids(own: ConfigData) -> tuple[str, str | None]:
        text = corpus.training_digest(own.train.id, is_reverse=own is not data)
        inputs = text, used["training"], *_of_state(own, used, of_state)
        is_resumable = settings.schedule == "resumable"
        state_id = identity.state_id(settings, seed, inputs) if is_resumable else None
        return identity.weights_id(settings, seed, [*inputs, *stopping]), state_id

    weights_id, state_id = training_ids(data)
    reverse = training_ids(data.reverse) if data.reverse and "alignment" in used else None
    of_evaluation += [f"reverse {reverse[0]}"] if reverse else []
    data_digest = corpus.data_digest(train)
    trial = data_digest, (used["training"], used["evaluation"]), *own_state, *of_evaluation
    return Task(
        trial_id=identity.trial_id(
            settings, seed, [*trial, *stopping, *_later_version(used, "alignment")]
        ),
        config_id=identity.config_id(settings),
        weights_id=weights_id,
        state_id=state_id,
        reverse_ids=reverse,
        seed=seed,
        values=settings.applicable(),
        data_digest=data_digest,
        length_ratio=data.length_ratio,
        runtime=runtime,
    )


def _of_state(data: ConfigData, used: Versions, suffixes: list[str]) -> list[str]:
    parts = [*suffixes]
    if data.vocabulary.text != data.train.id:
        parts.append(f"vocabulary of {identity.digest_of(*data.vocabulary.text)}")
    if data.parent:
        parts.append(f"first weights {data.parent}")
    for method in ("initialization", "hard attention", "fine-tuning"):
        parts += _later_version(used, method)
    return parts


def _later_version(used: Versions, method: str) -> list[str]:
    return [f"{method} {used[method]}"] if used.get(method, 1) > 1 else []


def task_in(study: StudyRecord, config: PlannedConfig, seed: int, role: Role = "verdict") -> Task:
    versions = study.confirm_versions if role == "confirm" else study.versions
    return make_task(study, config, seed, versions)


def planned_tasks(study: StudyRecord) -> Iterator[Task]:
    for trial in study.trials.values():
        yield task_in(study, study.configs[trial.config_id], trial.seed, trial.role)
