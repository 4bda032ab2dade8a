"""`design: random`"""

from collections.abc import Iterable
from itertools import chain

from study.planning.designs.listed import ArmValues, ListedDesign
from study.planning.designs.sampled import SampledDesign
from study.planning.plan import Plan


class RandomSample(SampledDesign, ListedDesign):
    """`budget.configs` different configs. Those that earlier runs drew come first."""

    name = "random"

    def _arms(self, plan: Plan) -> Iterable[ArmValues]:
        drawn = (
            self.spec.base | arm.point
            for earlier in plan.history
            for arm in self._arms_still_in_space(earlier)
        )
        for values in chain(drawn, self._shuffled_points(self.spec.seeds[0])):
            yield ArmValues(values, point={axis: values[axis] for axis in self.spec.space})
