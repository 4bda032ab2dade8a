"""Every check of one model, with its limit."""

import math
from dataclasses import dataclass, field

from study.nmt import devices
from study.nmt.checks import speed, updates
from study.nmt.checks.reference import Reference
from study.spec.settings import Settings

# Several times the rounding errors measured on the CPU: see docs/gpu.md.
LIMITS = {
    "fp32_loss": 1e-4,
    "fp32_gradients": 1e-4,
    "fp32_greedy": 1e-4,
    "fp32_beam": 1e-4,
    "bf16_loss": 0.01,
    "bf16_gradients": 0.15,
    "bf16_greedy": 0.02,
    "bf16_beam": 0.05,
    "resume": 0.05,
    "capture": 0.05,
}
_TIMED_SECONDS, _TIMED_BATCHES = 1.5, 6


@dataclass
class ModelCheck:
    errors: dict[str, float] = field(default_factory=dict)
    tokens_per_second: float | None = None
    peak_memory_mb: float | None = None
    crash: str | None = None

    @property
    def failures(self) -> list[str]:
        beyond = [
            f"{name} is off by {error:.2g}, and the limit is {LIMITS[name]:g}"
            for name, error in self.errors.items()
            if math.isnan(error) or error > LIMITS[name]
        ]
        return beyond if self.crash is None else [*beyond, self.crash]


def check_model(settings: Settings, device: str) -> ModelCheck:
    """An exception is a failure too, and ends this model's checks."""
    check, stage = ModelCheck(), "training"
    try:
        speed.reset_peak_memory(device)
        trainer = speed.warm_trainer(settings, device, _TIMED_BATCHES)
        check.tokens_per_second = speed.tokens_per_second(trainer, _TIMED_SECONDS)
        check.peak_memory_mb = speed.peak_memory_mb(device)
        reference = Reference(settings)
        for stage in ("fp32", "bf16"):
            errors = reference.errors(device, precision=stage)
            check.errors |= {f"{stage}_{name}": error for name, error in errors.items()}
        for stage, compare in (
            ("resume", updates.resume_error),
            ("capture", updates.capture_error),
        ):
            check.errors[stage] = compare(settings, device)
    except Exception as error:
        check.crash = f"{stage} raised {type(error).__name__}: {error!s:.300}"
    devices.release_memory(thoroughly=check.crash is not None)
    return check
