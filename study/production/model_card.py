"""An export's README."""

from typing import NamedTuple

from study.analysis.findings import Findings
from study.analysis.results import Config
from study.render.document import Block, Bullets, Cell, Command, Document, Heading, Paragraph, Table
from study.render.sections.data import describe_export, describe_training_data
from study.spec.measures import RUNTIME_TITLES, measure_title, show_measure
from study.spec.settings import show_value
from study.store.records import TrialRecord


class Checked(NamedTuple):
    """On the validation set, with one thread."""

    identical_share: float
    bleu_change: float
    latency_ms: float
    sentences_per_second: float
    megabytes: float


def describe_check(checked: Checked) -> list[str]:
    return [
        f"Validation lines identical to the trial's: {checked.identical_share:.1%}",
        f"Change in validation BLEU: {checked.bleu_change:+.2f}",
        f"Latency at batch size 1: {checked.latency_ms:.1f} ms",
        f"Throughput: {checked.sentences_per_second:,.0f} sentences a second",
        f"Size: {checked.megabytes:.1f} MB",
    ]


def model_card(
    findings: Findings, config: Config, record: TrialRecord, form: str, checked: Checked | None
) -> Document:
    results = findings.results
    corpus, task = results.study.corpus, record.task
    parent = corpus.parents.get(config.parent or "")
    scores = [
        [
            Cell(measure_title(name, is_heading=True)),
            *(Cell(show_measure(name, n), n) for n in (value, config.mean(name))),
        ]
        for name, value in record.metrics.items()
    ]
    facts = [
        f"Trained on {describe_training_data(corpus, results.study.configs[task.config_id])}",
        *([f"Fine-tuned from {describe_export(parent)}"] if parent else []),
        f"The digest of the study's data: {corpus.digest}",
        f"BLEU: {record.details['bleu_signature']}",
        f"Latency: {RUNTIME_TITLES[task.runtime]}, batch size 1, one thread, "
        + record.details["latency_device"],
        f"Versions: {record.details['versions']}",
        f"Settings: {', '.join(f'{k}={show_value(v)}' for k, v in task.values.items())}",
        *([f"AER is against {corpus.links_kind} links"] if "aer" in record.metrics else []),
    ]
    origins = "the training data" + (", and of the models behind it," if corpus.exports else "")
    limits = [
        "It translates one sentence on each line, and has been tested only on its own corpus.",
        f"The terms of {origins} may limit how this model can be used.",
    ]
    use = "install nmt-study and run 'study translate' on this folder"
    served: list[Block] = []
    if checked:
        use = "run this in its folder"
        served = [
            Command("pip install -r requirements.txt && python translate.py < input.txt"),
            Heading(f"This export: {form}"),
            Paragraph("Measured by its own translate.py, on one thread of the exporting machine."),
            Bullets(describe_check(checked)),
        ]
    elif task.sources:
        limits.append(f"It runs {' and '.join(task.sources)}: read that, then add --trust-code.")
    return Document(
        f"A {corpus.source} to {corpus.target} translation model",
        [
            Paragraph(
                f"Config {task.config_id} ({config.label}) of the study {results.name}, on seed "
                f"{task.seed}: trial {task.trial_id}. To use it, {use}."
            ),
            *served,
            Heading("Scores"),
            Paragraph(
                f"This seed was the best on {results.ranked_on}. "
                "Of a new training, expect the mean."
            ),
            Table(["Metric", "These weights", f"Mean of {len(config.trials)}"], scores),
            Bullets(facts),
            Heading("Limits"),
            Bullets(limits + findings.warnings_on(config)),
        ],
    )
