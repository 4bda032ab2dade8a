"""What a report holds, and in what order."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

from study.analysis.findings import Findings
from study.analysis.joint import JointFindings
from study.analysis.results import Config, Results
from study.analysis.views import selections
from study.analysis.views.sentences import differing_most
from study.render.document import (
    AttentionMaps,
    Block,
    Bullets,
    Cell,
    Document,
    Figure,
    Heading,
    Paragraph,
    Table,
)
from study.render.figures.answers import answer_figures
from study.render.figures.charts import figures
from study.render.sections import rankings, verdicts
from study.render.sections.data import describe_inputs
from study.render.sections.methods import describe_languages, describe_settings, methods
from study.render.sections.numbers import count_cell, measure_cell
from study.render.sections.summary import summary
from study.spec.measures import RUNTIME_TITLES, measure_title
from study.store.records import seconds_spent
from study.wording import counted, show_duration, some_of

_BLEU = ("valid_bleu", "test_bleu")


def study_report(findings: Findings) -> Document:
    results, drawn = findings.results, []
    featured = selections.featured(results, findings.pick.config if findings.pick else None)
    if results.contenders:
        drawn = [*answer_figures(findings), *figures(results, featured)]
    blocks = [*summary(findings, drawn[:1])]
    if results.leaderboard:
        blocks += [*rankings.pareto_front(results), *rankings.leaderboard(findings)]
    blocks += [*verdicts.verdicts(findings), *rankings.search_importance(results)]
    if results.contenders:
        blocks += [Heading("Figures"), *drawn[1:], *rankings.alignment(results)]
        blocks += [*_maps(results, featured), *_examples(results)]
    blocks += [*_unfinished(results), *methods(findings), *_setup(results)]
    return Document(results.name, blocks)


def joint_report(joint: JointFindings) -> Document:
    metrics = [*dict.fromkeys([*_BLEU, joint.scope.metric])]
    rows = [
        [
            Cell(findings.results.name),
            Cell(findings.pick.config.label),
            *(
                measure_cell(findings.results.configs[findings.pick.config.config_id], m)
                for m in metrics
            ),
            Cell(findings.results.study.corpus.digest),
        ]
        for findings in joint.studies
        if findings.pick
    ]
    blocks: list[Block] = [Heading("The studies side by side")]
    if joint.refusals:
        blocks.append(Bullets(joint.refusals, is_warning=True))
    table = Table(["Study", "Best config", *metrics, "Data"], rows, "studies")
    titles = (measure_title(metric, is_heading=True) for metric in metrics)
    columns = ["Study", "Best config", *titles, "Data"]
    caption = "Each study's best config, as means over seeds."
    blocks.append(replace(table, columns=columns, caption=caption, for_csv=table))
    if joint.between_picks:
        blocks.append(verdicts.comparison_table(joint.studies[0], joint.between_picks, "winners"))
    blocks += verdicts.across_studies(joint)
    for findings in joint.studies:
        own = study_report(findings)
        blocks.append(Heading(own.title))
        for block in own.blocks:
            if isinstance(block, Heading):
                blocks.append(replace(block, level=3))
            elif isinstance(block, Table | Figure | Paragraph) and block.name:
                blocks.append(replace(block, name=f"{own.title}-{block.name}"))
            else:
                blocks.append(block)
    return Document(" + ".join(findings.results.name for findings in joint.studies), blocks)


def _maps(results: Results, featured: list[Config]) -> Iterator[Block]:
    configs = [config for config in featured if config.values["attention"] != "none"][:3]
    drawn = [results.reader.translations(config.trials[0]).maps for config in configs]
    for maps in zip(*drawn, strict=False):
        yield AttentionMaps([(c.label, own) for c, own in zip(configs, maps, strict=True)])


def _examples(results: Results) -> Iterator[Block]:
    if len(results.contenders) < 2:
        return
    first, second = results.contenders[:2]
    rows = [
        [*map(Cell, texts), Cell(f"{difference:+.0f}", difference)]
        for texts, difference in differing_most(results, first, second)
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
            [Cell(status), count_cell(len(names)), Cell(cause), Cell(some_of(names))]
            for (status, cause), names in sorted(by_cause.items())
        ]
        yield Table(["Status", "Trials", "Cause", "Which"], rows)


def _setup(results: Results) -> Iterator[Block]:
    corpus, records = results.study.corpus, results.records.values()
    statuses = Counter(record.status for record in records)
    configs = [config.values for config in results.configs.values()]
    sizes = ", ".join(f"{count:,} {split}" for split, count in sorted(corpus.pairs.items()))
    rule, runtime = results.spec.settle, RUNTIME_TITLES[results.spec.runtime]
    facts = {
        "Design": f"{results.spec.design}, {counted(len(configs), 'config')}",
        "Seeds to start with" if rule else "Seeds": ", ".join(map(str, results.spec.seeds)),
        "Settle": f"a margin of {results.spec.show_margin(rule.margin)}, and up to "
        f"{rule.max_seeds} seeds"
        if rule
        else "",
        "Trials": ", ".join(f"{count:,} {status}" for status, count in statuses.items()),
        "Compute": f"{show_duration(seconds_spent(records))} of trial time",
        "Devices": "; ".join(sorted({r.training.device for r in records if r.training.device})),
        "Data": f"{describe_languages(corpus)}; pairs: {sizes}; digest {corpus.digest}",
        **dict(describe_inputs(corpus)),
        "Split from the training file": ", ".join(corpus.held_out),
        "Links": ", ".join(filter(None, [corpus.links_kind, corpus.links_reading])),
        "BLEU": "; ".join(results.details("bleu_signature")),
        "chrF": "; ".join(results.details("chrf_signature")),
        "Latency": "; ".join(
            f"{runtime}, batch size 1, one thread, {device}"
            for device in results.details("latency_device")
        ),
        "Versions": "; ".join(results.details("versions")),
        **describe_settings(configs),
    }
    yield Heading("Setup")
    yield Bullets([f"{name}: {text}" for name, text in facts.items() if text])
