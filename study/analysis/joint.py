"""The findings of several studies together."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

from study.analysis.comparing.caveats import with_caveats
from study.analysis.comparing.judging import Judge
from study.analysis.comparing.questions import Question, Verdicts, all_pairs
from study.analysis.comparing.samples import Scope
from study.analysis.findings import Findings
from study.analysis.results import Results
from study.spec.measures import metric_title
from study.stats.corrections import Correction
from study.stats.verdicts import Verdict


class JointFindings:
    def __init__(self, studies: Sequence[Findings]) -> None:
        self.studies = studies
        self.name = "+".join(findings.results.name for findings in studies)
        self.between_picks: Verdicts = {}
        self.refusals: list[str] = []
        self.scope = _shared_scope([findings.results for findings in studies])
        for one, other in combinations(studies, 2):
            if reason := _obstacle(one.results, other.results):
                names = f"{one.results.name} and {other.results.name}"
                self.refusals.append(f"{names} are not compared: {reason}.")
            elif one.pick and other.pick:
                self.between_picks |= self._compare_picks(one, other)
        by_change: dict[str, dict[str, Verdict]] = defaultdict(dict)
        self.metrics: dict[str, str] = {}  # of each change
        for findings in studies if studies[1:] else ():
            for question, result in findings.changes.items():
                metric, name = question.scope.metric, question.name or ""
                name += "" if metric == "test_bleu" else f", in {metric_title(metric)}"
                by_change[name][findings.results.name], self.metrics[name] = result, metric
        # The changes that several of them measured, each with its verdicts by study.
        self.shared_changes = {name: each for name, each in by_change.items() if len(each) > 1}
        self.disagreements = {
            name: _disagreement([*v.values()]) for name, v in self.shared_changes.items()
        }

    def _compare_picks(self, one: Findings, other: Findings) -> Verdicts:
        a, b = (
            replace(pick, label=f"{findings.results.name}: {pick.label}")
            for findings in (one, other)
            for pick in [findings.require_pick().config]
        )
        # Studies can share configs, and even trials, which must count once.
        both = (*one.results.configs.values(), *other.results.configs.values())
        configs = {(config.config_id, config.data): config for config in both}.values()
        judge = Judge(one.comparisons.reader, self.scope, configs, reference=None)
        judge.margin = None  # the studies may not agree on one
        # Each winner had its pick of lucky seeds, as in a grid of all their contenders.
        count = all_pairs(sum(len(findings.results.contenders) for findings in self.studies))
        count *= max(one.comparisons.looks, other.comparisons.looks)
        question = Question.between(a, b, self.scope, count)
        return {
            question: with_caveats(question, judge.verdict(question.terms, Correction.even(count)))
        }


def _shared_scope(studies: Sequence[Results]) -> Scope:
    """An AER that all ask about on the same gold links, or else the one set they share: `test`."""
    first = studies[0]
    if first.spec.has_verdicts_on_aer and all(_shares_gold_aer(first, each) for each in studies):
        return Scope.of(first.spec.verdict_metric)
    has_chrf = any(each.translation_metric == "test_chrf" for each in studies)
    return Scope.of("test_chrf" if has_chrf else "test_bleu")


def _shares_gold_aer(one: Results, other: Results) -> bool:
    first, second = one.study.corpus, other.study.corpus
    return (
        one.spec.verdict_metric == other.spec.verdict_metric
        and "links" in first.texts
        and first.texts["links"] == second.texts.get("links")
        and first.sides("aligned") == second.sides("aligned")
    )


def _disagreement(results: Sequence[Verdict]) -> str | None:
    """A verdict in one study and none in another is no disagreement: the intervals decide."""
    if len({result.difference is None for result in results}) > 1:
        return "diverged in some"
    if {"better", "worse"} <= {result.verdict for result in results}:
        return "opposite directions"
    lows = [result.low for result in results if result.low is not None]
    highs = [result.high for result in results if result.high is not None]
    return "different sizes" if lows and max(lows) > min(highs) else None


def _obstacle(one: Results, other: Results) -> str | None:
    """Why two studies' scores cannot be compared, if they cannot."""
    first, second = one.study, other.study
    if first.corpus.sides("test") != second.corpus.sides("test"):
        return "they have different test sets"
    methods = first.methods_apart_from(second.versions) & second.methods_apart_from(first.versions)
    if methods:
        return f"they ran with different versions of our {' and '.join(sorted(methods))} method"
    signatures = one.details("bleu_signature"), other.details("bleu_signature")
    if all(signatures) and signatures[0] != signatures[1]:
        return "they have different BLEU signatures"
    return None
