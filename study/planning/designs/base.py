"""What every design does: check its sections and make its arms."""

import logging
import random
from abc import ABC, abstractmethod
from typing import ClassVar

from study.planning.plan import Plan
from study.spec.defaults import CONSTRAINED, Defaults
from study.spec.schema import StudySpec
from study.spec.settings import SETTINGS, show_value
from study.spec.space import MOST_CONFIGS, Range, Space, Values
from study.spec.yaml_source import Key, YamlSource

log = logging.getLogger(__name__)
MOST_TRIALS = 100_000


class Design(ABC):
    takes_ranges: ClassVar[bool] = False
    takes_steps: ClassVar[bool] = False

    def __init__(self, spec: StudySpec, defaults: Defaults) -> None:
        self.spec, self.defaults = spec, defaults
        self.space = Space(spec.base, spec.space, defaults)

    # Sections

    def check(self, source: YamlSource) -> None:
        self._check_sections(source)
        self._check_arms(source)
        self._check_has_aer(source)
        self._explain_combinations_without_meaning(source)
        self._warn_of_unused_settings(source)
        configs, seeds = self._count_configs(source), len(self.spec.seeds)
        if configs > MOST_CONFIGS or (
            not self.spec.kind.is_adaptive and configs * seeds > MOST_TRIALS
        ):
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
        return [Space(self.spec.base, self.spec.space | self.spec.tune, self.defaults)]

    def _check_has_aer(self, source: YamlSource) -> None:
        attentions = [value for _, value in self.spec.mentions("attention")]
        attentions += [parent["attention"] for parent in self.defaults.parents.values()]
        if self.spec.has_verdicts_on_aer and "none" in attentions:
            raise source.error(
                ["verdict_metric"],
                "a model with `attention: none` has no AER. Take it out of the study, or remove "
                "verdict_metric, which leaves AER among the secondary verdicts.",
            )

    def _check_sections(self, source: YamlSource) -> None:
        spec = self.spec
        if spec.steps and not self.takes_steps:
            raise source.error(["steps"], "steps belong to a ladder. Write `design: ladder`.")
        if spec.early_stopping and not spec.stops_early:
            raise source.error(
                ["early_stopping"],
                "only a search with one validation objective, and no requirement on a cost other "
                "than parameters, can stop trials early. This study's objective is "
                f"{' and '.join(spec.objective)}. Remove this line.",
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
                ["design"], f"the space is empty. Give the {self.spec.design} some to vary."
            )

    def _explain_combinations_without_meaning(self, source: YamlSource) -> None:
        """They are left out, unless an arm or the whole space would be left with no config."""
        examples: dict[str, str] = {}
        for space in self.spaces():
            axes = {name: axis for name, axis in space.axes.items() if name in CONSTRAINED}
            part = Space(space.base, axes, self.defaults)
            draws = map(part.draw, [random.Random(0)] * MOST_CONFIGS)
            points = [*(part.points() if part.size() <= MOST_CONFIGS else draws)]
            reasons = [*map(self.defaults.why_no_config, points)]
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
    def fewest_seeds(self) -> int:
        """A verdict needs two, apart from one that is used for selection."""
        return 3 if self.spec.kind.is_adaptive or self.spec.tune else 2

    def most_contenders(self, plan: Plan) -> int:
        return len(plan.study.arms)

    def likely_configs(self, plan: Plan) -> list[Values]:
        """Configs like those of the trials to come, to estimate their cost."""
        return [config.values for config in plan.study.configs.values()]
