"""The schemas of the Parquet tables. Each column's meaning travels with it."""

from collections.abc import Iterable

import pyarrow as pa

from study.spec.measures import MEASURES, Measures
from study.spec.schema import StudySpec
from study.spec.settings import SETTINGS

TABLES_VERSION = 1  # tables only grow by columns, which needs no new one
_TYPES = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
_Column = tuple[str, type, str]


def _measure_columns(measures: Measures) -> list[_Column]:
    return [(name, float if m.digits else int, m.meaning) for name, m in measures.items()]


def _summary_columns(measures: Measures) -> list[_Column]:
    parts = {"mean": "Over seeds.", "std": "Between seeds."}
    return [(f"{name}_{part}", float, text) for name in measures for part, text in parts.items()]


_STUDY: _Column = ("study", str, "The study's name.")
_TRIAL: _Column = ("trial_id", str, "Follows from the settings, the data and the seed.")
_CONFIG: _Column = ("config_id", str, "Follows from the settings.")
_LINKS: _Column = ("links_kind", str, "gold or silver, where there is an AER.")
_SETTINGS = [(name, setting.kind, setting.meaning) for name, setting in SETTINGS.items()]
_VERDICT: list[_Column] = [
    ("metric", str, "What is compared."),
    ("difference", float, "The first side minus the second. Null if a side always diverged."),
    ("low", float, "The corrected 95% interval's lower end. Null where seed noise is unknown."),
    ("high", float, "Its upper end."),
    ("p_value", float, "Corrected in the same way."),
    ("verdict", str, "better, worse or inconclusive; under `settle` also equivalent."),
    ("comparisons", int, "The number that was corrected for, times the looks of `settle`."),
    ("seeds_needed", int, "About how many seeds would settle an inconclusive verdict."),
    ("note", str, "The same in words, or why no number would."),
    ("sets", str, "The pooled sets of sentences, joined by commas. For an AER, aligned."),
    ("seeds", int, "The fewest seeds that a side has in it."),
    ("sentences_needed", int, "About how many the margin needs, where the sets are too small."),
]
_COMPARISON: list[_Column] = [
    _STUDY,
    ("config_a", str, "The config that the verdict is on."),
    ("config_b", str, "The config that it is compared with, or a baseline's name."),
    ("label_a", str, "Its label."),
    ("label_b", str, "Its label."),
    *_VERDICT,
]
_COLUMNS: dict[str, list[_Column]] = {
    "trials": [
        _STUDY,
        _TRIAL,
        _CONFIG,
        ("seed", int, "The trial's seed."),
        ("status", str, "completed, pruned, diverged or failed. Only the first has metrics."),
        ("role", str, "verdict; selection, if it only served to choose configs; or confirm."),
        *_SETTINGS,
        *_measure_columns(MEASURES),
        _LINKS,
        ("best_step", int, "The step of the weights that were kept."),
        ("epochs_trained", float, "With the decay, and with any that a shorter trial had trained."),
        ("updates_trained", int, "The same in updates."),
        ("pairs_trained_on", int, "Each counts once, however often an epoch sees it."),
        ("cut_lines", int, "Translations, of all sets, that were cut at the limit of length."),
        ("converged", bool, "Under `epochs: auto`, false if it reached max_epochs. Else null."),
        ("device", str, "Where it trained."),
        ("latency_device", str, "Where its latency was measured."),
        ("bleu_signature", str, "sacreBLEU's."),
        ("chrf_signature", str, "sacreBLEU's."),
        ("data_digest", str, "Of the data as it was read."),
        ("error", str, "Why it did not complete."),
    ],
    "configs": [
        _STUDY,
        _CONFIG,
        ("label", str, "Its arm's name, or a selector for it."),
        ("rank", int, "From 1, on the objective. Null if it was only tried for selection."),
        ("seeds", int, "Completed trials behind the means."),
        ("role", str, "The role of those trials."),
        *_SETTINGS,
        *_summary_columns(MEASURES),
        _LINKS,
        ("picked", bool, "Whether it is the pick, under `require` and the last `study pick`."),
        ("diverged", int, "Its seeds that diverged, and are left out of the means."),
    ],
    "scores": [
        _STUDY,
        ("trial_id", str, "Or a baseline's name, with #1, #2 and so on if it has several outputs."),
        ("set", str, "valid, test, or the name of a further test set."),
        ("metric", str, "bleu, chrf, or a metric of the user's own."),
        ("value", float, "sacreBLEU's score against all the references, or the user's mean."),
        ("config_id", str, "The trial's config, or the baseline's name."),
    ],
    "comparisons": _COMPARISON,
    "other_comparisons": _COMPARISON,
    "effects": [
        _STUDY,
        ("axis", str, "The one setting in which the matched configs differ."),
        ("value", str, "The value that the verdict is on."),
        ("reference", str, "The value that it is compared with."),
        ("pairs", int, "Matched pairs of configs."),
        *_VERDICT,
    ],
    "interactions": [
        _STUDY,
        ("axis_a", str, "The axis whose effect changes."),
        ("value_a", str, "The value that has the effect."),
        ("axis_b", str, "The axis that changes it."),
        ("value_b", str, "The value under which it changes."),
        ("reference_a", str, "The first value of axis_a to which axis_b applies."),
        ("reference_b", str, "The first value of axis_b to which axis_a applies."),
        ("pairs", int, "Matched sets of four configs."),
        *_VERDICT,
    ],
    "curves": [
        _STUDY,
        _TRIAL,
        ("checkpoint", int, "From 1. The standard schedule has 8."),
        ("step", int, "Updates so far."),
        ("epoch", float, "Passes over the training set so far."),
        ("loss", float, "Training cross-entropy since the last checkpoint, without smoothing."),
        ("valid_perplexity", float, "On the whole validation set."),
        ("valid_greedy_bleu", float, "On up to 256 sentences. Null under another BLEU tokenizer."),
        ("is_averaged", bool, "Whether it scores a running mean of the weights."),
        ("valid_accuracy", float, "Of the next token, from 0 to 1. Null from earlier releases."),
        (
            "valid_greedy_cut",
            float,
            "The share of the greedy translations that were cut at the limit of length. "
            "Null from earlier releases.",
        ),
    ],
    "sentences": [
        _STUDY,
        _TRIAL,
        ("split", str, "valid, test, or the name of a further test set."),
        ("line", int, "From 0."),
        ("hypothesis", str, "The detokenized translation."),
    ],
}


def schema_of(table: str, specs: Iterable[StudySpec] = ()) -> pa.Schema:
    """The columns of these studies' own metrics come last."""
    own = {n: m for spec in specs for n, m in spec.measures.items() if n not in MEASURES}
    added = {"trials": _measure_columns(own), "configs": _summary_columns(own)}
    fields = [
        pa.field(name, _TYPES[kind], metadata={"meaning": text})
        for name, kind, text in _COLUMNS[table] + added.get(table, [])
    ]
    return pa.schema(fields, metadata={"format_version": str(TABLES_VERSION)})


SCHEMAS = {table: schema_of(table) for table in _COLUMNS}
