"""Which configs each of a report's figures and tables shows."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from study.analysis.results import Config, Results
from study.metrics.pareto import pareto_front
from study.spec.measures import higher_is_better

_MOST_FEATURED = 6


def featured(results: Results, picked: Config | None) -> list[Config]:
    """The pick, the best of each attention type, and the next best: what a figure can hold."""
    contenders = results.contenders
    best_of_each = {config.values["attention"]: config for config in reversed(contenders)}
    first = [c for c in contenders if picked and c.config_id == picked.config_id]
    chosen = [*dict.fromkeys([*first, *best_of_each.values(), *contenders])][:_MOST_FEATURED]
    return [config for config in contenders if config in chosen]


def front(results: Results, metrics: Sequence[str]) -> list[Config]:
    """The Pareto front. A config on its selection seed can join it, but can displace no mean."""
    configs = [c for c in results.leaderboard if all(c.scores(metric) for metric in metrics)]
    scores = {
        c.config_id: [higher_is_better(results.measures[m], c.mean(m)) for m in metrics]
        for c in configs
    }
    unbiased = {c.config_id: scores[c.config_id] for c in configs if not c.is_biased}
    on_front = pareto_front(scores) | pareto_front(unbiased)
    return [config for config in configs if config.config_id in on_front]


def best_by_attention_and_score(results: Results) -> dict[tuple[str, str], Config]:
    best: dict[tuple[str, str], Config] = {}
    for config in results.leaderboard:
        values = config.values
        if "score" in values:
            best.setdefault((values["attention"], values["score"]), config)
    return best


def by_window(results: Results) -> dict[tuple[Any, ...], dict[int, Config]]:
    """Configs that differ in their window alone, under the values of the other axes."""
    others = [name for name in results.spec.varied if name != "window"]
    lines: dict[tuple[Any, ...], dict[int, Config]] = defaultdict(dict)
    for config in results.leaderboard:
        if "window" in config.values:
            key = tuple(config.values.get(name) for name in others)
            lines[key].setdefault(config.values["window"], config)
    return dict([(key, line) for key, line in lines.items() if len(line) > 1][:_MOST_FEATURED])
