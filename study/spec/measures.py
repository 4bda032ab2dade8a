"""Every number that a trial reports, declared once."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from study.errors import InputError, suggest

HIGHER, LOWER, NEITHER = 1, -1, 0
PERPLEXITY_REFUSAL = "perplexity cannot be compared between vocabularies. Use valid_bleu."
ALIGNMENT_METHODS = ("aer", "aer_shifted", "aer_posterior")
AER_METRICS = (*ALIGNMENT_METHODS, "aer_symmetric")
# The first is the default, and that of aer_symmetric.
SYMMETRIZATIONS = ("mean", "intersection", "union", "grow-diag", "grow-diag-final-and")
RUNTIME_TITLES = {"pytorch": "PyTorch", "onnx": "ONNX Runtime", "ctranslate2": "CTranslate2"}


class Measure(NamedTuple):
    meaning: str
    better: int = NEITHER
    digits: int = 3  # 0 for a count
    near: float | None = None  # configs this close share their estimate of seed noise


MEASURES = {
    "valid_bleu": Measure("sacreBLEU on the validation set, 0 to 100.", HIGHER, 2, 5),
    "valid_chrf": Measure("chrF on the validation set, 0 to 100.", HIGHER, 2, 5),
    "valid_perplexity": Measure("For each token, so comparable within one vocabulary.", LOWER, 2),
    "test_bleu": Measure("sacreBLEU on the test set.", HIGHER, 2, 5),
    "test_chrf": Measure("chrF on the test set.", HIGHER, 2, 5),
    "aer": Measure("AER of the step that predicts a word, 0 to 1.", LOWER),
    "aer_shifted": Measure("AER of the first step whose query has seen the word.", LOWER),
    "aer_posterior": Measure("AER of attention times the word's likelihood.", LOWER),
    "aer_symmetric": Measure("AER of both directions' posteriors, joined.", LOWER),
    **{
        f"{read_out}_{part}": Measure(f"The {part} of the links behind {read_out}.", HIGHER)
        for read_out in AER_METRICS
        for part in ("precision", "recall")
    },
    "aer_diagonal": Measure("AER of a plain diagonal: the floor to beat."),
    "attention_entropy": Measure("Mean entropy of a step's normalized weights, in nats."),
    "source_coverage": Measure("Mean weight that a source token gathers, capped at 1.", HIGHER),
    "parameters": Measure("Trained numbers in the model.", LOWER, 0),
    "latency_ms": Measure("CPU time for one sentence, on one thread, in `runtime`.", LOWER, 1),
    "train_tokens": Measure("Target tokens trained on, with end marks, without padding.", LOWER, 0),
    "train_seconds": Measure("The training steps alone.", LOWER, 1),
}
_SPLITS = {"valid": "validation", "test": "test"}
_TITLES = {
    "bleu": "BLEU",
    "chrf": "chrF",
    "aer_shifted": "shifted AER",
    "aer_posterior": "posterior AER",
    "aer_symmetric": "symmetric AER",
    "aer_precision": "precision",
    "aer_recall": "recall",
    "latency_ms": "latency (ms)",
    "train_tokens": "training tokens",
    "train_seconds": "training time (s)",
}

Measures = Mapping[str, Measure]  # a study's: these, and those of the user's own metrics
_USERS_DIGITS = 4
_WIDEST_AER_MARGIN = 0.1


def user_measures(name: str, better: str) -> dict[str, Measure]:
    direction = HIGHER if better == "higher" else LOWER
    return {
        f"{prefix}_{name}": Measure(
            f"The mean of {name} on the {split} set.", direction, _USERS_DIGITS
        )
        for prefix, split in (("valid", "validation"), ("test", "test"))
    }


def measure_named(name: str, measures: Measures) -> Measure:
    if name not in measures:
        raise InputError(f"unknown metric '{name}'. {suggest(name, measures)}")
    return measures[name]


def check_rankable(name: str, measures: Measures) -> None:
    if measure_named(name, measures).better == NEITHER:
        raise InputError(f"{name} has no better or worse end. Use a metric such as valid_bleu.")


def check_may_choose(name: str, measures: Measures) -> None:
    measure_named(name, measures)
    if name.startswith("test_"):
        raise InputError(
            f"{name} cannot be used to choose, or it would no longer be a fair test. "
            f"Use {name.replace('test_', 'valid_')}."
        )


def check_margin(name: str, margin: float) -> None:
    """One that is meant in points of AER would make any two configs equivalent."""
    if name in AER_METRICS and margin > _WIDEST_AER_MARGIN:
        raise InputError(
            f"AER runs from 0 to 1, and its margin can be at most {_WIDEST_AER_MARGIN}. "
            "For one point of AER, write 0.01."
        )


def higher_is_better(measure: Measure, value: float | None) -> float:
    """A key to rank by. A metric that is missing ranks below every value."""
    return -math.inf if value is None else measure.better * value


def deciding_metric(objective: str, candidates: Iterable[Mapping[str, float]]) -> str:
    """Validation BLEU decides where no candidate has the objective, as AER without attention."""
    return objective if any(objective in metrics for metrics in candidates) else "valid_bleu"


def measure_title(name: str, is_heading: bool = False) -> str:
    """Such as "test BLEU", or for a heading "Test BLEU"."""
    split, _, metric = name.partition("_")
    if name in _TITLES:
        title = _TITLES[name]
    elif split in _SPLITS:
        title = f"{_SPLITS[split]} {_TITLES.get(metric, metric)}"
    else:
        title = name.replace("aer", "AER").replace("_", " ")
    return title[0].upper() + title[1:] if is_heading else title


def metric_title(name: str) -> str:
    """Of a test_ metric, without its set: "BLEU"."""
    return measure_title(name).removeprefix("test ")


def show_measure(name: str, value: float | None, signed: bool = False) -> str:
    if value is None:
        return "–"
    digits = MEASURES[name].digits if name in MEASURES else _USERS_DIGITS
    return f"{value:{'+' if signed else ''},.{digits}f}"
