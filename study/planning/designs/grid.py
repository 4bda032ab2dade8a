"""`design: grid`"""

from collections.abc import Iterable

from study.planning.designs.listed import ArmValues, ListedDesign
from study.planning.plan import Plan
from study.spec.space import MOST_CONFIGS
from study.spec.yaml_source import YamlSource


class Grid(ListedDesign):
    """Every combination."""

    name = "grid"

    def _check_arms(self, source: YamlSource) -> None:
        """Any space will do. An empty one is the base alone."""

    def _count_arms(self) -> float:
        if (size := self.space.size()) > MOST_CONFIGS:
            return size
        return sum(not self.defaults.why_no_config(point) for point in self.space.points())

    def _arms(self, plan: Plan) -> Iterable[ArmValues]:
        return map(ArmValues, self.space.points())
