"""What a search knows of the study's requirements, before a trial and after it."""

import math
from collections.abc import Sequence
from statistics import median

from study.planning.plan import Plan
from study.spec.requirements import Requirement
from study.spec.sizes import parameter_count
from study.spec.space import Range, Values
from study.store.records import TrialRecord


class Limits:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._all = plan, [*map(Requirement.parse, plan.spec.require)]

    def rule_out(self, values: Values) -> bool:
        """Whether a config is known to miss one without training."""
        if not (on_size := [each for each in self._all if each.metric == "parameters"]):
            return False
        if isinstance(sizes := self._plan.spec.space.get("vocab_size"), Range):
            # Learning a vocabulary for every candidate would take minutes.
            largest = self._plan.resolve(values | {"vocab_size": int(sizes.high)})
            settings = self._plan.study.defaults.resolve(
                values | {"vocab_size": min(values["vocab_size"], largest.vocab_size)}
            )
            has_code = bool(largest.code_digest)
        else:
            settings = self._plan.resolve(values)
            has_code = bool(settings.code_digest)
        count = parameter_count(settings)
        return any(r.shortfall(count) for r in on_size if "<" in r.sign or not has_code)

    def shortfall(self, record: TrialRecord) -> float:
        return sum(each.shortfall(record.metrics.get(each.metric)) for each in self._all)

    def may_be_met(self, record: TrialRecord) -> bool:
        """Whether it misses none, or only a latency that further seeds' readings may lower."""
        values = ((each, record.metrics.get(each.metric)) for each in self._all)
        return all(not each.shortfall(v) or each.is_within_noise(v) for each, v in values)

    def excesses(self, records: Sequence[TrialRecord]) -> list[dict[str, float]]:
        """For each record, by limit. One that lacks the metric is taken to be typical."""
        rows: list[dict[str, float]] = [{} for _ in records]
        for number, each in enumerate(r for r in self._all if r.metric != "parameters"):
            values = [record.metrics.get(each.metric) for record in records]
            typical = median([value for value in values if value is not None] or [each.limit])
            for row, value in zip(rows, values, strict=True):
                # Costs multiply, so a far miss is compressed.
                row[str(number)] = math.asinh(each.excess(typical if value is None else value))
        return rows
