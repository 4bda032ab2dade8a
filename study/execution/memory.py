"""Refusing a config that cannot fit in memory, before anything is built."""

import subprocess
from contextlib import suppress
from typing import NamedTuple

import psutil

from study.errors import InputError
from study.planning.designs import design_of
from study.planning.plan import Plan
from study.spec.schema import Resources
from study.spec.settings import Settings
from study.spec.sizes import parameter_count, training_bytes
from study.wording import show_size

_SIZES = ("hidden_size", "embedding_size", "feedforward_size", "layers", "vocab_size")


class MemoryCapacity(NamedTuple):
    size: float
    where: str


def largest_to_train(plan: Plan) -> Settings | None:
    return max(_configs_to_train(plan), key=_size, default=None)


def config_to_probe(plan: Plan) -> Settings | None:
    """The largest that may use CUDA graphs, since one of the user's own would rule them out."""
    configs = _configs_to_train(plan)
    return max([c for c in configs if not c.code_digest] or configs, key=_size, default=None)


def _size(config: Settings) -> tuple[int, ...]:
    return training_bytes(config), config.batch_tokens, config.beam_size


def _configs_to_train(plan: Plan) -> list[Settings]:
    """Of a search's configs to come, a sample."""
    waiting = {task.config_id for key, task in plan.tasks.items() if key not in plan.results}
    configs = [plan.study.configs[config_id].settings for config_id in sorted(waiting)]
    if plan.study.trials_to_come:
        configs += map(plan.resolve, design_of(plan.spec, plan.study.defaults).likely_configs(plan))
    return configs


def capacity_here(resources: Resources) -> MemoryCapacity:
    """For one trial."""
    if resources.gpus != 0 and (card := _largest_card()):
        share = min(1.0, resources.gpus or 1.0)
        return MemoryCapacity(card * share, "a GPU" if share == 1 else f"{share:g} of a GPU")
    return MemoryCapacity(psutil.virtual_memory().total, "the machine")


def is_meant_for_elsewhere(resources: Resources) -> bool:
    return bool(resources.gpus or resources.needs_gpu) and not _largest_card()


def describe(settings: Settings) -> str:
    sizes = ", ".join(f"{n}={v}" for n, v in settings.applicable().items() if n in _SIZES)
    return (
        f"The largest config ({sizes}) has {parameter_count(settings):,} parameters, and needs at "
        f"least {show_size(training_bytes(settings))} to train"
    )


def require_capacity(settings: Settings | None, capacity: MemoryCapacity, advice: str = "") -> None:
    if settings and training_bytes(settings) > capacity.size:
        raise InputError(
            f"it cannot fit. {describe(settings)}, but {capacity.where} has "
            f"{show_size(capacity.size)}. Lower its sizes{advice}."
        )


def _largest_card() -> float | None:
    """Asked of the driver's own tool, since torch takes seconds to import."""
    command = ["nvidia-smi", "--query-gpu=memory.total", "--format=csv,noheader,nounits"]
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        listed = subprocess.run(command, capture_output=True, check=True, timeout=10).stdout
        return max(map(float, listed.split())) * 2**20
    return None
