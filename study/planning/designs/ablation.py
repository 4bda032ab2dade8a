"""`design: ablation`"""

from study.planning.designs.listed import ArmValues, NamedArmsDesign
from study.spec.settings import SETTINGS, show_value
from study.spec.yaml_source import YamlSource


class Ablation(NamedArmsDesign):
    """The base, and each value of the space changed alone."""

    name = "ablation"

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
