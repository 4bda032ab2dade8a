"""`design: ladder`"""

from itertools import pairwise

from study.planning.designs.listed import ArmValues, NamedArmsDesign
from study.spec.yaml_source import YamlSource


class Ladder(NamedArmsDesign):
    """The base, and then each step added to the last."""

    name = "ladder"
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
