"""The names under which a study's configs are shown."""

from study.spec.settings import SETTINGS, show_value
from study.store.records import Arm, StudyRecord


def labels_of(study: StudyRecord) -> dict[str, str]:
    """An arm's name, or else the settings in which configs differ, written as a selector."""
    names = _labelled_settings(study)
    labels: dict[str, str] = {}
    for arm in study.arms:
        for config_id in arm.configs:
            labels.setdefault(config_id, _label(study, arm, config_id, names))
    return labels


def arm_label(study: StudyRecord, arm: Arm) -> str:
    """Two named arms can share a config."""
    return _label(study, arm, arm.representative, _labelled_settings(study))


def _labelled_settings(study: StudyRecord) -> list[str]:
    spec, configs = study.spec, study.configs.values()
    if spec.kind.is_adaptive:  # labels must not change as it finds more configs
        return [name for name in SETTINGS if name in spec.space]
    return [
        name
        for section in (spec.varied, spec.tune)
        for name in SETTINGS
        if name in section and len({config.values.get(name) for config in configs}) > 1
    ]


def _label(study: StudyRecord, arm: Arm, config_id: str, names: list[str]) -> str:
    values = study.configs[config_id].values
    shown = (n for n in names if n in values and (not arm.name or n in study.spec.tune))
    selector = ",".join(f"{name}={show_value(values[name])}" for name in shown)
    if arm.name and selector:
        return f"{arm.name} ({selector})"
    return arm.name or selector or (config_id if study.spec.kind.is_adaptive else "base")
