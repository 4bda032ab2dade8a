"""A study's verdicts: those that its design asks for, the secondary ones, and any other."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import NamedTuple

from study.analysis.comparing.judging import Judge
from study.analysis.comparing.matching import Matched
from study.analysis.comparing.questions import Contrast, Contrasts
from study.analysis.comparing.samples import SampleReader, Scope
from study.analysis.comparing.settling import Settlement, looks, settle
from study.analysis.results import Baseline, Config, Results, System
from study.planning.designs.base import Pair, Side, all_pairs
from study.spec.measures import ALIGNMENT_METHODS
from study.stats.verdicts import Verdict

_USE_SETTLE = "Use `settle` for more seeds: adding them by hand gives false verdicts."
_SAME_SENTENCES = "These sentences also chose the best config, which biases this in its favour."


class Comparison(NamedTuple):
    a: System
    b: System
    scope: Scope
    result: Verdict
    pair: Pair | None = None  # where the design asks for it
    is_on_selection_set: bool = False


class Effect(NamedTuple):
    matched: Matched
    scope: Scope
    result: Verdict


class Comparisons:
    def __init__(self, results: Results) -> None:
        self.results, spec = results, results.spec
        self.scope = Scope.of("test_bleu", spec.verdict_sets)
        self.margin = spec.settle.margin if spec.settle else None
        self.looks = len(looks(spec))
        usual = [self.scope, Scope.of(results.objective), *self.secondary_scopes]
        self.reader = SampleReader(
            results.store.trials, results.dataset, results.user_scores, usual
        )
        self._judges: dict[Scope, Judge] = {}

    @cached_property
    def secondary_scopes(self) -> list[Scope]:
        corpus = self.results.study.corpus
        singles = [Scope("test_bleu", (name,)) for name in corpus.test_sets]
        scopes = [Scope(metric, self.scope.sets) for metric in self._test_metrics[1:]]
        scopes += [scope for scope in singles if scope != self.scope]
        return scopes + [Scope.of(name) for name in ALIGNMENT_METHODS if corpus.links_kind]

    @cached_property
    def settlement(self) -> Settlement:
        rule = self.results.spec.settle
        return settle(self.results, self.reader, rule) if rule else Settlement()

    @cached_property
    def planned(self) -> list[Comparison]:
        comparisons = []
        for pair, contrast in self._contrasts.pairs:
            a, b, result = self.config_of(pair.a), self.config_of(pair.b), self._primary(contrast)
            comparisons.append(self._marked(Comparison(a, b, self.scope, result, pair)))
        return comparisons

    @cached_property
    def effects(self) -> list[Effect]:
        return [
            Effect(matched, self.scope, self._primary(contrast))
            for matched, contrast in self._contrasts.effects
        ]

    @cached_property
    def secondary(self) -> list[Comparison]:
        """The planned pairs on other metrics, and on each test set alone."""
        return [
            self._compare(each.a, each.b, scope, self._contrasts.comparisons)
            for scope, each in product(self.secondary_scopes, self.planned)
            if each.a.has(scope.metric, scope.sets) and each.b.has(scope.metric, scope.sets)
        ]

    @cached_property
    def against_baselines(self) -> list[Comparison]:
        return [
            self._compare(config, baseline, scope, self._with_baselines)
            for baseline in self.results.baselines.values()
            for scope in self._scopes_of(baseline)
            for config in self.results.contenders
            if config.has(scope.metric, scope.sets) and baseline.has(scope.metric, scope.sets)
        ]

    def config_of(self, side: Side) -> Config:
        results = self.results
        config = results.configs[side.config_id]
        if side.arm is None:
            return config
        return replace(config, label=results.design.arm_label(results.study, side))

    def default_sets(self, *systems: System) -> tuple[str, ...]:
        """The verdict sets, as far as a baseline has them, or else all the sets that it has."""
        for sets in (self.scope.sets, self.results.study.corpus.test_sets):
            baselines = [system for system in systems if isinstance(system, Baseline)]
            if shared := [name for name in sets if all(name in b.sets for b in baselines)]:
                return tuple(shared)
        return self.scope.sets

    def between(self, a: System, b: System, scope: Scope) -> Comparison:
        """As in the report, if it is there."""
        contrast = self._contrasts.between(a.config_id, b.config_id)
        planned = {each for _, each in self._contrasts.pairs}
        is_planned = bool({contrast, contrast.reversed()} & planned)
        if is_planned and scope == self.scope:
            return self._marked(Comparison(a, b, scope, self._primary(contrast)))
        count = contrast.comparisons
        if isinstance(a, Baseline) or isinstance(b, Baseline):
            count = self._with_baselines
        elif not is_planned:
            count = max(count, all_pairs(len(self.results.contenders)))
        return self._compare(a, b, scope, count)

    def with_the_first(self, configs: Sequence[Config]) -> dict[Config, Verdict]:
        """On the objective, so that the test set has no part in finding ties."""
        scope, count = Scope.of(self.results.objective), all_pairs(len(configs))
        judge = self.judge(scope)
        if configs[0].role == "confirm":
            everyone = [*self.results.configs.values(), *configs]
            judge = Judge(self.reader, scope, self.results.measures, everyone, configs[0], None)
        return {c: judge.verdict([(1, c), (-1, configs[0])], count) for c in configs[1:]}

    def judge(self, scope: Scope) -> Judge:
        if scope not in self._judges:
            configs, reference = self.results.configs.values(), self._contrasts.reference
            self._judges[scope] = Judge(
                self.reader, scope, self.results.measures, configs, reference, self.margin
            )
        return self._judges[scope]

    def mean(self, system: System, scope: Scope) -> float | None:
        """Over all its seeds, on the pooled sets."""
        if not system.has(scope.metric, scope.sets):
            return None
        return float(self.reader.sample(system, scope).scores.mean())

    @cached_property
    def _contrasts(self) -> Contrasts:
        return Contrasts(self.results)

    @property
    def _test_metrics(self) -> list[str]:
        return [f"test_{name}" for name in ("bleu", "chrf", *self.results.spec.metrics)]

    @property
    def _with_baselines(self) -> int:
        return max(1, len(self.results.contenders) * len(self.results.baselines))

    def _scopes_of(self, baseline: Baseline) -> Iterator[Scope]:
        sets = self.default_sets(baseline)
        yield from (Scope(metric, sets) for metric in self._test_metrics)
        yield from (Scope("test_bleu", (name,)) for name in baseline.sets if (name,) != sets)

    def _primary(self, contrast: Contrast) -> Verdict:
        if (result := self.settlement.verdict(contrast)) is None:
            terms = [(weight, self.results.configs[key]) for weight, key in contrast.terms]
            result = self.judge(self.scope).verdict(terms, contrast.comparisons * self.looks)
        if result.verdict != "inconclusive" or result.difference is None or result.sentences_needed:
            return result
        if self.margin is None:
            return result.noting(_USE_SETTLE)
        if self.settlement.is_open(contrast) or not self.settlement.verdict(contrast):
            return result.noting("Still open: the study has seeds left to train.")
        return result.noting("`settle` ended at max_seeds.")

    def _compare(self, a: System, b: System, scope: Scope, count: int) -> Comparison:
        result = self.judge(scope).verdict([(1, a), (-1, b)], count * self.looks)
        if result.seeds_needed and self.margin is None:
            result = result.noting(_USE_SETTLE)
        return self._marked(Comparison(a, b, scope, result))

    def _marked(self, comparison: Comparison) -> Comparison:
        """Marks a verdict on sentences that had a part in choosing."""
        texts, objectives = self.results.study.corpus.texts, self.results.spec.objective
        choosing = {"valid", *(name for each in objectives for name in Scope.of(each).sets)}
        sources = {texts.get(f"{name}.source") for name in choosing}
        if any(texts.get(f"{name}.source") in sources for name in comparison.scope.sets):
            result = comparison.result.noting(_SAME_SENTENCES)
            return comparison._replace(result=result, is_on_selection_set=True)
        return comparison
