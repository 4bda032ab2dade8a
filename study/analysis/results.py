"""A study's records, gathered by config and ranked."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean, stdev
from typing import Any, Protocol

from study.analysis.labels import arm_label, labels_of
from study.data.pairs import Pairs
from study.metrics.aggregate import Array
from study.spec.measures import AER_METRICS, higher_is_better, measure_title
from study.store.outputs import Outputs
from study.store.records import Arm, ConfigData, Role, StudyRecord, TrialRecord

LEAST_BLEU, _LEAST_CHRF = 5, 60  # of a model that translates at all


class Reader(Protocol):
    """All that analysis needs besides a study's plan and records. A baseline is named by a key."""

    def pairs(self, split: str) -> Pairs: ...
    def unnormalized_references(self, split: str) -> list[list[str]]: ...
    def translations(self, record: TrialRecord) -> Outputs: ...
    def statistics(self, origin: TrialRecord | str) -> dict[str, Array]: ...
    def unscored(self, baseline_keys: list[str]) -> set[str]: ...
    def history(self) -> list[StudyRecord]: ...
    def records(self, trial_ids: Collection[str]) -> dict[str, TrialRecord]: ...


@dataclass(frozen=True, eq=False)
class Config:
    config_id: str
    label: str
    values: dict[str, Any]
    data: ConfigData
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

    @property
    def fails(self) -> bool:
        """chrF too, since BLEU can be 0 for good translations of very short sentences."""
        bleu, chrf = self.mean("test_bleu"), self.mean("test_chrf")
        return bleu is not None and bleu < LEAST_BLEU and (chrf or 0) < _LEAST_CHRF

    @property
    def parent(self) -> str | None:
        return self.values["start_from"] if self.data.parent else None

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
    parent: str | None = None  # its own name, if it is an export that configs start from

    @property
    def config_id(self) -> str:
        return self.label

    def has(self, metric: str, sets: Sequence[str]) -> bool:
        is_scored = metric.startswith("test_") and metric.removeprefix("test_") not in self.unscored
        return is_scored and set(sets) <= set(self.sets)


System = Config | Baseline


class Results:
    def __init__(
        self, study: StudyRecord, records: Mapping[str, TrialRecord], reader: Reader
    ) -> None:
        self.study, self.spec, self.reader = study, study.spec, reader
        self.name, self.objective = study.spec.name, study.spec.objective[0]
        self.records = {
            trial_id: record
            for trial_id, planned in study.trials.items()
            if (record := records.get(trial_id))
            and (record.status != "pruned" or study.may_prune(planned.role))
        }
        self.measures, self.labels = study.spec.measures, labels_of(study)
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

    @property
    def translation_metric(self) -> str:
        """That of verdicts on test sets, which under an AER are secondary or against baselines."""
        chooser = self.study.defaults if self.spec.has_verdicts_on_aer else self.spec
        return chooser.verdict_metric

    @property
    def shown_aer(self) -> str:
        """For where there is room for only one."""
        asked = (self.spec.verdict_metric, *self.spec.objective)
        return next((name for name in asked if name in AER_METRICS), "aer")

    @property
    def ranked_on(self) -> str:
        """To follow "best on"."""
        is_validation = self.objective.startswith("valid_")
        return "validation" if is_validation else measure_title(self.objective)

    def limited_to(self, seeds: Mapping[str, Collection[int]]) -> "Results":
        """With only these seeds of each config."""
        kept = {key: r for key, r in self.records.items() if r.task.seed in seeds[r.task.config_id]}
        return Results(self.study, kept, self.reader)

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
        planned, label = self.study.configs[config_id], self.labels[config_id]
        data = planned.data.forward  # a second training makes it no other model
        return Config(config_id, label, planned.values, data, completed, role, diverged)

    def of_arm(self, arm: Arm) -> Config:
        return replace(self.configs[arm.representative], label=arm_label(self.study, arm))

    def is_comparable(self, values: Mapping[str, Any], axes: Collection[str]) -> bool:
        """Whether a config belongs in a view of these axes alone.

        In an ablation its other axes must be as in the base, or the base would have more tries.
        """
        if self.spec.kind.reference != "base":
            return True
        changed = {name: values[name] for name in axes if name in values}
        meant: dict[str, Any] = self.study.defaults.resolve(self.spec.base | changed).applicable()
        # A corpus can lower train_pairs and vocab_size, so that no arm has what was asked for.
        if not self.study.corpus.mixture(meant["train_on"], meant["train_pairs"]).sample:
            meant["train_pairs"] = "all"
        return all(values.get(n) == meant.get(n) for n in self.spec.varied if n != "vocab_size")

    @cached_property
    def baselines(self) -> dict[str, Baseline]:
        corpus, baselines = self.study.corpus, {}
        for name, runs in self.study.baselines.items():
            parent = name if name in corpus.parents else None
            sets = [*(corpus.test_sets if parent else self.spec.baselines[name])]
            baselines[name] = Baseline(name, runs, sets, self.reader.unscored(runs), parent)
        return baselines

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

    @property
    def trials_failed(self) -> int:
        return sum(record.status == "failed" for record in self.records.values())

    def details(self, name: str) -> list[str]:
        return sorted({r.details[name] for r in self.records.values() if name in r.details})
