"""Writing one trial's model as a folder that stands alone."""

import io
import os
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from study.analysis.findings import Findings
from study.analysis.results import Config, Results
from study.production.folder import write_folder
from study.production.manifest import WEIGHTS, Manifest
from study.render.document import Bullets, Cell, Document, Heading, Paragraph, Table
from study.render.text_formats import markdown
from study.spec.measures import show_measure
from study.spec.settings import SETTABLE, show_value
from study.store.records import TrialRecord
from study.user_code import sources_for


def export(findings: Findings, config: Config, record: TrialRecord, folder: Path) -> None:
    results, settings = findings.results, record.task.settings
    vocabulary = results.dataset.vocabulary(settings.tokenizer, settings.vocab_size)
    # By the names in its settings, which hold no folders.
    sources = sources_for(record.task.values.values(), record.task.sources)
    files = {
        WEIGHTS: results.store.trials.weights(record),
        vocabulary.file_name: vocabulary.model,
        **{name: source.encode() for name, source in sources.items()},
        "study.yaml": _retraining_file(results, record, folder).encode(),
        "README.md": markdown(_model_card(findings, config, record)).encode(),
    }
    manifest = Manifest(
        source=results.study.corpus.source,
        target=results.study.corpus.target,
        trial_id=record.task.trial_id,
        settings=record.task.values,
    )
    write_folder(folder, files, manifest)


def _retraining_file(results: Results, record: TrialRecord, folder: Path) -> str:
    data: dict[str, Any] = results.spec.data.model_dump(exclude_defaults=True)
    corpus, files = results.study.corpus, results.store.files
    note = "Paths are as in the original study file: put this beside it."
    has_files = data.keys() & {"train", "alignments"} or any(data.get("tests", {}).values())
    if files.is_local and has_files:
        note = "The data is the store's copy, exactly as it was trained on."

        def stored(name: str) -> str:
            return os.path.relpath(
                Path(files.show(results.dataset.text_path(name))).resolve(), folder.resolve()
            )

        def sides(split: str) -> dict[str, Any]:
            source, *targets = map(stored, results.dataset.text_names(split))
            return {"source": source, "target": targets if targets[1:] else targets[0]}

        if "train" in data:
            data = {
                name: data[name] for name in data if name not in ("columns", "encoding", "limit")
            }
            data |= {split: sides(split) for split in ("train", "valid", "test")}
        if "tests" in data:
            data["tests"] = {name: sides(name) for name in corpus.tests}
        if "alignments" in data and corpus.links_kind == "gold":
            reading = {"first_index": 0, "swap": False}
            data["alignments"] = {"text": sides("aligned"), "links": stored("links"), **reading}
    elif not has_files:
        note = "The corpus is built in."
    for split in ("train", "valid", "test"):
        if isinstance(data.get(split), list) and len(data[split]) == 1:
            data[split] = data[split][0]
    text = io.StringIO()
    study = {
        "name": f"{results.name[:70].strip()}-retrained",
        "data": data,
        "base": {name: value for name, value in record.task.values.items() if name in SETTABLE},
    }
    YAML().dump(study | {"seeds": [record.task.seed]}, text)
    return f"# `study train study.yaml` trains this model again.\n# {note}\n{text.getvalue()}"


def _model_card(findings: Findings, config: Config, record: TrialRecord) -> Document:
    results = findings.results
    corpus, task = results.study.corpus, record.task
    scores = [
        [Cell(name), *(Cell(show_measure(name, n), n) for n in (value, config.mean(name)))]
        for name, value in record.metrics.items()
    ]
    facts = [
        f"Trained on {corpus.pairs['train']:,} pairs, with the digest {corpus.digest}",
        f"BLEU: {record.details['bleu_signature']}",
        f"Latency: batch size 1, one thread, {record.details['latency_device']}",
        f"Versions: {record.details['versions']}",
        f"Settings: {', '.join(f'{k}={show_value(v)}' for k, v in task.values.items())}",
        *([f"AER is against {corpus.links_kind} links"] if "aer" in record.metrics else []),
    ]
    limits = [
        "It translates one sentence on each line, and has been tested only on its own corpus.",
        "The terms of the training data may limit how this model can be used.",
    ]
    if task.sources:
        limits.append(f"It runs {' and '.join(task.sources)}: read that, then add --trust-code.")
    return Document(
        f"A {corpus.source} to {corpus.target} translation model",
        [
            Paragraph(
                f"Config {task.config_id} ({config.label}) of the study {results.name}, on seed "
                f"{task.seed}: trial {task.trial_id}. To use it, install nmt-study and run "
                "'study translate' on this folder."
            ),
            Heading("Scores"),
            Paragraph("This seed was the best on validation. Of a new training, expect the mean."),
            Table(["Metric", "These weights", f"Mean of {len(config.trials)}"], scores),
            Bullets(facts),
            Heading("Limits"),
            Bullets(limits + findings.warnings_on(config)),
        ],
    )
