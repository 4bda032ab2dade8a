"""A study's one answer. The terminal, the report, `pick`, `export` and Python all show this."""

from functools import cached_property
from typing import NamedTuple, Self

from study.analysis.comparisons import Comparison, Comparisons, Effect
from study.analysis.left_out import left_out
from study.analysis.picking import NothingToPick, Pick
from study.analysis.requirements import Requirement
from study.analysis.results import Config, Results
from study.analysis.statistics import Verdict
from study.analysis.warnings import about_config, about_study
from study.spec.settings import show_value
from study.store.records import PickRequest
from study.store.store import Store


class Change(NamedTuple):
    """What one axis or step did to test BLEU."""

    topic: str
    description: str
    result: Verdict


class Findings:
    """Each part is worked out when it is first asked for."""

    def __init__(self, results: Results, request: PickRequest) -> None:
        self.results, self.request = results, request
        self.requirements = [*map(Requirement.parse, request.requirements)]
        self.comparisons = Comparisons(results)

    @classmethod
    def load(cls, store: Store, name: str) -> Self:
        return cls(Results.load(store, name), store.last_pick(name))

    @property
    def ranking(self) -> list[Config]:
        return self.results.contenders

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
    def verdicts(self) -> list[Comparison]:
        return self.comparisons.planned

    @property
    def effects(self) -> list[Effect]:
        return self.comparisons.effects

    @property
    def diverged(self) -> list[Config]:
        """The arms of which every seed diverged."""
        return [config for config in self.results.unranked if config.always_diverged]

    @cached_property
    def changes(self) -> list[Change]:
        """The largest first."""
        changes = [
            Change(
                m.axis, f"{m.axis}={show_value(m.level)} against {show_value(m.reference)}", result
            )
            for m, result in self.effects
        ] + [
            Change(each.topic, f"{each.a.label} against {each.b.label}", each.result)
            for each in self.verdicts
            if each.topic and each.result.difference is not None
        ]
        return sorted(changes, key=lambda change: -abs(change.result.difference or 0))

    @property
    def significant_changes(self) -> list[Change]:
        return [change for change in self.changes if change.result.verdict != "inconclusive"]

    @property
    def topics_that_matter(self) -> list[str]:
        return [*dict.fromkeys(change.topic for change in self.significant_changes)]

    @property
    def open_topics(self) -> list[str]:
        topics = dict.fromkeys(change.topic for change in self.changes)
        return [topic for topic in topics if topic not in self.topics_that_matter]

    @cached_property
    def left_out(self) -> list[str]:
        """What earlier runs finished and this one lacks, and how to get it back."""
        return left_out(self.results)

    @cached_property
    def warnings(self) -> list[str]:
        return self.left_out + self.warnings_on(self.pick.config if self.pick else None)

    def warnings_on(self, config: Config | None) -> list[str]:
        """The reasons to doubt this config's scores."""
        return about_study(self.results) + (about_config(self.results, config) if config else [])

    @cached_property
    def _pick(self) -> Pick | NothingToPick:
        try:
            return Pick(self.comparisons, self.requirements, self.request.margin)
        except NothingToPick as refusal:
            return refusal
