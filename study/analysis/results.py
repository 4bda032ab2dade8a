"""A study's records, gathered by config."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, stdev
from typing import Any

from study.analysis.labels import config_labels
from study.analysis.statistics import Sample, SeedNoise
from study.metrics.aggregate import FROM_SENTENCES
from study.spec.measures import MEASURES
from study.store.datasets import Dataset
from study.store.records import Role, TrialRecord
from study.store.store import Store


@dataclass(frozen=True, eq=False)
class Config:
    config_id: str
    label: str
    values: dict[str, Any]
    judged: list[TrialRecord]  # the completed trials that its scores rest on
    role: Role  # theirs
    diverged: int = 0

    def scores(self, metric: str) -> list[float]:
        return [record.metrics[metric] for record in self.judged if metric in record.metrics]

    def mean(self, metric: str) -> float | None:
        return fmean(scores) if (scores := self.scores(metric)) else None

    def spread(self, metric: str) -> float | None:
        return stdev(scores) if len(scores := self.scores(metric)) > 1 else None


def ranked(configs: Sequence[Config], metric: str) -> list[Config]:
    """Best first. An exact tie goes to the smaller model, and then to the lower id."""

    def rank(config: Config) -> tuple[bool, float, float, str]:
        mean = config.mean(metric)
        score = -MEASURES[metric].better * round(mean or 0.0, 9)
        return mean is None, score, config.mean("parameters") or 0.0, config.config_id

    return sorted(configs, key=rank)


class Results:
    def __init__(self, store: Store, name: str) -> None:
        self.store, self.name = store, name
        self.study = store.study(name)
        self.spec, self.objective = self.study.spec, self.study.spec.objective[0]
        self.records = store.records_of(self.study)
        self.dataset = Dataset(store.files, self.study.corpus)
        self.labels = config_labels(self.study)
        self._by_config: dict[tuple[str, Role], list[TrialRecord]] = defaultdict(list)
        for trial_id, record in self.records.items():
            self._by_config[record.task.config_id, self.study.trials[trial_id].role].append(record)
        self.configs = {}
        for config_id in self.study.configs:
            config = self.on_seeds(config_id, "verdict")
            has_fair_seeds = config.judged or config.diverged
            self.configs[config_id] = (
                config if has_fair_seeds else self.on_seeds(config_id, "selection")
            )
        self._samples: dict[tuple[Config, str], Sample] = {}

    def on_seeds(self, config_id: str, role: Role) -> Config:
        records = self._by_config[config_id, role]
        judged = [record for record in records if record.status == "completed"]
        diverged = sum(record.status == "diverged" for record in records)
        values = self.study.configs[config_id]
        return Config(config_id, self.labels[config_id], values, judged, role, diverged)

    @cached_property
    def contenders(self) -> list[Config]:
        """The configs that stand for their arms, best on validation first.

        Scores from the seed that won a place are ranked only if no other seeds are in.
        """
        chosen = {arm.chosen for arm in self.study.arms}
        scored = [config for config in self.configs.values() if config.scores(self.objective)]
        standing = [config for config in scored if config.config_id in chosen] or scored
        fair = [config for config in standing if config.role == "verdict"]
        return ranked((len(self.spec.seeds) > 1 and fair) or standing, self.objective)

    @cached_property
    def leaderboard(self) -> list[Config]:
        """The contenders, and below them the others that have scores."""
        leading = set(self.contenders)
        rest = [
            config for config in self.configs.values() if config.judged and config not in leading
        ]
        return self.contenders + ranked(rest, self.objective)

    def noise(self, metric: str) -> SeedNoise:
        return SeedNoise.pooled(config.scores(metric) for config in self.configs.values())

    def sample(self, config: Config, metric: str) -> Sample:
        if metric not in FROM_SENTENCES:
            return Sample(config.scores(metric))
        if (config, metric) not in self._samples:
            outputs = [self.store.trials.outputs(record, texts=False) for record in config.judged]
            for name in {metric, self.objective, "test_bleu"} & outputs[0].statistics.keys():
                statistics = [found.statistics[name] for found in outputs]
                self._samples[config, name] = Sample.from_sentences(
                    statistics, FROM_SENTENCES[name][1]
                )
        return self._samples[config, metric]

    def details(self, name: str) -> list[str]:
        return sorted({r.details[name] for r in self.records.values() if name in r.details})
