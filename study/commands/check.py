"""`study check`"""

import logging
import math
from typing import Any

from study.commands import Outcome
from study.nmt import devices
from study.nmt.checks.cases import MODELS, batch_tokens_for
from study.nmt.checks.suite import LIMITS, ModelCheck, check_model
from study.spec.current_defaults import current_defaults

log = logging.getLogger(__name__)


def check(device: str | None) -> Outcome:
    if device is None:
        reason = devices.probe_gpu()
        device = "cpu" if reason else "cuda"
        if reason:
            log.warning("Checking the CPU, and no GPU: %s", reason)
    devices.check_device(device)
    batch_tokens = batch_tokens_for(device)
    data: dict[str, Any] = {
        "device": devices.describe(device),
        "torch": devices.torch_version(),
        "batch_tokens": batch_tokens,
        "limits": LIMITS,
    }
    checks, resolve = {}, current_defaults().resolve
    for number, (name, values) in enumerate(MODELS.items(), 1):
        log.info("Checking model %d of %d: %s", number, len(MODELS), name)
        checks[name] = check_model(
            resolve(values | {"batch_tokens": batch_tokens, "epochs": 2}), device
        )
    failures = [f"{name}: {failure}" for name, one in checks.items() for failure in one.failures]
    data |= {"ok": not failures, "models": [_described(*pair) for pair in checks.items()]}
    heading = "{device}, torch {torch}, batches of {batch_tokens:,} tokens".format(**data)
    text = "\n".join([heading, "", *_table(checks), "", "Failed." if failures else "All passed."])
    return Outcome(data, text, "\n".join([*failures, _advice(checks)]) if failures else None)


def _described(name: str, one: ModelCheck) -> dict[str, Any]:
    errors = {key: e if math.isfinite(e) else None for key, e in one.errors.items()}  # no NaN
    costs = {"tokens_per_second": one.tokens_per_second, "peak_memory_mb": one.peak_memory_mb}
    return {
        "name": name,
        "ok": not one.failures,
        **costs,
        "errors": errors,
        "failures": one.failures,
    }


def _table(checks: dict[str, ModelCheck]) -> list[str]:
    def row(label: str, values: list[float | None], form: str) -> list[str]:
        return [label, *("-" if value is None else format(value, form) for value in values)]

    rows = [
        ["", *checks, "limit"],
        row("tokens a second", [one.tokens_per_second for one in checks.values()], ",.0f"),
        row("peak memory, MB", [one.peak_memory_mb for one in checks.values()], ",.0f"),
    ]
    for name, limit in LIMITS.items():
        errors = [one.errors.get(name) for one in checks.values()]
        rows.append(row(name, [*errors, limit], ".1e"))
    return [f"{label:16}" + "".join(f"{cell:>10}" for cell in cells) for label, *cells in rows]


def _advice(checks: dict[str, ModelCheck]) -> str:
    failures = [failure for one in checks.values() for failure in one.failures]
    advice = []
    if any(failure.startswith("bf16") for failure in failures):
        advice.append("use precision: fp32")
    if any(failure.startswith("capture") for failure in failures):
        advice.append("set resources.cuda_graphs to false")
    if all(failure.startswith(("bf16", "capture")) for failure in failures):
        return f"On this device, {' and '.join(advice)}."
    return "Do not trust results from this device. Try another card, driver or build of torch."
