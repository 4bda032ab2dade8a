"""What a study found about its data and its parents, and where those came from."""

from collections.abc import Iterable, Iterator

from study.analysis.comparing.caveats import one_parent, unequal_training
from study.analysis.comparing.questions import Question, Verdicts
from study.analysis.findings import Findings
from study.analysis.results import Results
from study.analysis.views.data_size import SizeCurve
from study.data.info import CorpusInfo, ExportInfo
from study.render.sections.numbers import scope_name, show_interval
from study.spec.measures import metric_title, show_measure
from study.spec.mixtures import corpora_in
from study.store.records import PlannedConfig
from study.wording import listed

_MOST_CURVES = 6
_ENDINGS = {"better": ".", "worse": ". That is worse."}
_NO_GAIN_SHOWN = ". That is not shown to be a gain."


def caveats(questions: Iterable[Question]) -> list[str]:
    """Each once."""
    each = (caveat(q) for q in questions for caveat in (unequal_training, one_parent))
    return sorted(dict.fromkeys(filter(None, each)), key=lambda text: text.startswith("It holds"))


def explain_sizes(findings: Findings) -> list[str]:
    return [*map(_explain_size, findings.size_curves[:_MOST_CURVES])]


def _explain_size(curve: SizeCurve) -> str:
    gain, (smaller, larger), metric = curve.gain, curve.sizes, curve.question.scope.metric
    each, low, high = (
        show_measure(metric, None if value is None else value / curve.doublings, signed=True)
        for value in (gain.difference, gain.low, gain.high)
    )
    # Gains shrink with size, so a mean over several doublings overstates the last one's.
    is_one = larger == 2 * smaller
    subject, gave = ("the last", "gave") if is_one else ("a", "gave an average of")
    lead = f"With {curve.label}, {subject}" if curve.label else subject.capitalize()
    text = f"{lead} doubling of the training data {gave} {each} {scope_name(curve.question.scope)}"
    if gain.low is not None:
        text += f" (95% CI {low} to {high})"
    text += f", from {smaller:,} to {larger:,} pairs"
    if not is_one:
        text += f", which is {curve.doublings:.2g} doublings"
    text += "." if gain.low is None else _ENDINGS.get(gain.verdict, _NO_GAIN_SHOWN)
    return " ".join(filter(None, [text, unequal_training(curve.question)]))


def best_against_parents(findings: Findings) -> Verdicts:
    """Of each parent's best config, on each test set."""
    every = findings.comparisons.against_parents
    best = {each.b.label: each.a for each in reversed(every)}
    return {each: result for each, result in every.items() if each.a is best[each.b.label]}


def explain_fine_tuning(findings: Findings) -> list[str]:
    lines, metric = [], findings.results.translation_metric
    for each, result in best_against_parents(findings).items():
        before, after = (
            show_measure(metric, findings.comparisons.mean(side, each.scope))
            for side in (each.b, each.a)
        )
        lines.append(
            f"On {each.scope.sets[0]}, {each.b.label} has {before} {metric_title(metric)} and "
            f"{each.a.label} has {after}: {show_measure(metric, result.difference, signed=True)} "
            f"(95% CI {show_interval(metric, result)}), {result.verdict}"
        )
    return lines


def training_pairs(results: Results) -> str:
    """Their number, or its range over the configs."""
    corpus = results.study.corpus
    sizes = [corpus.pairs_in(config.data.train) for config in results.study.configs.values()]
    sizes = sizes or [corpus.pairs["train"]]
    return " to ".join(f"{size:,}" for size in sorted({min(sizes), max(sizes)}))


def describe_export(export: ExportInfo) -> str:
    return f"{export.name} (trial {export.trial_id}, digest {export.digest})"


def describe_corpus(info: CorpusInfo, name: str) -> str:
    if not (corpus := info.corpora.get(name)):
        return f"train, of {info.pairs['train']:,} pairs"
    text = f"{name}, of {info.size(corpus.text):,} pairs"
    if not corpus.translated:
        return text
    side = "targets" if corpus.translated.given_side == "source" else "sources"
    return f"{text} whose {side} were written by {describe_export(corpus.translated.model)}"


def describe_training_data(info: CorpusInfo, config: PlannedConfig) -> str:
    parts = [
        describe_corpus(info, name) + (f", {times} times in an epoch" if times > 1 else "")
        for name, times in corpora_in(config.values["train_on"]).items()
    ]
    whole = f"the corpora {'; '.join(parts)}" if parts[1:] else f"the corpus {parts[0]}"
    mixture = config.data.train
    return f"a sample of {info.pairs_in(mixture):,} pairs from {whole}" if mixture.sample else whole


def describe_inputs(info: CorpusInfo) -> Iterator[tuple[str, str]]:
    if info.corpora:
        yield "Corpora", "; ".join(describe_corpus(info, n) for n in ("train", *info.corpora))
    if info.parents:
        yield "Parents", listed([*map(describe_export, info.parents.values())])
