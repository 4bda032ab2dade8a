"""Comparing the winners of several studies."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

from study.analysis.comparisons import VERDICT_METRIC, Comparison, all_pairs, compare
from study.analysis.results import Results
from study.analysis.statistics import SeedNoise


def obstacle(one: Results, other: Results) -> str | None:
    """Why two studies' scores cannot be compared, if they cannot."""
    if one.study.corpus.digest != other.study.corpus.digest:
        texts = one.study.corpus.texts, other.study.corpus.texts
        names = {name.split(".")[0] for name in texts[0] if texts[0][name] != texts[1].get(name)}
        if differing := sorted(names & {"train", "valid", "test"}):
            return f"they use different data ({', '.join(differing)})"
    signatures = one.details("bleu_signature"), other.details("bleu_signature")
    if all(signatures) and signatures[0] != signatures[1]:
        return "they have different BLEU signatures"
    return None


def between_winners(studies: Sequence[Results]) -> tuple[list[Comparison], list[str]]:
    comparisons, refusals = [], []
    for one, other in combinations(studies, 2):
        if reason := obstacle(one, other):
            refusals.append(f"{one.name} and {other.name} are not compared: {reason}.")
        elif one.contenders and other.contenders:
            # Studies can share configs, and even trials, which must count once.
            configs = one.configs | other.configs
            noise = SeedNoise.pooled(config.scores(VERDICT_METRIC) for config in configs.values())
            a, b = one.contenders[0], other.contenders[0]
            samples = one.sample(a, VERDICT_METRIC), other.sample(b, VERDICT_METRIC)
            # Each winner had its pick of lucky seeds, as in a grid of all their contenders.
            count = all_pairs(sum(len(results.contenders) for results in studies))
            named = (
                replace(a, label=f"{one.name}: {a.label}"),
                replace(b, label=f"{other.name}: {b.label}"),
            )
            comparisons.append(compare(*named, VERDICT_METRIC, samples, noise, count))
    return comparisons, refusals
