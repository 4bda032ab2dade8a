"""A study's one answer. The terminal, the report, `pick`, `export` and Python all show this."""

from functools import cached_property

from study.analysis.advice.left_out import left_out
from study.analysis.advice.warnings import about_config, about_settling, about_study
from study.analysis.comparing.comparisons import Comparisons
from study.analysis.comparing.interactions import Interaction
from study.analysis.comparing.questions import Verdicts
from study.analysis.picking import NothingToPick, Pick, Requirements
from study.analysis.results import Config, Results
from study.analysis.views.data_size import SizeCurve, size_curves
from study.stats.verdicts import Verdict
from study.store.records import PickRequest


class Findings:
    """Each part is worked out when it is first asked for."""

    def __init__(self, results: Results, request: PickRequest) -> None:
        self.results, self.request = results, request
        self.requirements = Requirements(results.spec, request)
        self.comparisons = Comparisons(results)

    @property
    def pick(self) -> Pick | None:
        return self._pick if isinstance(self._pick, Pick) else None

    @property
    def why_no_pick(self) -> str | None:
        return None if isinstance(self._pick, Pick) else str(self._pick)

    def require_pick(self) -> Pick:
        if isinstance(self._pick, NothingToPick):
            raise self._pick
        return self._pick

    @property
    def verdicts(self) -> Verdicts:
        return self.comparisons.planned

    @property
    def effects(self) -> Verdicts:
        return self.comparisons.effects

    @property
    def interactions(self) -> dict[Interaction, Verdict]:
        return self.comparisons.interactions

    @cached_property
    def answers(self) -> Verdicts:
        """The verdicts that answer the study's question.

        A design that changes no one thing at a time has its configs' verdicts. An effect that
        depends on another axis is given at each of its values, since their mean would mislead.
        """
        split = self.comparisons.simple_effects
        asked = (self.changes or self.verdicts).items()
        return {q: v for each, result in asked for q, v in split.get(each, {each: result}).items()}

    @property
    def diverged(self) -> list[Config]:
        """The arms of which every seed diverged."""
        return [config for config in self.results.unranked if config.always_diverged]

    @property
    def changes(self) -> Verdicts:
        """What each axis or step did to the test score, in the order of the design."""
        return {
            each: result for each, result in (self.effects | self.verdicts).items() if each.name
        }

    @cached_property
    def size_curves(self) -> list[SizeCurve]:
        return size_curves(self.comparisons)

    @property
    def trials_left(self) -> int:
        """Without those that `settle` may yet ask for."""
        study = self.results.study
        planned = {(trial.config_id, trial.seed) for trial in study.trials.values()}
        unplanned = len(set(self.comparisons.settlement.missing) - planned)
        return len(study.trials) + study.trials_to_come + unplanned - len(self.results.records)

    @cached_property
    def left_out(self) -> list[str]:
        """What earlier runs finished and this one lacks, and how to get it back."""
        return left_out(self.results)

    @cached_property
    def warnings(self) -> list[str]:
        on_verdicts = about_settling(self.results, self.comparisons.settlement)
        on_pick = self.warnings_on(self.pick.config if self.pick else None)
        return self.left_out + on_verdicts + on_pick

    def warnings_on(self, config: Config | None) -> list[str]:
        """The reasons to doubt this config's scores."""
        own = about_config(self.results, config) if config else []
        return about_study(self.results, self.trials_left) + own

    @cached_property
    def _pick(self) -> Pick | NothingToPick:
        try:
            return Pick(self.comparisons, self.requirements, self.request.margin)
        except NothingToPick as refusal:
            return refusal
