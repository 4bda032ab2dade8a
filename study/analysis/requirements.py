"""The limits that a config must meet to be picked: the study file's, and the last pick's."""

from study.analysis.results import Config
from study.spec.measures import show_measure
from study.spec.requirements import Requirement
from study.spec.schema import StudySpec
from study.store.records import PickRequest


class Requirements:
    def __init__(self, spec: StudySpec, request: PickRequest) -> None:
        self.all = [*map(Requirement.parse, [*spec.require, *request.requirements])]
        self._request = request

    def value(self, config: Config, metric: str) -> float | None:
        """After `pick --runtime`, the latency is that runtime's, where it was measured."""
        if metric == "latency_ms" and self._request.runtime:
            return self._request.latencies.get(config.config_id)
        return config.mean(metric)

    def shortfall(self, config: Config) -> float:
        return sum(each.shortfall(self.value(config, each.metric)) for each in self.all)

    def misses(self, config: Config, apart_from: str | None = None) -> str:
        """Those that it does not meet, in words. Empty if it meets them all."""
        values = ((each, self.value(config, each.metric)) for each in self.all)
        return ", and ".join(
            f"{r.metric} was not measured"
            if value is None
            else f"{r.metric} is {show_measure(r.metric, value)}, not {r.sign} {r.limit:g}"
            for r, value in values
            if r.metric != apart_from and r.shortfall(value)
        )
