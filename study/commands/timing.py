"""Latency in a serving runtime: for `runtime` in a study file, and for `study pick --runtime`."""

import logging
from functools import partial

from study.analysis.picking import FINALISTS, Requirements, best_trial, outscores
from study.analysis.results import Config, Results
from study.execution.retraining import with_weights
from study.nmt.conversion.ctranslate2_model import EXPRESSIBLE
from study.planning.designs import design_of
from study.planning.inputs import StudyInputs
from study.production.conversion import converted, latency_ms
from study.production.runtimes import RUNTIMES, served_from
from study.production.trained import TrainedModel
from study.spec.measures import RUNTIME_TITLES
from study.spec.requirements import timed_against
from study.spec.space import Space
from study.store.records import PickRequest
from study.store.store import Store

log = logging.getLogger(__name__)


def check_runtime(inputs: StudyInputs) -> None:
    """It must be installed and take every config, or trials would fail after their training."""
    spec, defaults = inputs.file.spec, inputs.defaults
    with inputs.file.source.at("runtime"):
        for space in design_of(spec, defaults).spaces():
            axes = {name: axis for name, axis in space.axes.items() if name in EXPRESSIBLE}
            for point in Space(space.base, axes, defaults).points():
                RUNTIMES[spec.runtime].check(defaults.resolve(point))


def with_latencies(
    store: Store, results: Results, request: PickRequest, trust_code: bool
) -> PickRequest:
    """Here, one after another: the leading contenders, and every config that may beat them."""
    request = request.model_copy(update={"latencies": {}})
    runtime, requirements = RUNTIMES[request.runtime or ""], Requirements(results.spec, request)
    qualified: list[Config] = []
    for config in results.leaderboard:
        if requirements.misses(config, apart_from="latency_ms"):
            continue
        if config in results.contenders:
            if len(qualified) >= FINALISTS:
                continue
        elif qualified and not all(outscores(results, config, each) for each in qualified):
            continue
        record = with_weights(store, results.study, best_trial(config, results), trust_code)
        trained = TrainedModel.load(store, results, record)
        with converted(trained, runtime, False, trust_code) as folder:
            measure = partial(latency_ms, served_from(folder), results.reader.pairs("valid"))
            latency = timed_against(measure, [*results.spec.require, *request.requirements])
        request.latencies[config.config_id] = latency
        log.info(
            "%s: %.1f ms a sentence in %s.", config.label, latency, RUNTIME_TITLES[runtime.name]
        )
        if not (requirements.misses(config) or config.diverged):
            qualified.append(config)
    return request
