"""What a report holds, and in what order."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from study.analysis.comparisons import Comparison, Comparisons
from study.analysis.labels import counted, show_duration
from study.analysis.pareto import pareto_front
from study.analysis.results import Results
from study.analysis.sentences import differing_most
from study.render import rankings
from study.render.answer import answer, some_of
from study.render.document import (
    AttentionMaps,
    Block,
    Bullets,
    Cell,
    Document,
    Figure,
    Heading,
    Table,
)
from study.render.figures import featured, figures
from study.spec.measures import MEASURES
from study.spec.settings import show_value
from study.store.records import seconds_spent


def study_report(comparisons: Comparisons) -> Document:
    results = comparisons.results
    blocks = [*answer(comparisons)]
    if results.contenders:
        blocks += [
            *_front(results),
            *rankings.leaderboard(results),
            *rankings.verdicts(comparisons),
        ]
        blocks += [Heading("Figures"), *figures(comparisons), *rankings.alignment(results)]
        blocks += [*_maps(results), *_examples(comparisons)]
    return Document(results.name, [*blocks, *_unfinished(results), *_provenance(results)])


def joint_report(
    studies: Sequence[Comparisons], winners: Sequence[Comparison], refusals: list[str]
) -> Document:
    all_results = [comparisons.results for comparisons in studies]
    rows = [
        [
            Cell(results.name),
            Cell(results.contenders[0].label),
            *(rankings.measure_cell(results.contenders[0], m) for m in ("valid_bleu", "test_bleu")),
            Cell(results.study.corpus.digest),
        ]
        for results in all_results
        if results.contenders
    ]
    blocks: list[Block] = [Heading("The studies side by side")]
    blocks += [Bullets(refusals, is_warning=True)] if refusals else []
    blocks.append(
        Table(["Study", "Best config", "valid_bleu", "test_bleu", "Data"], rows, "studies")
    )
    blocks += [rankings.comparison_table(winners, "winners")] if winners else []
    for comparisons in studies:
        own = study_report(comparisons)
        blocks.append(Heading(own.title))
        for block in own.blocks:
            if isinstance(block, Heading):
                blocks.append(replace(block, level=3))
            elif isinstance(block, Table | Figure) and block.name:
                blocks.append(replace(block, name=f"{own.title}-{block.name}"))
            else:
                blocks.append(block)
    return Document(" + ".join(results.name for results in all_results), blocks)


def _front(results: Results) -> Iterator[Block]:
    objectives = results.spec.objective
    scores = {
        config.label: [MEASURES[name].better * (config.mean(name) or 0) for name in objectives]
        for config in results.leaderboard
        if all(config.scores(name) for name in objectives)
    }
    if len(objectives) > 1 and scores:
        front = pareto_front(scores)
        yield Heading(f"The Pareto front of {' and '.join(objectives)}")
        rows = [
            [Cell(config.label), *(rankings.measure_cell(config, name) for name in objectives)]
            for config in results.leaderboard
            if config.label in front
        ]
        yield Table(["Config", *objectives], rows, "front")


def _maps(results: Results) -> Iterator[Block]:
    configs = [config for config in featured(results) if config.values["attention"] != "none"][:3]
    drawn = [
        results.store.trials.outputs(config.judged[0], numbers=False).maps for config in configs
    ]
    for maps in zip(*drawn, strict=False):
        yield AttentionMaps([(c.label, found) for c, found in zip(configs, maps, strict=True)])


def _examples(comparisons: Comparisons) -> Iterator[Block]:
    results = comparisons.results
    if len(results.contenders) < 2:
        return
    first, second = results.contenders[:2]
    rows = [
        [*map(Cell, example[:4]), Cell(f"{example.chrf_difference:+.0f}", example.chrf_difference)]
        for example in differing_most(results, first, second)
    ]
    if rows:
        columns = ["Where the two best differ most", "Reference", first.label, second.label, "chrF"]
        yield Table(columns, rows, quotes_corpus=True)


def _unfinished(results: Results) -> Iterator[Block]:
    by_cause = defaultdict(list)
    for record in results.records.values():
        if record.status != "completed":
            name = f"{results.labels[record.task.config_id]}, seed {record.task.seed}"
            by_cause[record.status, record.error or ""].append(name)
    if by_cause:
        yield Heading("Trials that did not complete")
        rows = [
            [Cell(status), rankings.count_cell(len(names)), Cell(cause), Cell(some_of(names))]
            for (status, cause), names in sorted(by_cause.items())
        ]
        yield Table(["Status", "Trials", "Cause", "Which"], rows)


def _provenance(results: Results) -> Iterator[Block]:
    corpus, records = results.study.corpus, results.records.values()
    statuses = Counter(record.status for record in records)
    configs = [*results.study.configs.values()]
    shared = (
        [(k, v) for k, v in configs[0].items() if all(c.get(k, v) == v for c in configs)]
        if configs
        else []
    )
    sizes = ", ".join(f"{count:,} {split}" for split, count in sorted(corpus.pairs.items()))
    languages = (
        "the synthetic toy corpus" if corpus.synthetic else f"{corpus.source} to {corpus.target}"
    )
    facts = {
        "Design": f"{results.spec.design}, {counted(len(configs), 'config')}",
        "Seeds": ", ".join(map(str, results.spec.seeds)),
        "Trials": ", ".join(f"{count:,} {status}" for status, count in statuses.items()),
        "Compute": f"{show_duration(seconds_spent(records))} of trial time",
        "Devices": "; ".join(sorted({r.training.device for r in records if r.training.device})),
        "Data": f"{languages}; pairs: {sizes}; digest {corpus.digest}",
        "Split from the training file": ", ".join(corpus.held_out),
        "Links": ", ".join(filter(None, [corpus.links_kind, corpus.links_reading])),
        "BLEU": "; ".join(results.details("bleu_signature")),
        "chrF": "; ".join(results.details("chrf_signature")),
        "Latency": "; ".join(
            f"batch size 1, one thread, {device}" for device in results.details("latency_device")
        ),
        "Versions": "; ".join(results.details("versions")),
        "Shared settings": ", ".join(f"{name}={show_value(value)}" for name, value in shared),
    }
    yield Heading("How this was made")
    yield Bullets([f"{name}: {text}" for name, text in facts.items() if text])
