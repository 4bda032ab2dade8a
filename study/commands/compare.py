"""`study compare`"""

from study.analysis.comparisons import Comparisons
from study.analysis.results import Results
from study.analysis.selectors import select
from study.analysis.tables import comparison_row
from study.commands import Outcome
from study.errors import InputError
from study.render.numbers import show_interval
from study.spec.measures import PERPLEXITY_REFUSAL, check_rankable, show_measure
from study.store.store import Store
from study.wording import counted


def compare(name: str, first: str, second: str, metric: str, location: str) -> Outcome:
    check_rankable(metric)
    comparisons = Comparisons(Results.load(Store(location), name))
    a, b = select(comparisons, first), select(comparisons, second)
    vocabularies = {(config.values["tokenizer"], config.values["vocab_size"]) for config in (a, b)}
    if metric == "valid_perplexity" and len(vocabularies) > 1:
        raise InputError(PERPLEXITY_REFUSAL)
    comparison = comparisons.between(a, b, metric)
    result = comparison.result
    lines = [
        f"{config.label}: {metric} {show_measure(metric, config.mean(metric))} "
        f"over {counted(len(config.trials), 'seed')}"
        for config in (a, b)
    ]
    lines.append(f"Difference: {show_measure(metric, result.difference, signed=True)}")
    if result.low is not None:
        corrected = counted(result.comparisons, "comparison")
        lines.append(
            f"95% interval: {show_interval(metric, result)}, p = {result.p_value:.2g}, "
            f"corrected for {corrected}"
        )
    lines.append(f"Verdict on {a.label}: {result.verdict}. {result.note}".strip())
    return Outcome(comparison_row(comparison), "\n".join(lines))
