"""The designs whose arms have names: `ablation` and `ladder`."""

from abc import abstractmethod
from collections.abc import Iterable
from itertools import pairwise

from study.planning.designs.listed import ArmValues, ListedDesign
from study.planning.plan import Plan
from study.spec.settings import SETTINGS, show_value
from study.spec.space import Space
from study.spec.yaml_source import YamlSource


class NamedArmsDesign(ListedDesign):
    """Each arm has a name, and is compared with one other arm."""

    @abstractmethod
    def named_arms(self) -> list[ArmValues]: ...

    def _arms(self, plan: Plan) -> Iterable[ArmValues]:
        return self.named_arms()

    def _count_arms(self) -> float:
        return len(self.named_arms())

    def spaces(self) -> list[Space]:
        return [Space(arm.values, self.spec.tune, self.defaults) for arm in self.named_arms()]


class Ablation(NamedArmsDesign):
    """The base, and each value of the space changed alone."""

    def named_arms(self) -> list[ArmValues]:
        base, resolve = self.spec.base, self.defaults.resolve
        return [ArmValues(base, "base")] + [
            ArmValues(base | {name: value}, f"{name}={show_value(value)}", "base")
            for name in self.spec.space
            for value in self.space.levels(name)
            if resolve(base | {name: value}) != resolve(base)
        ]

    def _check_arms(self, source: YamlSource) -> None:
        self._require_space(source)
        changed = {(arm.name or "").partition("=")[0] for arm in self.named_arms()}
        for name in (name for name in self.spec.space if name not in changed):
            if SETTINGS[name].applies(self.defaults.fill(self.spec.base)):
                advice = "the base already has that value. List another"
            else:
                advice = (
                    f"it applies only where {SETTINGS[name].condition}. Change the base to that"
                )
            raise source.error(
                ["space", name], f"this arm would change nothing: {advice}, or remove {name}."
            )


class Ladder(NamedArmsDesign):
    """The base, and then each step added to the last."""

    takes_steps = True

    def named_arms(self) -> list[ArmValues]:
        arms = [ArmValues(self.spec.base, "base")]
        for number, step in enumerate(self.spec.steps):
            if number == 0 and not step.changes:  # a first step without settings names the base
                arms = [ArmValues(self.spec.base, step.name)]
            else:
                arms.append(ArmValues(arms[-1].values | step.changes, step.name, arms[-1].name))
        return arms

    def _check_arms(self, source: YamlSource) -> None:
        if self.spec.space or not self.spec.steps:
            key = "space" if self.spec.space else "design"
            raise source.error([key], "a ladder has `steps:` in place of `space:`.")
        arms = self.named_arms()
        for number, (last, arm) in enumerate(pairwise(arms)):
            keys = "steps", number + len(self.spec.steps) - len(arms) + 1
            if self.defaults.resolve(last.values) == self.defaults.resolve(arm.values):
                raise source.error(
                    keys,
                    f"step '{arm.name}' would change nothing: its settings already have these "
                    "values, or do not apply yet. Give the base the opposite value, or move the "
                    "step later.",
                )
            if arm.name in [earlier.name for earlier in arms[: number + 1]]:
                raise source.error(keys, f"the name '{arm.name}' is taken. Give the step another.")
