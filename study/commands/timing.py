"""`study pick --runtime`: the leading configs' latency on this machine, in a serving runtime."""

import logging

from study.analysis.picking import FINALISTS, Requirements, best_trial
from study.analysis.results import Results
from study.execution.retraining import with_weights
from study.production.conversion import converted, latency_ms
from study.production.runtimes import RUNTIMES, served_from
from study.production.trained import TrainedModel
from study.store.records import PickRequest
from study.store.store import Store

log = logging.getLogger(__name__)


def with_latencies(
    store: Store, results: Results, request: PickRequest, trust_code: bool
) -> PickRequest:
    """Best first and one after another, until enough of them meet the requirements."""
    request = request.model_copy(update={"latencies": {}})
    runtime, requirements = RUNTIMES[request.runtime or ""], Requirements(results.spec, request)
    qualified = 0
    for config in results.leaderboard:
        if qualified == FINALISTS or (qualified and config not in results.contenders):
            break
        if requirements.misses(config, apart_from="latency_ms"):
            continue
        record = with_weights(store, results.study, best_trial(config, results), trust_code)
        with converted(
            TrainedModel.load(store, results, record), runtime, False, trust_code
        ) as folder:
            latency = latency_ms(served_from(folder), results.reader.pairs("valid"))
        request.latencies[config.config_id] = latency
        log.info("%s: %.1f ms a sentence in %s.", config.label, latency, runtime.title)
        qualified += not (requirements.misses(config) or config.diverged)
    return request
