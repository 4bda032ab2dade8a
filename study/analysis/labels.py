"""Short words for configs and durations."""

from study.spec.settings import SETTINGS, show_value
from study.store.records import StudyRecord


def config_labels(study: StudyRecord) -> dict[str, str]:
    """An arm's name, or else the settings in which configs differ, written as a selector."""
    configs = study.configs
    differing = [name for name in SETTINGS if len({c.get(name) for c in configs.values()}) > 1]
    tuned = [name for name in differing if name in study.spec.tune]
    # A search's labels must not change as it finds more configs.
    shown = SETTINGS if study.spec.design == "search" else differing
    asked = [name for name in shown if name in study.spec.varied]
    labels: dict[str, str] = {}
    for arm in study.arms:
        for config in arm.configs:
            names = (
                name for name in (tuned if arm.name else asked + tuned) if name in configs[config]
            )
            selector = ",".join(f"{name}={show_value(configs[config][name])}" for name in names)
            label = f"{arm.name} ({selector})" if arm.name and selector else arm.name or selector
            labels.setdefault(
                config, label or (config if study.spec.design == "search" else "base")
            )
    return labels


def show_duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:,.1f} h"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
