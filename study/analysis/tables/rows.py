"""A study's results as Arrow tables."""

from collections.abc import Callable, Iterator
from itertools import product, starmap
from typing import Any

import pyarrow as pa

from study.analysis.comparing.questions import Question, Verdicts
from study.analysis.comparing.samples import Scope
from study.analysis.findings import Findings
from study.analysis.results import Results
from study.analysis.tables.columns import SCHEMAS, schema_of
from study.spec.settings import SETTINGS
from study.stats.verdicts import Verdict
from study.store.records import StudyRecord, TrialRecord

Row = dict[str, Any]
_ROWS_AT_ONCE = 100_000


def _setting_columns(values: Row) -> Row:
    """A word in a column of numbers, as in `epochs: auto`, is null."""
    return {name: value for name, value in values.items() if value not in SETTINGS[name].words}


def trial_row(study: StudyRecord, record: TrialRecord) -> Row:
    task, curve, measures = record.task, record.training.curve, study.spec.measures
    row = {
        **task.model_dump(),
        **_setting_columns(task.values),
        **record.details,
        **{
            name: value if measures[name].digits else int(value)
            for name, value in record.metrics.items()
        },
        "study": study.spec.name,
        "status": record.status,
        "role": study.trials[task.trial_id].role,
        "links_kind": study.corpus.links_kind if "aer" in record.metrics else None,
        "best_step": record.training.best_step,
        "epochs_trained": curve[-1].epoch if curve else None,
        "updates_trained": curve[-1].step if curve else None,
        "pairs_trained_on": study.corpus.pairs_in(study.configs[task.config_id].data.train),
        "converged": record.training.converged if record.status == "completed" else None,
        "cut_lines": record.cut_lines,
        "device": record.training.device,
        "error": record.error,
    }
    return {name: row.get(name) for name in [*SCHEMAS["trials"].names, *measures]}


def comparison_row(question: Question, result: Verdict) -> Row:
    a, b = question.a, question.b
    names = {
        "config_a": a.config_id,
        "config_b": b.config_id,
        "label_a": a.label,
        "label_b": b.label,
    }
    return names | _verdict_columns(question.scope, result)


def comparison_rows(verdicts: Verdicts) -> Iterator[Row]:
    return starmap(comparison_row, verdicts.items())


def _verdict_columns(scope: Scope, result: Verdict) -> Row:
    own = {name: value for name, value in vars(result).items() if name != "narrowest"}
    return {"metric": scope.metric, "sets": ",".join(scope.sets) or None, **own}


def _score_rows(findings: Findings) -> Iterator[Row]:
    results = findings.results
    metrics = ("bleu", "chrf", *results.spec.metrics)
    for record in results.records.values():
        names = {"trial_id": record.task.trial_id, "config_id": record.task.config_id}
        for name, metric in product(("valid", *results.study.corpus.test_sets), metrics):
            value = record.set_scores.get(name, {}).get(
                metric, record.metrics.get(f"{name}_{metric}")
            )
            if value is not None:
                yield names | {"set": name, "metric": metric, "value": value}
    for baseline in results.baselines.values():
        scored = [metric for metric in metrics if metric not in baseline.unscored]
        for name, metric in product(baseline.sets, scored):
            sample = findings.comparisons.reader.sample(baseline, Scope(f"test_{metric}", (name,)))
            for number, value in enumerate(sample.scores.tolist(), start=1):
                trial_id = f"{baseline.label}#{number}" if baseline.runs[1:] else baseline.label
                names = {"trial_id": trial_id, "config_id": baseline.config_id}
                yield names | {"set": name, "metric": metric, "value": value}


def _config_rows(findings: Findings) -> Iterator[Row]:
    results, picked = findings.results, findings.pick and findings.pick.config.config_id
    ranks = {config: rank for rank, config in enumerate(findings.results.contenders, start=1)}
    for config in results.configs.values():
        yield {
            **_setting_columns(config.values),
            **{f"{name}_mean": config.mean(name) for name in results.measures},
            **{f"{name}_std": config.std(name) for name in results.measures},
            "config_id": config.config_id,
            "label": config.label,
            "rank": ranks.get(config),
            "picked": config.config_id == picked,
            "diverged": config.diverged,
            "seeds": len(config.trials),
            "role": config.role if config.trials else None,
            "links_kind": results.study.corpus.links_kind if config.scores("aer") else None,
        }


def _effect_rows(findings: Findings) -> Iterator[Row]:
    for question, result in findings.effects.items():
        row: Row = dict(zip(("value", "reference"), question.names or (), strict=True))
        row |= {"axis": question.axis, "pairs": question.pairs}
        yield row | _verdict_columns(question.scope, result)


def _interaction_rows(findings: Findings) -> Iterator[Row]:
    for interaction, result in findings.interactions.items():
        yield interaction.columns | _verdict_columns(interaction.question.scope, result)


def _sentence_parts(results: Results) -> Iterator[pa.Table]:
    """In parts, since a large study has millions."""
    columns: dict[str, list[Any]] = {name: [] for name in SCHEMAS["sentences"].names}
    for record in (record for record in results.records.values() if record.outputs):
        for split, lines in results.reader.translations(record).hypotheses.items():
            constants = {"study": results.name, "trial_id": record.task.trial_id, "split": split}
            for name, value in constants.items():
                columns[name] += [value] * len(lines)
            columns["line"] += range(len(lines))
            columns["hypothesis"] += lines
        if len(columns["line"]) > _ROWS_AT_ONCE:
            yield pa.table(columns, SCHEMAS["sentences"])
            columns = {name: [] for name in columns}
    yield pa.table(columns, SCHEMAS["sentences"])


def from_rows(schema: pa.Schema, study: str, rows: Iterator[Row]) -> pa.Table:
    return pa.Table.from_pylist([row | {"study": study} for row in rows], schema)


def table_parts(
    table: str, findings: Findings, schema: pa.Schema | None = None
) -> Iterator[pa.Table]:
    """`schema` is for a table that is shared with other studies."""
    results = findings.results
    records = results.records.values()
    if table == "sentences":
        return _sentence_parts(results)
    makers: dict[str, Callable[[], Iterator[Row]]] = {
        "trials": lambda: (trial_row(results.study, record) for record in records),
        "configs": lambda: _config_rows(findings),
        "comparisons": lambda: comparison_rows(findings.verdicts),
        "other_comparisons": lambda: comparison_rows(
            findings.comparisons.secondary | findings.comparisons.against_baselines
        ),
        "scores": lambda: _score_rows(findings),
        "effects": lambda: _effect_rows(findings),
        "interactions": lambda: _interaction_rows(findings),
        "curves": lambda: (
            point.model_dump() | {"trial_id": record.task.trial_id}
            for record in records
            for point in record.training.curve
        ),
    }
    schema = schema or schema_of(table, [results.spec])
    return iter([from_rows(schema, results.name, makers[table]())])
