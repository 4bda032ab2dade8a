"""`design: ablation`"""

from collections.abc import Collection

from study.planning.designs.listed import ArmValues, NamedArmsDesign
from study.spec.settings import SETTINGS, resolve, show_value, with_defaults
from study.spec.space import Values
from study.spec.yaml_source import YamlSource


class Ablation(NamedArmsDesign):
    """The base, and each value of the space changed alone."""

    name = "ablation"
    comparisons_title = "The ablation"

    def named_arms(self) -> list[ArmValues]:
        base = self.spec.base
        return [ArmValues(base, "base")] + [
            ArmValues(base | {name: value}, f"{name}={show_value(value)}", "base")
            for name in self.spec.space
            for value in self.space.levels(name)
            if resolve(base | {name: value}) != resolve(base)
        ]

    def _topic(self, name: str) -> str:
        return name.partition("=")[0]

    def _check_arms(self, source: YamlSource) -> None:
        self._require_space(source)
        changed = {self._topic(arm.name or "") for arm in self.named_arms()}
        for name in (name for name in self.spec.space if name not in changed):
            if SETTINGS[name].applies(with_defaults(self.spec.base)):
                advice = "the base already has that value. List another"
            else:
                advice = (
                    f"it applies only where {SETTINGS[name].condition}. Change the base to that"
                )
            raise source.error(
                ["space", name], f"this arm would change nothing: {advice}, or remove {name}."
            )

    def is_comparable(self, values: Values, axes: Collection[str]) -> bool:
        """Its other axes must be as in the base, or the base would have had more tries."""
        meant = resolve(self.spec.base | {a: values[a] for a in axes if a in values}).applicable()
        # A corpus can lower vocab_size, so that no arm has the size that was asked for.
        others = set(self.spec.varied) - {"vocab_size"}
        return all(values.get(name) == meant.get(name) for name in others)
