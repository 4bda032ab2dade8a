"""Scores and intervals as text and as cells."""

from study.analysis.comparing.samples import Scope, is_on_any_set
from study.analysis.results import Config
from study.render.document import Cell
from study.spec.measures import measure_title, metric_title, show_measure
from study.stats.verdicts import Verdict


def show_interval(metric: str, result: Verdict) -> str:
    if result.low is None:
        return "unknown"
    return " to ".join(show_measure(metric, end, signed=True) for end in (result.low, result.high))


def names_its_sets(scope: Scope) -> bool:
    return is_on_any_set(scope.metric) and scope.sets != ("test",)


def scope_name(scope: Scope, is_heading: bool = False) -> str:
    if not names_its_sets(scope):
        return measure_title(scope.metric, is_heading)
    return f"{metric_title(scope.metric)} on {' + '.join(scope.sets)}"


def count_cell(number: int) -> Cell:
    return Cell(f"{number:,}", number)


def measure_cell(config: Config, metric: str, scale: tuple[float, float] | None = None) -> Cell:
    """With a scale, it also has the deviation between seeds, and an error bar."""
    mean, std = config.mean(metric), config.std(metric)
    if mean is None or scale is None:
        return Cell(show_measure(metric, mean), mean)
    text = show_measure(metric, mean) + ("" if std is None else f" ± {show_measure(metric, std)}")
    low, middle, high = (
        (mean + side * (std or 0) - scale[0]) / (scale[1] - scale[0] or 1) for side in (-1, 0, 1)
    )
    return Cell(text, mean, std, (low, middle, high))
