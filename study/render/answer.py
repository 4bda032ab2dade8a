"""The opening of a report: the answer, in plain words."""

from collections.abc import Iterator, Sequence

from study.analysis.cautions import cautions
from study.analysis.comparisons import VERDICT_METRIC, Comparisons
from study.analysis.labels import counted
from study.analysis.picking import Pick, pick
from study.analysis.results import Results
from study.analysis.statistics import Verdict
from study.render.document import Block, Bullets, Heading, Paragraph
from study.spec.measures import show_measure
from study.spec.settings import show_value
from study.store.records import PickRequest

_MOST_NAMED = 6


def some_of(names: Sequence[str]) -> str:
    more = f"; and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return "; ".join(names[:_MOST_NAMED]) + more


def show_interval(metric: str, result: Verdict) -> str:
    if result.low is None:
        return "unknown"
    return " to ".join(show_measure(metric, end, signed=True) for end in (result.low, result.high))


def explain_pick(results: Results, chosen: Pick) -> list[str]:
    best, objective = chosen.config, results.objective
    seeds = counted(len(best.judged), "fresh seed" if best.role == "confirm" else "seed")
    lines = [
        f"The best config is {best.label} ({best.config_id}), with {objective} "
        f"{show_measure(objective, best.mean(objective))} over {seeds}. On the test set, which had "
        f"no part in the choice, its BLEU is {show_measure('test_bleu', best.mean('test_bleu'))}."
    ]
    if best.role == "selection":
        lines.append("That is the seed that won it its place, which flatters it.")
    if results.contenders and best.config_id != results.contenders[0].config_id:
        reason = "fresh seeds" if best.role == "confirm" else "requirements or diverged seeds"
        lines.append(f"The sweep ranks {results.contenders[0].label} first, but {reason} decided.")
    if chosen.tied and all(found.result.low is None for found in chosen.against_it):
        lines.append("One seed cannot show that it is better than any other. Add seeds.")
    elif chosen.tied:
        labels = some_of([config.label for config in chosen.tied])
        lines.append(f"Validation cannot tell it from {labels}. That does not show them equal.")
    elif chosen.against_it:
        lines.append("On validation it is clearly ahead of every other contender.")
    if chosen.overlooked:
        labels = some_of([config.label for config in chosen.overlooked])
        lines.append(
            f"These scored higher on their only seed, which `--confirm` can test: {labels}."
        )
    if chosen.cheaper:
        lines.append(
            f"Consider {chosen.cheaper.label} ({chosen.cheaper.config_id}): it is cheaper, and "
            f"shown to be within {chosen.margin:g} {objective} of the best."
        )
    return lines


def answer(comparisons: Comparisons) -> Iterator[Block]:
    results = comparisons.results
    yield Heading("The answer")
    chosen = pick(results, PickRequest()) if results.contenders else None
    if chosen:
        yield Paragraph(" ".join(explain_pick(results, chosen)))
        yield from _what_matters(comparisons)
    else:
        yield Paragraph("There is no answer: no trial has completed with a score to rank.")
    if found := cautions(results, chosen.config if chosen else None):
        yield Bullets(found, is_warning=True)


def _what_matters(comparisons: Comparisons) -> Iterator[Block]:
    results = comparisons.results
    if results.spec.design == "search":
        yield Paragraph("A search does not show which axes matter. Run an ablation from its best.")
        return
    changes = [
        (m.axis, f"{m.axis}={show_value(m.level)} against {show_value(m.reference)}", result)
        for m, result in comparisons.effects
    ]
    if comparisons.has_named_arms:
        is_ladder = results.spec.design == "ladder"
        changes = [
            (
                a.label if is_ladder else a.label.split("=")[0],
                f"{a.label} against {b.label}",
                result,
            )
            for a, b, _, result in comparisons.planned
        ]
    clear = [change for change in changes if change[2].verdict != "inconclusive"]
    mattering = list(dict.fromkeys(axis for axis, _, _ in clear))
    unclear = list(dict.fromkeys(axis for axis, _, _ in changes if axis not in mattering))
    said = [f"What matters: {some_of(mattering)}."] * bool(mattering)
    said += [f"No effect could be shown for: {some_of(unclear)}."] * bool(unclear)
    if said:
        yield Paragraph(" ".join(said))
    if clear:
        yield Bullets(
            [
                f"{what}: {show_measure(VERDICT_METRIC, result.difference, signed=True)} test BLEU "
                f"({show_interval(VERDICT_METRIC, result)})"
                for _, what, result in sorted(clear, key=lambda c: -abs(c[2].difference))[:10]
            ]
        )
