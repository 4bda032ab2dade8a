"""Designs whose arms are known beforehand: grid, random, ablation and ladder."""

import random
from collections.abc import Iterator
from itertools import chain

from study.errors import InputError
from study.spec.arms import ArmValues, named_arms, tuning_points
from study.spec.identity import config_id, digest_of
from study.spec.measures import MEASURES
from study.spec.settings import resolve
from study.spec.space import MOST_CONFIGS, Space, Values
from study.store.records import Arm, StudyRecord
from study.sweep.plan import Plan


class Design:
    """Adds trials to a plan. This one adds none, for a plan that is filled by hand."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan

    def extend(self, may_explore: bool) -> None:
        """Add what follows from the results so far, and one new config if that is allowed."""


class FixedDesign(Design):
    def __init__(self, plan: Plan, previous: StudyRecord | None) -> None:
        super().__init__(plan)
        spec, arms = plan.spec, plan.study.arms
        points = tuning_points(spec)
        taken = set()
        for name, values, _, reference in self._arm_values(previous):
            configs = [*dict.fromkeys(plan.add_config(plan.settle(values | p)) for p in points)]
            if reference and configs == next(arm.configs for arm in arms if arm.name == reference):
                raise InputError(
                    f"'{name}' would change nothing, since this corpus gives it the vocabulary of "
                    f"'{reference}'. Give it a smaller vocab_size, or remove it."
                )
            if name or tuple(configs) not in taken:
                point = (
                    {axis: values[axis] for axis in spec.space} if spec.design == "random" else {}
                )
                arms.append(Arm(name=name, reference=reference, configs=configs, point=point))
                taken.add(tuple(configs))
            if len(arms) == spec.budget.configs:
                break
        # Seed by seed, so that a study that is cut short has treated its arms alike.
        for number, seed in enumerate(spec.seeds):
            for arm in arms:
                if len(arm.configs) == 1:
                    arm.chosen = arm.configs[0]
                    plan.add_trial(arm.chosen, seed, "verdict")
                elif number == 0:
                    for config in arm.configs:
                        plan.add_trial(config, seed, "selection")
        self._tuning = [
            (arm, [plan.task_for(config, spec.seeds[0]).trial_id for config in arm.configs])
            for arm in arms
            if not arm.chosen
        ]
        self.extend(may_explore=False)

    def extend(self, may_explore: bool) -> None:
        plan, objective = self.plan, self.plan.spec.objective[0]
        waiting = []
        for arm, trial_ids in self._tuning:
            if not all(trial_id in plan.results for trial_id in trial_ids):
                waiting.append((arm, trial_ids))
                continue
            scored = [r for key in trial_ids if (r := plan.results[key]).status == "completed"]
            if scored:
                sign = MEASURES[objective].better
                best = max(scored, key=lambda record: sign * record.metrics.get(objective, 0.0))
                arm.chosen = best.task.config_id
                for seed in plan.spec.seeds[1:]:
                    plan.add_trial(arm.chosen, seed, "verdict")
        self._tuning = waiting
        plan.study.trials_to_come = len(waiting) * (len(plan.spec.seeds) - 1)

    def _arm_values(self, previous: StudyRecord | None) -> Iterator[ArmValues]:
        spec = self.plan.spec
        if spec.design in ("ablation", "ladder"):
            return iter(named_arms(spec))
        space = Space(spec.base, spec.space)
        points = space.points()
        if spec.design == "random":
            earlier = (spec.base | arm.point for arm in earlier_arms(space, previous))
            points = chain(earlier, shuffled_points(space, spec.seeds[0]))
        return (ArmValues(None, values) for values in points)


def earlier_arms(space: Space, previous: StudyRecord | None) -> Iterator[Arm]:
    """Those that an earlier run sampled and that the space still holds. Budgets are totals."""
    for arm in previous.arms if previous else ():
        if arm.point and previous:
            known = previous.configs[arm.configs[0]] | arm.point
            held = {n: known[n] for n in space.axes if n in known and space.holds(n, known[n])}
            point = {name: held.get(name, space.value_at(name, 0.0)) for name in space.axes}
            if resolve(space.base | point).applicable().keys() & point.keys() <= held.keys():
                yield arm.model_copy(update={"point": point})


def shuffled_points(space: Space, seed: int) -> Iterator[Values]:
    """Each config once where they can be listed, and else draws, which may repeat."""
    if space.size() <= MOST_CONFIGS:
        points = space.points()
        yield from sorted(points, key=lambda point: digest_of(config_id(resolve(point)), seed))
    else:
        source = random.Random(seed)
        yield from (space.draw(source) for _ in range(10 * MOST_CONFIGS))
