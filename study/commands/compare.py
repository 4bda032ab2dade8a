"""`study compare`"""

from study.analysis.comparing.comparisons import Comparisons
from study.analysis.comparing.samples import Scope, is_on_any_set
from study.analysis.loading import load_results
from study.analysis.results import Baseline, Config, Results, System
from study.analysis.selectors import select
from study.analysis.tables.rows import comparison_row
from study.commands import Outcome
from study.commands.naming import study_name
from study.errors import InputError, suggest
from study.render.sections.numbers import scope_name, show_interval
from study.spec.measures import PERPLEXITY_REFUSAL, check_rankable, show_measure
from study.store.store import Store
from study.wording import counted


def compare(name: str, a: str, b: str, metric: str | None, on: str | None, store: str) -> Outcome:
    name = study_name(opened := Store(store), name)
    comparisons = Comparisons(results := load_results(opened, name))
    has_baseline = bool({a, b} & results.baselines.keys())
    metric = metric or (results.translation_metric if has_baseline else results.spec.verdict_metric)
    metric = f"test_{metric}" if f"test_{metric}" in results.measures else metric
    check_rankable(metric, results.measures)
    first, second = (results.baselines.get(text) or select(results, text) for text in (a, b))
    scope = Scope.of(metric, comparisons.default_sets(first, second))
    if on is not None:
        scope = _scope_on(results, metric, on)
    _check_comparable(first, second, scope)
    (question, result), lines = comparisons.between(first, second, scope), []
    for side in (first, second):
        score = show_measure(metric, comparisons.mean(side, scope))
        runs = (
            counted(len(side.trials), "seed")
            if isinstance(side, Config)
            else counted(len(side.runs), "output")
        )
        lines.append(f"{side.label}: {scope_name(scope)} {score} over {runs}")
    lines.append(f"Difference: {show_measure(metric, result.difference, signed=True)}")
    if comparisons.looks > 1 and result.seeds:
        lines[-1] += f", on {counted(result.seeds, 'seed')}"
    if result.low is not None:
        corrected = counted(result.comparisons // comparisons.looks, "comparison")
        looks = f" and {comparisons.looks} looks" if comparisons.looks > 1 else ""
        lines.append(
            f"95% CI: {show_interval(metric, result)}, p = {result.p_value:.2g}, "
            f"corrected for {corrected}{looks}"
        )
    lines.append(f"Verdict on {first.label}: {result.verdict}. {result.note}".strip())
    return Outcome(comparison_row(question, result), "\n".join(lines))


def _scope_on(results: Results, metric: str, text: str) -> Scope:
    if not is_on_any_set(metric):
        raise InputError(f"--on chooses sets for a test_ metric, not for {metric}. Remove it.")
    known = [*results.study.corpus.test_sets, "valid"]
    names = [name.strip() for name in text.split(",")]
    for name in (name for name in names if name not in known):
        raise InputError(f"{results.name} has no set '{name}'. {suggest(name, known)}")
    # In the study's own order, so that naming its verdict sets gives its own verdict.
    sets = [name for name in dict.fromkeys([*results.spec.verdict_sets, *known]) if name in names]
    results.study.corpus.check_poolable(sets)
    return Scope.of(metric.replace("test", "valid", 1) if sets == ["valid"] else metric, sets)


def _check_comparable(a: System, b: System, scope: Scope) -> None:
    for side in (side for side in (a, b) if not side.has(scope.metric, scope.sets)):
        if isinstance(side, Baseline) and scope.metric.removeprefix("test_") in side.unscored:
            raise InputError(f"{side.label} has no {scope.metric} yet. `study run` scores it.")
        if isinstance(side, Baseline):
            raise InputError(
                f"the baseline {side.label} has only test scores, on {', '.join(side.sets)}. "
                "Choose among those with --metric and --on."
            )
        if not side.always_diverged:
            raise InputError(
                f"{side.label} has no {scope.metric}: it has no completed trial, or that metric "
                "does not apply to it. Choose another config or metric."
            )
    vocabularies = {side.data.vocabulary for side in (a, b) if isinstance(side, Config)}
    if scope.metric == "valid_perplexity" and len(vocabularies) > 1:
        raise InputError(PERPLEXITY_REFUSAL)
