"""Designs whose arms are known beforehand, how their arms are tuned, and the plain `grid`."""

import math
from abc import abstractmethod
from collections.abc import Iterable
from typing import NamedTuple

from study.errors import InputError
from study.planning.designs.base import Design
from study.planning.plan import Plan
from study.spec.measures import deciding_metric, higher_is_better
from study.spec.space import MOST_CONFIGS, Range, Space, Values
from study.spec.yaml_source import YamlSource
from study.store.records import Arm

_TUNING_DRAWS = 5


class ArmValues(NamedTuple):
    values: Values
    name: str | None = None
    reference: str | None = None  # the arm that it is compared with
    point: Values = {}  # noqa: RUF012


class ListedDesign(Design):
    @abstractmethod
    def _arms(self, plan: Plan) -> Iterable[ArmValues]: ...

    def _count_arms(self) -> float:
        return self.space.size()

    def _count_configs(self, source: YamlSource) -> float:
        arms, budget = self._count_arms(), self.spec.budget
        if budget.configs and arms > budget.configs:
            raise source.error(
                ["budget", "configs"],
                f"the {self.spec.design} has {arms:,} configs, more than the budget of "
                f"{budget.configs:,}. Raise the budget, or use `design: random` or `search`.",
            )
        listed = math.prod(len(axis) for axis in self.spec.tune.values() if isinstance(axis, list))
        return arms * (budget.tuning or listed)

    def start(self, plan: Plan) -> None:
        self._add_arms(plan)
        arms, seeds = plan.study.arms, self.spec.seeds
        # Seed by seed, so that a study that is cut short has treated its arms alike.
        for seed in seeds:
            for arm in arms:
                if len(arm.configs) == 1:
                    arm.chosen = arm.configs[0]
                    plan.add_trial(arm.chosen, seed, "verdict")
                elif seed == seeds[0]:
                    for config_id in arm.configs:
                        plan.add_trial(config_id, seed, "selection")
        self._tuning = [
            (arm, [plan.task_for(config_id, seeds[0]).trial_id for config_id in arm.configs])
            for arm in arms
            if not arm.chosen
        ]
        self.extend(plan, may_explore=False)

    def extend(self, plan: Plan, may_explore: bool) -> None:
        waiting = []
        for arm, trial_ids in self._tuning:
            if not all(trial_id in plan.results for trial_id in trial_ids):
                waiting.append((arm, trial_ids))
                continue
            scores = [plan.results[trial_id].metrics for trial_id in trial_ids]
            if any(scores):
                metric = deciding_metric(self.spec.objective[0], scores)
                ranks = [
                    higher_is_better(self.spec.measures[metric], metrics.get(metric))
                    for metrics in scores
                ]
                arm.chosen = arm.configs[ranks.index(max(ranks))]
                for seed in self.spec.seeds[1:]:
                    plan.add_trial(arm.chosen, seed, "verdict")
        self._tuning = waiting
        plan.study.trials_to_come = len(waiting) * (len(self.spec.seeds) - 1)

    def _add_arms(self, plan: Plan) -> None:
        arms, points = plan.study.arms, self._tuning_points()
        taken = set()
        for values, name, reference, point in self._arms(plan):
            meant = [values | p for p in points if not self.defaults.why_no_config(values | p)]
            configs = [*dict.fromkeys(plan.add_config(plan.resolve(each)) for each in meant)]
            if name and not configs:
                reason = self.defaults.why_no_config(values | points[0])
                raise InputError(f"no tuning draw gives '{name}' a config: {reason}. List values.")
            if reference and configs == next(arm.configs for arm in arms if arm.name == reference):
                raise InputError(
                    f"'{name}' would change nothing, since this corpus gives it the vocabulary and "
                    f"the pairs of '{reference}'. Give it a smaller vocab_size or train_pairs, or "
                    "remove it."
                )
            if name or (configs and tuple(configs) not in taken):
                arms.append(Arm(name=name, reference=reference, configs=configs, point=point))
                taken.add(tuple(configs))
            if len(arms) == self.spec.budget.configs:
                break

    def _tuning_points(self) -> list[Values]:
        """The same points for every arm. A larger budget only adds to them."""
        tune, budget = self.spec.tune, self.spec.budget.tuning
        space = Space({}, tune, self.defaults)
        if not any(isinstance(axis, Range) for axis in tune.values()):
            points: list[Values] = [{}]
            for name in tune:
                if len(points) * len(space.levels(name)) > (budget or math.inf):
                    break
                points = [point | {name: value} for point in points for value in space.levels(name)]
            else:
                return points
        # A Halton sequence covers a range more evenly than random draws do.
        from scipy.stats.qmc import Halton

        return [
            {name: space.value_at(name, share) for name, share in zip(tune, row, strict=True)}
            for row in Halton(len(tune), seed=0).random(budget or _TUNING_DRAWS).tolist()
        ]


class Grid(ListedDesign):
    """Every combination."""

    def _check_arms(self, source: YamlSource) -> None:
        """Any space will do. An empty one is the base alone."""

    def _count_arms(self) -> float:
        if (size := self.space.size()) > MOST_CONFIGS:
            return size
        return sum(not self.defaults.why_no_config(point) for point in self.space.points())

    def _arms(self, plan: Plan) -> Iterable[ArmValues]:
        return map(ArmValues, self.space.points())
