"""What every design does: check its sections, make its arms and name its comparisons."""

import logging
import math
import random
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import ClassVar, NamedTuple

from study.planning.plan import Plan
from study.spec.schema import StudySpec
from study.spec.settings import CONSTRAINED, SETTINGS, show_value, why_no_config
from study.spec.space import MOST_CONFIGS, Range, Space, Values
from study.spec.yaml_source import Key, YamlSource
from study.store.records import Arm, Role, StudyRecord

log = logging.getLogger(__name__)
MOST_TRIALS = 100_000


class Side(NamedTuple):
    config_id: str
    arm: Arm | None = None  # where it has a name of its own: two arms can share a config


class Pair(NamedTuple):
    """A comparison that a design asks for. The verdict is on `a`."""

    a: Side
    b: Side
    topic: str | None = None  # the axis or step that it tests


def all_pairs(configs: int) -> int:
    """What to correct for when the best is compared with the rest.

    Any config could have come first by luck, so any pair could have been the one compared.
    """
    return max(1, math.comb(configs, 2))


class Design(ABC):
    name: ClassVar[str]
    comparisons_title: ClassVar[str] = "Each config against the best on validation"
    takes_ranges: ClassVar[bool] = False
    takes_steps: ClassVar[bool] = False
    # Whether configs that differ in one axis alone are a fair sample of that axis' effect.
    has_effects: ClassVar[bool] = False
    # Whether results decide which configs are tried.
    is_adaptive: ClassVar[bool] = False

    def __init__(self, spec: StudySpec) -> None:
        self.spec, self.space = spec, Space(spec.base, spec.space)

    # Sections

    def check(self, source: YamlSource) -> None:
        self._check_sections(source)
        self._check_arms(source)
        self._explain_combinations_without_meaning(source)
        self._warn_of_unused_settings(source)
        configs, seeds = self._count_configs(source), len(self.spec.seeds)
        if configs > MOST_CONFIGS or (not self.is_adaptive and configs * seeds > MOST_TRIALS):
            raise source.error(
                ["space" if self.spec.space else "tune"],
                f"{configs:,.0f} configs on {seeds} seeds is over the limit of {MOST_CONFIGS:,} "
                f"configs or {MOST_TRIALS:,} trials. Use `design: search` with a smaller budget.",
            )

    @abstractmethod
    def _check_arms(self, source: YamlSource) -> None:
        """This design's own rules."""

    @abstractmethod
    def _count_configs(self, source: YamlSource) -> float:
        """The most that it can plan, without listing them. It also checks the budget."""

    def spaces(self) -> list[Space]:
        """Together they hold every config that it can plan."""
        return [Space(self.spec.base, self.spec.space | self.spec.tune)]

    def _check_sections(self, source: YamlSource) -> None:
        spec = self.spec
        if spec.steps and not self.takes_steps:
            raise source.error(["steps"], "steps belong to a ladder. Write `design: ladder`.")
        if spec.early_stopping and not self.stops_early:
            raise source.error(
                ["early_stopping"],
                "only a search with one validation objective, and no requirement on a cost other "
                "than parameters, can stop trials early. Remove this line.",
            )
        if spec.settle and spec.settle.max_seeds < (
            least := max(len(spec.seeds), self.fewest_seeds)
        ):
            raise source.error(
                ["settle", "max_seeds"],
                f"this study starts with {least} seeds. Raise max_seeds to that or more.",
            )
        for name, axis in spec.space.items():
            if isinstance(axis, Range) and not self.takes_ranges:
                raise source.error(
                    ["space", name],
                    "a range needs `design: random` or `search`. Else list the values.",
                )
        for name in spec.tune:
            if name in spec.varied:
                raise source.error(["tune", name], f"{name} is both studied and tuned. Keep one.")

    def _require_space(self, source: YamlSource) -> None:
        if not self.spec.space:
            raise source.error(
                ["design"], f"the space is empty. Give the {self.name} some to vary."
            )

    def _explain_combinations_without_meaning(self, source: YamlSource) -> None:
        """They are left out, unless an arm or the whole space would be left with no config."""
        examples: dict[str, str] = {}
        for space in self.spaces():
            part = Space(space.base, {n: a for n, a in space.axes.items() if n in CONSTRAINED})
            draws = map(part.draw, [random.Random(0)] * MOST_CONFIGS)
            points = [*(part.points() if part.size() <= MOST_CONFIGS else draws)]
            reasons = [*map(why_no_config, points)]
            for point, reason in zip(points, reasons, strict=True):
                if reason and reason not in examples:
                    shown = (f"{n}={show_value(point[n])}" for n in CONSTRAINED if n in point)
                    examples[reason] = ",".join(shown)
                if reason and all(reasons):
                    raise source.error(
                        (), f"{examples[reason]} is no config: {reason}. Change one of these."
                    )
        for reason, example in examples.items():
            log.warning("Combinations such as %s are left out: %s.", example, reason)

    def _warn_of_unused_settings(self, source: YamlSource) -> None:
        spec, spaces = self.spec, self.spaces()
        places: list[tuple[tuple[Key, ...], str]] = [
            ((section,), name)
            for section in ("base", "space", "tune")
            for name in getattr(spec, section)
        ]
        for number, step in enumerate(spec.steps):
            places += [(("steps", number), name) for name in step.changes]
        for keys, name in places:
            if not any(space.ever_applies(name) for space in spaces):
                log.warning(
                    "%s: %s applies to no config, only where %s. Add such a config, or remove it.",
                    source.where(*keys, name),
                    name,
                    SETTINGS[name].condition,
                )

    # Arms

    @abstractmethod
    def start(self, plan: Plan) -> None:
        """Add the arms and trials that need no new result."""

    @abstractmethod
    def extend(self, plan: Plan, may_explore: bool) -> None:
        """Add what follows from the results so far, and one new config if that is allowed."""

    @property
    def noun(self) -> str:
        return self.name

    @property
    def stops_early(self) -> bool:
        return False

    @property
    def fewest_seeds(self) -> int:
        """A verdict needs two, apart from one that is used for selection."""
        return 3 if self.is_adaptive or self.spec.tune else 2

    def most_contenders(self, plan: Plan) -> int:
        return len(plan.study.arms)

    def may_prune(self, role: Role) -> bool:
        """A pruned trial says nothing to a design that needs all of it."""
        return self.stops_early and role == "selection"

    def likely_configs(self, plan: Plan) -> list[Values]:
        """Configs like those of the trials to come, to estimate their cost."""
        return list(plan.study.configs.values())

    def labels(self, study: StudyRecord) -> dict[str, str]:
        """An arm's name, or else the settings in which configs differ, written as a selector."""
        names = self._labelled_settings(study)
        labels: dict[str, str] = {}
        for arm in study.arms:
            for config_id in arm.configs:
                labels.setdefault(config_id, self._label(study, Side(config_id, arm), names))
        return labels

    def arm_label(self, study: StudyRecord, side: Side) -> str:
        return self._label(study, side, self._labelled_settings(study))

    def _labelled_settings(self, study: StudyRecord) -> list[str]:
        return [
            name
            for section in (self.spec.varied, self.spec.tune)
            for name in SETTINGS
            if name in section and len({c.get(name) for c in study.configs.values()}) > 1
        ]

    def _label(self, study: StudyRecord, side: Side, names: list[str]) -> str:
        values, arm = study.configs[side.config_id], side.arm and side.arm.name
        shown = (n for n in names if n in values and (not arm or n in self.spec.tune))
        selector = ",".join(f"{name}={show_value(values[name])}" for name in shown)
        if arm and selector:
            return f"{arm} ({selector})"
        return arm or selector or (side.config_id if self.is_adaptive else "base")

    # Comparisons

    def pairs(
        self, study: StudyRecord, ranking: Sequence[str], unranked: Sequence[str]
    ) -> list[Pair]:
        """`ranking` has the contenders, best first. `unranked` arms ended with no score to rank."""
        if not ranking:
            return []
        return [Pair(Side(config_id), Side(ranking[0])) for config_id in [*ranking[1:], *unranked]]

    def corrected_for(self, pairs: int) -> int:
        """How many comparisons share the 5%, where this many of `pairs` can be tested."""
        return all_pairs(pairs + 1)

    def describe_reference(self, label: str) -> str:
        """What all the comparisons are against, given the first one's second side."""
        return label

    def is_comparable(self, values: Values, axes: Collection[str]) -> bool:
        """Whether a config belongs in a view of these axes alone."""
        return True
