"""What planning, analysis and reports all need to know of each design."""

from typing import NamedTuple


class DesignKind(NamedTuple):
    noun: str
    comparisons_title: str = "Each config against the best"
    # Whether configs that differ in one axis alone are a fair sample of that axis' effect.
    has_effects: bool = False
    # Whether results decide which configs are tried.
    is_adaptive: bool = False
    # What each arm is compared with, where arms have names. Else all meet the best.
    reference: str | None = None


DESIGN_KINDS = {
    "grid": DesignKind("grid", has_effects=True),
    "random": DesignKind("random search", has_effects=True),
    "search": DesignKind("search", is_adaptive=True),
    "ablation": DesignKind("ablation", "The ablation", reference="base"),
    "ladder": DesignKind("ladder", "The ladder", reference="the step before"),
}
