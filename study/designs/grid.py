"""`design: grid`"""

from collections.abc import Iterable

from study.designs.listed import ArmValues, ListedDesign
from study.designs.plan import Plan
from study.spec.yaml_source import YamlSource


class Grid(ListedDesign):
    """Every combination."""

    name = "grid"
    has_effects = True

    def _check_arms(self, source: YamlSource) -> None:
        """Any space will do. An empty one is the base alone."""

    def _arms(self, plan: Plan) -> Iterable[ArmValues]:
        return map(ArmValues, self.space.points())
