"""A study's records, gathered by config and ranked."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, stdev
from typing import Any, Self

from study.planning.designs import design_of
from study.spec.measures import higher_is_better
from study.store.datasets import Dataset
from study.store.records import Role, StudyRecord, TrialRecord
from study.store.store import Store


@dataclass(frozen=True, eq=False)
class Config:
    config_id: str
    label: str
    values: dict[str, Any]
    trials: list[TrialRecord]  # the completed ones that its scores rest on
    role: Role  # theirs
    diverged: int = 0

    @property
    def is_biased(self) -> bool:
        """Whether its scores are from the seed that was used for selection."""
        return self.role == "selection"

    @property
    def always_diverged(self) -> bool:
        return bool(self.diverged) and not self.trials

    def has(self, metric: str, sets: Sequence[str]) -> bool:
        return bool(self.scores(metric))

    def scores(self, metric: str) -> list[float]:
        return [record.metrics[metric] for record in self.trials if metric in record.metrics]

    def mean(self, metric: str) -> float | None:
        return fmean(scores) if (scores := self.scores(metric)) else None

    def std(self, metric: str) -> float | None:
        return stdev(scores) if len(scores := self.scores(metric)) > 1 else None


@dataclass(frozen=True, eq=False)
class Baseline:
    """Another system, known only by its translations."""

    label: str
    runs: list[str]  # the key of each seed's output
    sets: list[str]
    unscored: set[str]  # the user's metrics whose stored scores are missing or damaged

    @property
    def config_id(self) -> str:
        return self.label

    def has(self, metric: str, sets: Sequence[str]) -> bool:
        is_scored = metric.startswith("test_") and metric.removeprefix("test_") not in self.unscored
        return is_scored and set(sets) <= set(self.sets)


System = Config | Baseline


class Results:
    def __init__(
        self, store: Store, study: StudyRecord, records: Mapping[str, TrialRecord]
    ) -> None:
        self.store, self.study, self.spec = store, study, study.spec
        self.name, self.objective = study.spec.name, study.spec.objective[0]
        self.design = design_of(study.spec)
        self.records = {
            trial_id: record
            for trial_id, planned in study.trials.items()
            if (record := records.get(trial_id))
            and (record.status != "pruned" or self.design.may_prune(planned.role))
        }
        self.dataset = Dataset(store.files, study.corpus)
        self.measures, self.user_scores = study.spec.measures, store.user_scores(study)
        self.labels = self.design.labels(study)
        self._by_config: dict[tuple[str, Role], list[TrialRecord]] = defaultdict(list)
        for trial_id, record in self.records.items():
            self._by_config[record.task.config_id, study.trials[trial_id].role].append(record)
        self.configs = {}
        for config_id in study.configs:
            config = self.on_seeds(config_id, "verdict")
            has_fair_seeds = config.trials or config.diverged
            self.configs[config_id] = (
                config if has_fair_seeds else self.on_seeds(config_id, "selection")
            )

    @classmethod
    def load(cls, store: Store, name: str) -> Self:
        study = store.study(name)
        return cls(store, study, store.records_of(study))

    def limited_to(self, seeds: Mapping[str, Collection[int]]) -> "Results":
        """With only these seeds of each config."""
        kept = {key: r for key, r in self.records.items() if r.task.seed in seeds[r.task.config_id]}
        return Results(self.store, self.study, kept)

    def ranked(self, configs: Iterable[Config], metric: str | None = None) -> list[Config]:
        """Best first, by default on the objective. A tie goes to the smaller model, then by id."""

        def rank(config: Config) -> tuple[float, float, str]:
            score, size = (
                higher_is_better(self.measures[name], config.mean(name))
                for name in (metric or self.objective, "parameters")
            )
            return -round(score, 9), -size, config.config_id

        return sorted(configs, key=rank)

    def on_seeds(self, config_id: str, role: Role) -> Config:
        records = self._by_config[config_id, role]
        completed = [record for record in records if record.status == "completed"]
        diverged = sum(record.status == "diverged" for record in records)
        values = self.study.configs[config_id]
        return Config(config_id, self.labels[config_id], values, completed, role, diverged)

    @cached_property
    def baselines(self) -> dict[str, Baseline]:
        return {
            name: Baseline(name, runs, [*self.spec.baselines[name]], self.user_scores.missing(runs))
            for name, runs in self.study.baselines.items()
        }

    @cached_property
    def contenders(self) -> list[Config]:
        """The configs that stand for their arms, best on validation first.

        Scores from the seed that was used for selection are ranked only if no other seeds are in.
        """
        chosen = {arm.chosen for arm in self.study.arms}
        scored = [config for config in self.configs.values() if config.scores(self.objective)]
        standing = [config for config in scored if config.config_id in chosen] or scored
        fair = [config for config in standing if not config.is_biased]
        return self.ranked(fair if fair and len(self.spec.seeds) > 1 else standing)

    @cached_property
    def unranked(self) -> list[Config]:
        """Those of arms that ended with no score to rank: they diverged, or lack the objective."""
        configs = []
        for arm in self.study.arms:
            own = [self.configs[key] for key in ([arm.chosen] if arm.chosen else arm.configs)]
            lacks_objective = arm.chosen and own[0].trials and not own[0].scores(self.objective)
            if lacks_objective or all(config.always_diverged for config in own):
                configs.append(own[0])
        return [*dict.fromkeys(configs)]

    @cached_property
    def leaderboard(self) -> list[Config]:
        """The contenders, and below them the others that have scores."""
        leading = set(self.contenders)
        rest = (c for c in self.configs.values() if c.trials and c not in leading)
        return self.contenders + self.ranked(rest)

    def details(self, name: str) -> list[str]:
        return sorted({r.details[name] for r in self.records.values() if name in r.details})
