"""The comparisons and effects that a design asks for, each as a weighted sum of configs' means."""

from collections import Counter
from typing import NamedTuple

from study.analysis.comparing.matching import Matched, matched_contrasts
from study.analysis.results import Results
from study.planning.designs.base import Pair


class Contrast(NamedTuple):
    terms: tuple[tuple[float, str], ...]  # a weight for each config's id
    comparisons: int  # how many share the 5%, at one look

    def reversed(self) -> "Contrast":
        return self._replace(terms=tuple((-w, config_id) for w, config_id in self.terms[::-1]))


class Contrasts:
    def __init__(self, results: Results) -> None:
        design, configs = results.design, results.configs
        ranking, unranked = (
            [config.config_id for config in group]
            for group in (results.contenders, results.unranked)
        )
        pairs = design.pairs(results.study, ranking, unranked)
        against = Counter(pair.b.config_id for pair in pairs).most_common(1)
        # The config that several others are compared with.
        self.reference = next((configs[key] for key, count in against if count > 1), None)
        standing = {*ranking, *unranked} if design.has_effects else ()
        in_plan_order = [
            config for key, config in configs.items() if key in standing and config.trials
        ]
        matches = [*matched_contrasts(in_plan_order, results.spec.varied)]
        tested = sum(all(configs[side.config_id].trials for side in pair[:2]) for pair in pairs)
        self.comparisons = for_effects = design.corrected_for(tested)
        # Effects over several pairs are further chances of a false verdict, and take half.
        if any(matched.pairs > 1 for matched in matches):
            self.comparisons, for_effects = 2 * self.comparisons, 2 * len(matches)
        self.pairs: list[tuple[Pair, Contrast]] = [
            (pair, self.between(pair.a.config_id, pair.b.config_id)) for pair in pairs
        ]
        self.effects: list[tuple[Matched, Contrast]] = [
            (matched, Contrast(tuple((w, c.config_id) for w, c in matched.weights), for_effects))
            for matched in matches
        ]

    def between(self, a: str, b: str) -> Contrast:
        return Contrast(((1.0, a), (-1.0, b)), self.comparisons)

    def all(self) -> list[Contrast]:
        return [contrast for _, contrast in (*self.pairs, *self.effects)]
