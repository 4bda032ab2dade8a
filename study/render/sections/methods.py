"""What a study did, in words: briefly for its summary, and in full for a paper."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from study.analysis.findings import Findings
from study.analysis.results import Results
from study.data.info import CorpusInfo
from study.data.languages import language_name
from study.render.document import Block, Heading, Paragraph
from study.render.sections.data import training_pairs
from study.render.sections.numbers import scope_name
from study.spec.measures import measure_title
from study.spec.settings import show_value
from study.wording import counted, listed

_AXES = ("attention", "score", "window", "encoder")
_MAIN = ("architecture", *_AXES, "hidden_size", "layers", "epochs", "updates")
_READ_OUTS = {
    "aer": "the attention of the step that predicts each word",
    "aer_shifted": "the attention of the first step that has seen each word",
    "aer_posterior": "the attention's posterior given each word",
    "aer_symmetric": "the symmetrized attention posteriors of a model for each direction",
}


def describe_languages(corpus: CorpusInfo) -> str:
    if corpus.synthetic:
        return "the synthetic toy corpus"
    return " to ".join(map(language_name, (corpus.source, corpus.target)))


def describe_study(results: Results) -> str:
    spec, corpus, design = results.spec, results.study.corpus, results.spec.kind
    configs = counted(len(results.study.configs), "config")
    text = f"This study trains {configs}"
    if spec.varied:
        text = f"This {design.noun} compares {configs} that differ in {listed(spec.varied)}"
    pairs = f"{training_pairs(results)} training, {corpus.pairs['valid']:,} validation and "
    text += f", on {describe_languages(corpus)} ({pairs}{corpus.pairs['test']:,} test pairs)."
    if spec.tune:
        text += f" Each arm has its {listed([*spec.tune])} tuned."
    if not (arms := results.study.arms):
        return text
    if arms[0].name:
        values = results.study.configs[arms[0].representative].values
        main = _show(values, [*_MAIN, *spec.varied, *spec.base], apart_from=[*spec.tune])
        return f"{text} The reference config, {arms[0].name}, has {main}."
    shared = results.study.defaults.resolve(spec.base).applicable()
    main = _show(shared, [*_MAIN, *spec.base], apart_from=[*spec.varied, *spec.tune, "vocab_size"])
    return f"{text} {'Where they apply, all have' if spec.varied else 'The base has'} {main}."


def describe_settings(configs: list[dict[str, Any]]) -> dict[str, str]:
    """Those that do not vary. Architectures have their own defaults, which no label shows."""
    fixed = {
        name: _fixed([config for config in configs if config["architecture"] == name])
        for name in dict.fromkeys(config["architecture"] for config in configs)
    }
    everywhere = _fixed(configs)
    shared = [name for name in everywhere if all(name in own for own in fixed.values())]
    return {"Shared settings": _show(everywhere, shared, apart_from=[])} | {
        f"With architecture={name}": _show(own, [*own], apart_from=[*shared, "architecture"])
        for name, own in fixed.items()
    }


def _fixed(configs: list[dict[str, Any]]) -> dict[str, Any]:
    """The settings that have one value wherever they apply."""
    values = {name: value for config in configs for name, value in config.items()}
    return {k: v for k, v in values.items() if all(c.get(k, v) == v for c in configs)}


def _show(values: dict[str, Any], names: list[str], apart_from: list[str]) -> str:
    shown = (name for name in dict.fromkeys(names) if name in values and name not in apart_from)
    return ", ".join(f"{name}={show_value(values[name])}" for name in shown)


def methods(findings: Findings) -> Iterator[Block]:
    if findings.results.contenders:
        yield Heading("Methods")
        sentences = [*_training(findings), *_scoring(findings.results), *_testing(findings)]
        yield Paragraph(" ".join(sentences), "methods")


def _training(findings: Findings) -> Iterator[str]:
    results = findings.results
    corpus, spec = results.study.corpus, results.spec
    yield (
        f"We trained {counted(len(results.leaderboard), 'configuration')} with nmt-study on "
        f"{training_pairs(results)} sentence pairs ({describe_languages(corpus)})."
    )
    if corpus.parents:
        yield f"Fine-tuning started from {listed([*corpus.parents])}, with a new optimizer."
    by_seeds = Counter(tuple(sorted(r.task.seed for r in c.trials)) for c in results.leaderboard)
    parts = [
        f"{'seeds' if seeds[1:] else 'seed'} {listed([*map(str, seeds)])}"
        + (f" ({counted(count, 'configuration')})" if len(by_seeds) > 1 else "")
        for seeds, count in by_seeds.most_common()
    ]
    yield f"Scores are means over {'; '.join(parts)}."
    if any(trial.role == "selection" for trial in results.study.trials.values()):
        yield f"Seed {spec.seeds[0]} served to select configurations, and no verdict rests on it."
    if diverged := sum(config.diverged for config in results.configs.values()):
        yield f"They leave out {counted(diverged, 'run')} that diverged."
    yield "Of each run we kept the checkpoint with the lowest validation perplexity."
    if others := sum(r.training.is_kept_despite_perplexity for r in results.records.values()):
        yield (
            f"In {counted(others, 'run')} we kept one with a clearly higher validation token "
            "accuracy instead, or with clearly fewer translations that reached the length limit."
        )
    yield f"We ranked configurations by {measure_title(results.objective)}."


def _scoring(results: Results) -> Iterator[str]:
    bleu, chrf = ("; ".join(results.details(f"{name}_signature")) for name in ("bleu", "chrf"))
    yield f"BLEU ({bleu}) and chrF ({chrf}) were computed with sacreBLEU (Post, 2018)."
    if results.spec.has_verdicts_on_aer:
        yield (
            "Alignment error rate (AER; Och and Ney, 2003) was measured against "
            f"{results.study.corpus.links_kind} links, with {_READ_OUTS[results.shown_aer]}."
        )


def _testing(findings: Findings) -> Iterator[str]:
    results, comparisons = findings.results, findings.comparisons
    tested = [result for result in findings.verdicts.values() if result.low is not None]
    if not tested:
        return
    sentences = sum(results.study.corpus.pairs[name] for name in comparisons.scope.sets)
    yield (
        f"Differences in {scope_name(comparisons.scope)}, on {sentences:,} sentences, were tested "
        "with a two-sided t-test. Its variance between seeds is moderated across configurations "
        "(Smyth, 2004), with seeds as blocks, and is combined with a paired jackknife estimate "
        "over sentences (Banerjee, 1961)."
    )
    count, looks = tested[0].comparisons // comparisons.looks, comparisons.looks
    method = "Dunnett" if next(iter(findings.verdicts)).shares_base else "Bonferroni"
    spending = f", and for {looks} looks as in Lan and DeMets (1983)" if looks > 1 else ""
    yield (
        f"The 95% confidence intervals and p-values are {method}-corrected for "
        f"{counted(count, 'comparison')}{spending}."
    )
    if rule := results.spec.settle:
        yield (
            f"Seeds were added to undecided comparisons, up to {rule.max_seeds}, and a difference "
            f"counts as equivalent if its interval holds 0 and lies within "
            f"±{results.spec.show_margin(rule.margin)}."
        )
