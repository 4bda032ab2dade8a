"""Designs that try only part of their space, and the plain `random`."""

import random
from collections.abc import Iterable, Iterator
from itertools import chain, filterfalse

from study.planning.designs.base import Design
from study.planning.designs.listed import ArmValues, ListedDesign
from study.planning.plan import Plan
from study.spec.identity import config_id, digest_of
from study.spec.space import MOST_CONFIGS, Values
from study.spec.yaml_source import YamlSource
from study.store.records import Arm, StudyRecord


class SampledDesign(Design):
    takes_ranges = True

    def _check_arms(self, source: YamlSource) -> None:
        self._require_space(source)
        if self.spec.tune:
            raise source.error(
                ["tune"], f"design {self.spec.design} has no `tune`. Move it into `space`."
            )

    def _count_configs(self, source: YamlSource) -> float:
        size, budget = self.space.size(), self.spec.budget
        is_timed = self.spec.kind.is_adaptive and budget.trial_hours
        if size > MOST_CONFIGS and not budget.configs and not is_timed:
            raise source.error(
                ["design"], "this space is too large to use up. Add `budget: {configs: 40}`."
            )
        return min(size, budget.configs or MOST_CONFIGS)

    def _arms_still_in_space(self, earlier: StudyRecord) -> Iterator[Arm]:
        """Those that an earlier run sampled, each with its point in today's space."""
        space, resolve = self.space, self.defaults.resolve
        for arm in (arm for arm in earlier.arms if arm.point):
            known = earlier.configs[arm.configs[0]].values | arm.point
            held = {n: known[n] for n in space.axes if n in known and space.holds(n, known[n])}
            point = {name: held.get(name, space.value_at(name, 0.0)) for name in space.axes}
            if resolve(space.base | point).applicable().keys() & point.keys() <= held.keys():
                yield arm.model_copy(update={"point": point})

    def _shuffled_points(self, seed: int) -> Iterator[Values]:
        """Each config once where they can be listed, and else draws, which may repeat."""
        resolve, why_no_config = self.defaults.resolve, self.defaults.why_no_config
        if self.space.size() <= MOST_CONFIGS:
            points = filterfalse(why_no_config, self.space.points())
            yield from sorted(points, key=lambda point: digest_of(config_id(resolve(point)), seed))
        else:
            source = random.Random(seed)
            draws = (self.space.draw(source) for _ in range(10 * MOST_CONFIGS))
            yield from filterfalse(why_no_config, draws)


class RandomSample(SampledDesign, ListedDesign):
    """`budget.configs` different configs. Those that earlier runs drew come first."""

    def _arms(self, plan: Plan) -> Iterable[ArmValues]:
        drawn = (
            self.spec.base | arm.point
            for earlier in plan.history
            for arm in self._arms_still_in_space(earlier)
        )
        for values in chain(drawn, self._shuffled_points(self.spec.seeds[0])):
            yield ArmValues(values, point={axis: values[axis] for axis in self.spec.space})
