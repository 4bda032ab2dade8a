"""`design: search`"""

import random
from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING

from study.errors import InputError
from study.metrics.pareto import pareto_front
from study.planning.designs.limits import Limits
from study.planning.designs.sampled import SampledDesign
from study.planning.plan import Plan
from study.spec.identity import config_id
from study.spec.measures import higher_is_better
from study.spec.space import MOST_CONFIGS, Values
from study.store.records import Arm, StudyRecord, TrialRecord, seconds_spent

if TYPE_CHECKING:
    from study.planning.designs.suggester import Outcome

CONTENDERS = 3
_MOST_FROM_FRONT = 6
_CANDIDATES = 1500


class Search(SampledDesign):
    """Configs on one seed each, chosen from the results so far. The best get the other seeds."""

    def start(self, plan: Plan) -> None:
        from study.planning.designs.suggester import Suggester  # Optuna is slow to import

        self._plan, self._limits = plan, Limits(plan)
        self._tried: set[tuple[object, ...]] = set()
        self._arms: dict[str, Arm] = {}  # by the trial that tries each
        self._is_exploring, self._has_contenders = True, False
        self._resume()
        # A resumed search must not replay the draws of its first run.
        seed = (self.spec.seeds[0] + 7919 * len(self._arms)) % 2**32
        self._random = random.Random(seed)
        self._suggester = Suggester(self.spec.space, len(self.spec.objective), seed)
        self._listed = None
        if self.space.size() <= MOST_CONFIGS:
            self._listed = [*map(self._applicable, self._shuffled_points(seed))]
            self._listed = [*filter(self._may_qualify, self._listed)]
        if self.spec.require and not (self._arms or self._candidates()):
            raise InputError(
                "no config of this space has few enough parameters for `require`. Raise that "
                "limit, or add smaller sizes."
            )
        self.extend(plan, may_explore=False)

    def extend(self, plan: Plan, may_explore: bool) -> None:
        # Trials that only await their evaluation have scores and costs that the next choice needs.
        may_explore &= not any(
            trial_id not in plan.results and plan.stored.has_weights(task)
            for trial_id, task in plan.tasks.items()
        )
        while may_explore and self._configs_left():
            if not (candidates := self._candidates()):
                self._is_exploring = False  # a range of few distinct values can be used up too
                break
            observed, running, records = [], [], []
            for trial_id, arm in self._arms.items():
                point = self._applicable(arm.point)
                if (record := plan.results.get(trial_id)) is None:
                    running.append(point)
                elif not record.is_infrastructure_failure:
                    observed.append((point, self._outcome(record)))
                    records.append(record)
            excesses = self._limits.excesses(records)
            chosen = candidates[self._suggester.choose(candidates, observed, running, excesses)]
            may_explore = not self._try(self.spec.base | chosen)
        left = self._configs_left()
        if not left and not self._has_contenders and all(k in plan.results for k in self._arms):
            self._add_contenders([*self._best_configs(), *self._near_misses()])
        plan.study.trials_to_come = left + (0 if self._has_contenders else self._later_trials())

    def most_contenders(self, plan: Plan) -> int:
        chosen = len(plan.study.contenders)
        to_choose = CONTENDERS if len(self.spec.objective) == 1 else _MOST_FROM_FRONT
        return chosen + (to_choose if plan.study.trials_to_come else 0)

    def likely_configs(self, plan: Plan) -> list[Values]:
        return [*islice(self._shuffled_points(0), 20)]

    def _resume(self) -> None:
        """Take up what earlier runs tried, and then what other studies left in the store."""
        plan, spec = self._plan, self.spec
        earlier_arms = [
            (arm, earlier.configs[arm.configs[0]].values)
            for earlier in plan.history
            for arm in self._arms_still_in_space(earlier)
        ]
        for arm, values in sorted(earlier_arms, key=lambda entry: entry[0].borrowed):
            settings = plan.resolve(spec.base | arm.point)
            # Under another base its config is a new one, which the search may not want.
            if config_id(settings) != plan.successor(values):
                continue
            is_affordable = not arm.borrowed and self._configs_in_budget() > 0
            if is_affordable or plan.stored.needs_no_training(
                plan.task_of(settings, spec.seeds[0])
            ):
                self._try(spec.base | arm.point, arm.borrowed)
        places = map(self._place_of, plan.stored.configs_tried(plan.study, spec.seeds[0]))
        for _, point in sorted(dict(filter(None, places)).items()):
            self._try(point, borrowed=True)
        for contender, seed in plan.earlier_trials("verdict"):
            if seed in spec.seeds[1:]:
                plan.add_trial(contender, seed, "verdict")
        for earlier in filter(self._ended_this_search, plan.history):
            self._is_exploring = False
            # Measuring latency again must not choose other contenders, and train them.
            if self._chose_as_now(earlier):
                self._add_contenders(earlier.contenders)

    def _ended_this_search(self, earlier: StudyRecord) -> bool:
        """Whether it had this file, apart from its evaluation, and came to its last config."""
        keys = {"design", "space", "budget", "seeds", "objective", "require", "runtime"}
        return (
            not earlier.trials_to_come
            and earlier.spec.model_dump(include=keys) == self.spec.model_dump(include=keys)
            and all(
                self._plan.successor(config.values) in self._plan.study.configs
                for config in earlier.configs.values()
            )
        )

    def _chose_as_now(self, earlier: StudyRecord) -> bool:
        """Whether it chose among the same configs, on the same validation scores."""
        plan = self._plan
        records = (plan.stored.record(trial_id) for trial_id in earlier.trials)
        return (
            earlier.configs.keys() == plan.study.configs.keys()
            and earlier.corpus.validation_digest == plan.study.corpus.validation_digest
            and not earlier.methods_apart_from(plan.study.versions)
            and not earlier.trials.keys() & plan.stored.faults.keys()
            and not any(record and record.status == "failed" for record in records)
        )

    def _add_contenders(self, config_ids: Sequence[str]) -> None:
        self._is_exploring, self._has_contenders = False, True
        for seed in self.spec.seeds[1:]:
            for contender in config_ids:
                self._plan.add_trial(contender, seed, "verdict")

    def _try(self, values: Values, borrowed: bool = False) -> bool:
        """Whether this added a trial. A lowered vocabulary can make two points one config."""
        plan = self._plan
        self._tried.add(self._key(self._applicable(values)))
        settings = plan.resolve(values)
        if config_id(settings) in plan.study.configs:
            return False
        config = plan.add_config(settings)
        point = {name: values.get(name, self.space.value_at(name, 0.0)) for name in self.space.axes}
        arm = Arm(configs=[config], chosen=config, point=point, borrowed=borrowed)
        plan.study.arms.append(arm)
        self._arms[plan.add_trial(config, self.spec.seeds[0], "selection", borrowed).trial_id] = arm
        return True

    def _place_of(self, values: Values) -> tuple[str, Values] | None:
        """The trial and the point of a config that lies in this space, and has its result."""
        plan = self._plan
        point = {name: values[name] for name in self.space.axes if name in values}
        if not all(self.space.holds(name, value) for name, value in point.items()):
            return None
        if (settings := plan.resolve(self.spec.base | point)).applicable() != values:
            return None
        task = plan.task_of(settings, self.spec.seeds[0])
        record = plan.stored.record(task.trial_id)
        has_result = record.status in ("completed", "diverged") if record else None
        # Its evaluation may have a new version since.
        is_free = plan.stored.has_weights(task) if has_result is None else has_result
        return (task.trial_id, self.spec.base | point) if is_free else None

    def _applicable(self, values: Values) -> Values:
        settings = self.defaults.resolve(self.spec.base | values).applicable()
        return {name: settings[name] for name in self.space.axes if name in settings}

    def _key(self, point: Values) -> tuple[object, ...]:
        return tuple(point.get(name) for name in self.space.axes)

    def _candidates(self) -> list[Values]:
        points = self._listed
        if points is None:
            draws = [self.space.draw(self._random) for _ in range(_CANDIDATES)]
            # Draws alone seldom land near the best configs, so some change just one setting.
            for number, config in enumerate(self._best_configs() * (_CANDIDATES // 10)):
                name = self._random.choice(list(self.space.axes))
                arm = next(arm for arm in self._arms.values() if arm.chosen == config)
                draws[number] = arm.point | {name: draws[number][name]}
            meant = (p for p in draws if not self.defaults.why_no_config(self.spec.base | p))
            points = [*filter(self._may_qualify, map(self._applicable, meant))]
        return [*islice((p for p in points if self._key(p) not in self._tried), _CANDIDATES)]

    def _may_qualify(self, point: Values) -> bool:
        return not self._limits.rule_out(self.spec.base | point)

    def _configs_in_budget(self) -> int:
        spent = sum(not arm.borrowed for arm in self._arms.values())
        return (self.spec.budget.configs or MOST_CONFIGS) - spent

    def _configs_left(self) -> int:
        plan, left = self._plan, self._configs_in_budget()
        if not self._is_exploring or plan.hours_left() <= 0:
            return 0
        if self._listed is not None:
            left = min(left, len(self._listed) - len(self._tried))
        completed = [record for record in plan.results.values() if record.status == "completed"]
        if self.spec.budget.trial_hours and completed:
            hours_each = seconds_spent(completed) / len(completed) / 3600
            reserved = len(plan.tasks) - len(plan.results) + self._later_trials()
            if settle := self.spec.settle:  # what it may add, up to half of the budget
                most = CONTENDERS * (settle.max_seeds - len(self.spec.seeds))
                reserved += min(most, int(self.spec.budget.trial_hours / hours_each / 2))
            left = min(left, int(plan.hours_left() / hours_each) - reserved)
        return max(0, left)

    def _later_trials(self) -> int:
        return CONTENDERS * (len(self.spec.seeds) - 1)

    def _outcome(self, record: TrialRecord) -> "Outcome":
        if not all(name in record.metrics for name in self.spec.objective):
            return None
        return [
            higher_is_better(self.spec.measures[name], record.metrics[name])
            for name in self.spec.objective
        ]

    def _near_misses(self) -> list[str]:
        """The best config that misses a limit by no more than noise, if it beats the rest."""
        results = (self._plan.results[key] for key in self._arms)
        scored = [(o, r) for r in results if (o := self._outcome(r)) and self._limits.may_be_met(r)]
        best = max(scored, key=lambda pair: pair[0][0], default=None)
        return [best[1].task.config_id] if best and self._limits.shortfall(best[1]) else []

    def _best_configs(self) -> list[str]:
        """Of those that meet the requirements, or else the nearest misses."""
        records = [self._plan.results[key] for key in self._arms if key in self._plan.results]
        records = sorted(filter(self._outcome, records), key=self._limits.shortfall)
        records = [r for r in records if not self._limits.shortfall(r)] or records[:CONTENDERS]
        scored = {r.task.config_id: outcome for r in records if (outcome := self._outcome(r))}
        ranked = sorted(scored, key=lambda config: (-scored[config][0], config))
        if len(self.spec.objective) == 1:
            return ranked[:CONTENDERS]
        on_front = pareto_front(scored)
        front = [config for config in ranked if config in on_front]
        stride = (len(front) - 1) / (_MOST_FROM_FRONT - 1)
        return [*dict.fromkeys(front[round(n * stride)] for n in range(_MOST_FROM_FRONT) if front)]
