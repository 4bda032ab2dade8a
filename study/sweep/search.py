"""The search design: configs on one seed each, then the other seeds for the contenders."""

import random
from itertools import islice

from study.analysis.pareto import pareto_front
from study.spec.identity import config_id
from study.spec.measures import MEASURES
from study.spec.settings import resolve
from study.spec.space import MOST_CONFIGS, Space, Values
from study.store.records import Arm, StudyRecord, TrialRecord, seconds_spent
from study.sweep.designs import Design, earlier_arms, shuffled_points
from study.sweep.plan import Plan
from study.sweep.suggester import Outcome, Suggester

CONTENDERS = 3
_MOST_FROM_FRONT = 6
_CANDIDATES = 1500


class SearchDesign(Design):
    def __init__(self, plan: Plan, previous: StudyRecord | None) -> None:
        super().__init__(plan)
        self.spec, self.space = plan.spec, Space(plan.spec.base, plan.spec.space)
        self._tried: set[tuple[object, ...]] = set()
        self._arms: dict[str, Arm] = {}  # by the trial that tries each
        self._has_contenders = False
        for arm in earlier_arms(self.space, previous):
            # Under another base its config is a new one, which the search may not want.
            values = self.spec.base | arm.point
            if not arm.borrowed and config_id(plan.settle(values)) == arm.chosen:
                self._try(values)
        for record in plan.stored.values():
            if (point := self._place_of(record)) is not None:
                self._try(point, borrowed=True)
        # Seeds that an earlier run gave to its contenders stay in the study.
        for planned in plan.carry_over(previous, "verdict"):
            if planned.seed in self.spec.seeds[1:]:
                plan.add_trial(planned.config_id, planned.seed, "verdict")
        # A resumed search must not replay the draws of its first run.
        seed = (self.spec.seeds[0] + 7919 * len(self._arms)) % 2**32
        self._random = random.Random(seed)
        self._suggester = Suggester(self.spec.space, len(self.spec.objective), seed)
        self._listed = None
        if self.space.size() <= MOST_CONFIGS:
            self._listed = [self._applicable(p) for p in shuffled_points(self.space, seed)]
        self.extend(may_explore=False)

    def extend(self, may_explore: bool) -> None:
        plan = self.plan
        while may_explore and self._configs_left():
            if not (candidates := self._candidates()):
                self._listed = []  # a range of few distinct values can be used up too
                break
            observed, running = [], []
            for trial_id, arm in self._arms.items():
                point = self._applicable(arm.point)
                if (record := plan.results.get(trial_id)) is None:
                    running.append(point)
                else:
                    observed.append((point, self._outcome(record)))
            chosen = candidates[self._suggester.choose(candidates, observed, running)]
            may_explore = not self._try(self.spec.base | chosen)
        left = self._configs_left()
        if not left and not self._has_contenders and all(k in plan.results for k in self._arms):
            self._has_contenders = True
            for seed in self.spec.seeds[1:]:
                for contender in self._contenders():
                    plan.add_trial(contender, seed, "verdict")
        plan.study.trials_to_come = left + (0 if self._has_contenders else self._later_trials())

    def _try(self, values: Values, borrowed: bool = False) -> bool:
        """Whether this added a trial. A lowered vocabulary can make two points one config."""
        self._tried.add(self._key(self._applicable(values)))
        settings = self.plan.settle(values)
        if config_id(settings) in self.plan.study.configs:
            return False
        config = self.plan.add_config(settings)
        point = {name: values.get(name, self.space.value_at(name, 0.0)) for name in self.space.axes}
        arm = Arm(configs=[config], chosen=config, point=point, borrowed=borrowed)
        self.plan.study.arms.append(arm)
        trial_id = self.plan.add_trial(config, self.spec.seeds[0], "selection").trial_id
        self._arms[trial_id] = arm
        if borrowed:
            self.plan.unbudgeted.add(trial_id)
        return True

    def _place_of(self, record: TrialRecord) -> Values | None:
        values = record.task.values
        if record.task.seed != self.spec.seeds[0] or record.status not in ("completed", "diverged"):
            return None
        point = {name: values[name] for name in self.space.axes if name in values}
        if not all(self.space.holds(name, value) for name, value in point.items()):
            return None
        is_same = self.plan.settle(self.spec.base | point) == record.task.settings
        return self.spec.base | point if is_same else None

    def _applicable(self, values: Values) -> Values:
        settings = resolve(self.spec.base | values).applicable()
        return {name: settings[name] for name in self.space.axes if name in settings}

    def _key(self, point: Values) -> tuple[object, ...]:
        return tuple(point.get(name) for name in self.space.axes)

    def _candidates(self) -> list[Values]:
        points = self._listed
        if points is None:
            draws = [self.space.draw(self._random) for _ in range(_CANDIDATES)]
            # Draws alone seldom land near the best configs, so some change just one setting.
            for number, config in enumerate(self._contenders() * (_CANDIDATES // 10)):
                name = self._random.choice(list(self.space.axes))
                arm = next(arm for arm in self._arms.values() if arm.chosen == config)
                draws[number] = arm.point | {name: draws[number][name]}
            points = [*map(self._applicable, draws)]
        return [*islice((p for p in points if self._key(p) not in self._tried), _CANDIDATES)]

    def _configs_left(self) -> int:
        plan = self.plan
        left = (self.spec.budget.configs or MOST_CONFIGS) - sum(
            not arm.borrowed for arm in self._arms.values()
        )
        if self._listed is not None:
            left = min(left, len(self._listed) - len(self._tried))
        completed = [record for record in plan.results.values() if record.status == "completed"]
        if self.spec.budget.trial_hours and completed:
            hours_each = seconds_spent(completed) / len(completed) / 3600
            reserved = len(plan.tasks) - len(plan.results) + self._later_trials()
            left = min(left, int(plan.hours_left() / hours_each) - reserved)
        return 0 if self._has_contenders or plan.hours_left() <= 0 else max(0, left)

    def _later_trials(self) -> int:
        return CONTENDERS * (len(self.spec.seeds) - 1)

    def _outcome(self, record: TrialRecord) -> Outcome:
        if not all(name in record.metrics for name in self.spec.objective):
            return None
        return [MEASURES[name].better * record.metrics[name] for name in self.spec.objective]

    def _contenders(self) -> list[str]:
        records = (self.plan.results[key] for key in self._arms if key in self.plan.results)
        scored = {r.task.config_id: outcome for r in records if (outcome := self._outcome(r))}
        ranked = sorted(scored, key=lambda config: (-scored[config][0], config))
        if len(self.spec.objective) == 1:
            return ranked[:CONTENDERS]
        on_front = pareto_front(scored)
        front = [config for config in ranked if config in on_front]
        stride = (len(front) - 1) / (_MOST_FROM_FRONT - 1)
        return [*dict.fromkeys(front[round(n * stride)] for n in range(_MOST_FROM_FRONT) if front)]
