"""Whether one axis' effect depends on another, and what it is at each of the other's values."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from study.analysis.comparing.matching import Match, Square, matched_squares
from study.analysis.comparing.questions import Question, Questions, effect_of, mean_difference
from study.analysis.comparing.samples import Scope
from study.analysis.results import Results
from study.spec.settings import show_value


@dataclass(frozen=True, eq=False)
class Interaction:
    """A difference of differences."""

    square: Square
    question: Question

    @property
    def columns(self) -> dict[str, Any]:
        axes, values, references, pairs = self.square
        parts = {"axis": axes, "value": values, "reference": references}
        return {"pairs": len(pairs)} | {
            f"{name}_{letter}": show_value(value)
            for name, both in parts.items()
            for letter, value in zip("ab", both, strict=True)
        }


def interactions_of(results: Results, questions: Questions, scope: Scope) -> list[Interaction]:
    if results.spec.design != "grid":
        return []
    squares = [*matched_squares(questions.in_plan_order, results.spec.varied)]
    interactions = []
    for square in squares:
        pairs = [pair for changed, usual in square.pairs for pair in (changed, usual[::-1])]
        terms = tuple((2 * weight, config) for weight, config in mean_difference(pairs))
        question = Question(terms, scope, len(squares), pairs=len(square.pairs))
        interactions.append(Interaction(square, question))
    return interactions


def simple_effects(
    questions: Questions, significant: Iterable[Interaction]
) -> dict[Question, list[Question]]:
    """For each effect in one of these interactions, that effect at each value of the other axis."""
    depends_on: dict[tuple[str, Any], dict[str, None]] = defaultdict(dict)
    for axes, values, references, _ in (interaction.square for interaction in significant):
        # A reference has an effect of its own where it only stands in for the first value.
        for axis, value, other in zip(axes * 2, values + references, axes[::-1] * 2, strict=True):
            depends_on[axis, value][other] = None
    split = {
        effect: [
            replace(effect_of(part, effect.scope, 1), condition=condition)
            for other in depends_on[match.axis, match.value]
            for condition, part in _at_each_level(match, other)
        ]
        for effect, match in questions.matches.items()
    }
    count = sum(map(len, split.values()))
    return {
        effect: [replace(each, comparisons=max(count, effect.comparisons)) for each in parts]
        for effect, parts in split.items()
        if parts
    }


def _at_each_level(match: Match, other: str) -> Iterator[tuple[str, Match]]:
    at_level = defaultdict(list)
    for first, second in match.pairs:
        at_level[(second.values | first.values).get(other)].append((first, second))
    for level, pairs in at_level.items():
        condition = f"no {other}" if level is None else f"{other}={show_value(level)}"
        yield condition, match._replace(pairs=pairs)
