"""A study's verdicts: those that its design asks for, the secondary ones, and any other."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from study.analysis.comparing.caveats import with_caveats
from study.analysis.comparing.interactions import Interaction, interactions_of, simple_effects
from study.analysis.comparing.judging import Judge
from study.analysis.comparing.questions import Question, Questions, Verdicts, all_pairs
from study.analysis.comparing.samples import SampleReader, Scope
from study.analysis.comparing.settling import Settlement, looks, settle
from study.analysis.results import Baseline, Config, Results, System
from study.stats.corrections import Correction
from study.stats.verdicts import Verdict

_USE_SETTLE = "Add them with settle, not by hand."
_SAME_SENTENCES = "These sentences also chose the best config, which biases this in its favour."


class Comparisons:
    def __init__(self, results: Results) -> None:
        self.results, spec = results, results.spec
        self.scope = Scope.of_verdicts(spec)
        self.translation_scope = Scope.of(results.translation_metric, spec.verdict_sets)
        self.margin = spec.settle.margin if spec.settle else None
        self.looks = len(looks(spec))
        usual = [self.scope, Scope.of(results.objective), *self.secondary_scopes]
        self.reader = SampleReader(results.reader, spec, usual)
        self._judges: dict[Scope, Judge] = {}

    @cached_property
    def secondary_scopes(self) -> list[Scope]:
        corpus, main = self.results.study.corpus, self.translation_scope
        scopes = [Scope(metric, main.sets) for metric in self._test_metrics]
        scopes += [Scope(main.metric, (name,)) for name in corpus.test_sets]
        scopes += [Scope.of(name) for name in corpus.aer_metrics]
        return [scope for scope in dict.fromkeys(scopes) if scope != self.scope]

    @cached_property
    def settlement(self) -> Settlement:
        return settle(self.results, self.reader) if self.results.spec.settle else Settlement()

    @cached_property
    def planned(self) -> Verdicts:
        return {each: self._marked(each, self._primary(each)) for each in self._questions.pairs}

    @cached_property
    def effects(self) -> Verdicts:
        return {each: self._marked(each, self._primary(each)) for each in self._questions.effects}

    @cached_property
    def interactions(self) -> dict[Interaction, Verdict]:
        every = interactions_of(self.results, self._questions, self.scope)
        return {each: self._test(each.question) for each in every}

    @cached_property
    def simple_effects(self) -> dict[Question, Verdicts]:
        """In place of each effect that depends on another axis."""
        significant = (each for each, result in self.interactions.items() if result.is_significant)
        return {
            effect: {each: self._at_a_level(each) for each in parts}
            for effect, parts in simple_effects(self._questions, significant).items()
        }

    @cached_property
    def secondary(self) -> Verdicts:
        """The planned pairs on other metrics, and on each test set alone."""
        scopes, pairs = self.secondary_scopes, self._questions.pairs
        return self._where_scored(replace(each, scope=scope) for scope in scopes for each in pairs)

    @cached_property
    def against_baselines(self) -> Verdicts:
        return self._where_scored(
            Question.between(config, baseline, scope, self._with_baselines)
            for baseline in self.results.baselines.values()
            for scope in self._scopes_of(baseline)
            for config in self.results.contenders
        )

    @cached_property
    def against_parents(self) -> Verdicts:
        """Each fine-tuned config against its own parent, on each test set."""
        return {
            each: result
            for each, result in self.against_baselines.items()
            if each.b.parent
            and each.a.parent == each.b.parent
            and each.scope.metric == self.translation_scope.metric
            and len(each.scope.sets) == 1
        }

    def default_sets(self, *systems: System) -> tuple[str, ...]:
        """The verdict sets, as far as a baseline has them, or else all the sets that it has."""
        for sets in (self.translation_scope.sets, self.results.study.corpus.test_sets):
            baselines = [system for system in systems if isinstance(system, Baseline)]
            if shared := [name for name in sets if all(name in b.sets for b in baselines)]:
                return tuple(shared)
        return self.translation_scope.sets

    def between(self, a: System, b: System, scope: Scope) -> tuple[Question, Verdict]:
        """As in the report, if it is there."""
        question = Question.between(a, b, scope, self._questions.comparisons)
        planned = {each.key for each in self._questions.pairs}
        is_planned = bool({question.key, question.reversed().key} & planned)
        question = replace(
            question, shares_base=is_planned and self._questions.pairs[0].shares_base
        )
        if is_planned and scope == self.scope:
            return question, self._marked(question, self._primary(question))
        if isinstance(a, Baseline) or isinstance(b, Baseline):
            question = replace(question, comparisons=self._with_baselines)
        elif not is_planned:
            count = max(question.comparisons, all_pairs(len(self.results.contenders)))
            question = replace(question, comparisons=count)
        return question, self._other(question)

    def with_the_first(self, configs: Sequence[Config]) -> dict[Config, Verdict]:
        """On the objective, so that the test set has no part in finding ties."""
        scope, count = Scope.of(self.results.objective), all_pairs(len(configs))
        judge = self._judge(scope)
        if configs[0].role == "confirm":
            everyone = [*self.results.configs.values(), *configs]
            judge = Judge(self.reader, scope, everyone, configs[0])
        return {
            c: judge.verdict([(1, c), (-1, configs[0])], Correction.even(count))
            for c in configs[1:]
        }

    def interval(self, config: Config) -> Verdict:
        """Of its own score on the verdict sets, over seeds and sentences, and uncorrected."""
        return self._judge(self.scope).verdict([(1, config)], Correction.even(1))

    def mean(self, system: System, scope: Scope) -> float | None:
        """Over all its seeds, on the pooled sets."""
        if not system.has(scope.metric, scope.sets):
            return None
        return float(self.reader.sample(system, scope).scores.mean())

    def is_on_selection_set(self, scope: Scope) -> bool:
        """Whether its sentences had a part in choosing the best config."""
        texts, objectives = self.results.study.corpus.texts, self.results.spec.objective
        choosing = {"valid", *(name for each in objectives for name in Scope.of(each).sets)}
        sources = {texts.get(f"{name}.source") for name in choosing}
        return any(texts.get(f"{name}.source") in sources for name in scope.sets)

    def _judge(self, scope: Scope) -> Judge:
        if scope not in self._judges:
            configs, reference = self.results.configs.values(), self._questions.reference
            self._judges[scope] = Judge(self.reader, scope, configs, reference)
        return self._judges[scope]

    @cached_property
    def _questions(self) -> Questions:
        return Questions(self.results)

    @property
    def _test_metrics(self) -> list[str]:
        every = (f"test_{name}" for name in ("bleu", "chrf", *self.results.spec.metrics))
        return [*dict.fromkeys([self.translation_scope.metric, *every])]

    @property
    def _with_baselines(self) -> int:
        return max(1, len(self.results.contenders) * len(self.results.baselines))

    def _scopes_of(self, baseline: Baseline) -> Iterator[Scope]:
        sets, main = self.default_sets(baseline), self.translation_scope.metric
        yield from (Scope(metric, sets) for metric in self._test_metrics)
        yield from (Scope(main, (name,)) for name in baseline.sets if (name,) != sets)

    def _where_scored(self, questions: Iterable[Question]) -> Verdicts:
        scored = (q for q in questions if q.a.has(*q.scope) and q.b.has(*q.scope))
        return {question: self._other(question) for question in scored}

    def _test(self, question: Question) -> Verdict:
        """On all the seeds that its sides have, at whichever look they stopped."""
        level = question.level / self.looks
        correction = Correction(question.comparisons * self.looks, level, level)
        return self._judge(question.scope).verdict(question.terms, correction)

    def _primary(self, question: Question) -> Verdict:
        settled = self.settlement.verdict(question)
        result = settled or self._test(question)
        if result.verdict != "inconclusive" or result.difference is None or result.sentences_needed:
            return result
        if self.margin is None:
            if result.seeds_needed:
                return result.noting(_USE_SETTLE)
            spec = self.results.spec
            if not result.could_be_within(spec.usual_margin):
                return result
            # Its note, that seeds cannot tell the difference from 0, would mislead.
            margin = spec.show_margin(spec.usual_margin)
            note = f"With settle, more seeds could show that it is under {margin}."
            return replace(result, note=note).noting(result.note.partition(". ")[2])
        if self.settlement.is_open(question) or not settled:
            return result.noting("Still open: the study has seeds left to train.")
        return result.noting("The study ended at max_seeds.")

    def _at_a_level(self, effect: Question) -> Verdict:
        """A single pair has the verdict that it has everywhere else."""
        if effect.pairs == 1:
            return self.between(effect.a, effect.b, effect.scope)[1]
        return self._marked(effect, self._test(effect))

    def _other(self, question: Question) -> Verdict:
        result = self._test(question)
        if result.seeds_needed and self.margin is None:
            result = result.noting(_USE_SETTLE)
        return self._marked(question, result)

    def _marked(self, question: Question, result: Verdict) -> Verdict:
        if self.is_on_selection_set(question.scope):
            result = result.noting(_SAME_SENTENCES)
        return with_caveats(question, result)
