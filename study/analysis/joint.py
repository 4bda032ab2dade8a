"""The findings of several studies together."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

from study.analysis.comparisons import VERDICT_METRIC, Comparison, compare
from study.analysis.findings import Findings
from study.analysis.results import Results
from study.analysis.statistics import SeedNoise
from study.designs.base import all_pairs


class JointFindings:
    def __init__(self, studies: Sequence[Findings]) -> None:
        self.studies = studies
        self.name = "+".join(findings.results.name for findings in studies)
        self.between_picks: list[Comparison] = []
        self.refusals: list[str] = []
        for one, other in combinations(studies, 2):
            if reason := _obstacle(one.results, other.results):
                names = f"{one.results.name} and {other.results.name}"
                self.refusals.append(f"{names} are not compared: {reason}.")
            elif one.pick and other.pick:
                self.between_picks.append(self._compare_picks(one, other))

    def _compare_picks(self, one: Findings, other: Findings) -> Comparison:
        # Studies can share configs, and even trials, which must count once.
        configs = one.results.configs | other.results.configs
        noise = SeedNoise.pooled(config.scores(VERDICT_METRIC) for config in configs.values())
        a, b = one.require_pick().config, other.require_pick().config
        samples = one.results.sample(a, VERDICT_METRIC), other.results.sample(b, VERDICT_METRIC)
        # Each winner had its pick of lucky seeds, as in a grid of all their contenders.
        count = all_pairs(sum(len(findings.ranking) for findings in self.studies))
        named = (
            replace(a, label=f"{one.results.name}: {a.label}"),
            replace(b, label=f"{other.results.name}: {b.label}"),
        )
        return compare(*named, VERDICT_METRIC, samples, noise, count)


def _obstacle(one: Results, other: Results) -> str | None:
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
