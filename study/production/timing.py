"""A trial's latency in the runtime that it would be served in."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from study.nmt.decoding.translation import Search
from study.nmt.models.interface import Model
from study.prepare.inputs import TrainingData
from study.production import conversion
from study.production.runtimes import RUNTIMES, served_from
from study.trial import latency


def timer_for(runtime: str) -> latency.Timer:
    @contextmanager
    def exported(model: Model, data: TrainingData, _: Search) -> Iterator[Callable[[], float]]:
        RUNTIMES[runtime].check(model.settings)
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            RUNTIMES[runtime].write(model.cpu(), data.vocabulary, False, folder, data.length_ratio)
            translator = served_from(folder)
            yield lambda: conversion.latency_ms(translator, data.valid)

    return latency.in_pytorch if runtime == "pytorch" else exported
