"""`design: random`"""

from collections.abc import Iterable
from itertools import chain

from study.designs.listed import ArmValues, ListedDesign
from study.designs.plan import Plan
from study.designs.sampled import SampledDesign


class RandomSample(SampledDesign, ListedDesign):
    """`budget.configs` different configs. Those that earlier runs drew come first."""

    name = "random"
    has_effects = True

    def _arms(self, plan: Plan) -> Iterable[ArmValues]:
        drawn = (
            self.spec.base | arm.point
            for earlier in plan.history
            for arm in self._arms_still_in_space(earlier)
        )
        for values in chain(drawn, self._shuffled_points(self.spec.seeds[0])):
            yield ArmValues(values, point={axis: values[axis] for axis in self.spec.space})

    @property
    def noun(self) -> str:
        return "random search"
