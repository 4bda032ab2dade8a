"""What a verdict does not show."""

from collections import Counter
from statistics import fmean

from study.analysis.comparing.questions import Question
from study.analysis.results import LEAST_BLEU, Config
from study.data.mixture import Mixture
from study.stats.verdicts import Verdict
from study.wording import listed

_NEARLY_EQUAL = 1.005
BOTH_FAIL = f"Both sides fail, with under {LEAST_BLEU} BLEU."


def with_caveats(question: Question, result: Verdict) -> Verdict:
    failing = BOTH_FAIL if both_fail(question) else None
    for caveat in filter(None, (failing, unequal_training(question), one_parent(question))):
        result = result.noting(caveat)
    return result


def both_fail(question: Question) -> bool:
    return all(isinstance(side, Config) and side.fails for _, side in question.terms)


def unequal_training(question: Question) -> str | None:
    """Where the sides differ in their data, and a number of epochs ended their training."""
    terms = [(w, side) for w, side in question.terms if isinstance(side, Config) and side.trials]
    if len(terms) < len(question.terms) or not any(_ended_by_epochs(c) for _, c in terms):
        return None
    shares = Counter[Mixture]()
    for weight, config in terms:
        shares[config.data.train] += round(weight * question.pairs)
    if not any(shares.values()):
        return None
    first, second = (
        sum(abs(w) * _updates(c) for w, c in terms if w * sign > 0) for sign in (1, -1)
    )
    if not min(first, second) or (ratio := max(first, second) / min(first, second)) < _NEARLY_EQUAL:
        return None
    a, b = question.sides
    return (
        f"Unequal training: at fixed epochs, {a} had {first:,.0f} updates and {b} had "
        f"{second:,.0f}. One had {ratio:.3g} times as many, so this is not the data's effect alone."
    )


def one_parent(question: Question) -> str | None:
    if not (parents := [*dict.fromkeys(s.parent for _, s in question.terms if s.parent)]):
        return None
    # Two studies may give different exports one name.
    digests = {side.data.parent for _, side in question.terms if isinstance(side, Config)} - {None}
    models = "models" if parents[1:] or len(digests) > 1 else "model"
    return (
        f"It holds only for fine-tuning the {models} in {listed([repr(p) for p in parents])}. "
        "A parent trained with another seed may give another result."
    )


def _ended_by_epochs(config: Config) -> bool:
    is_capped = any(record.training.converged is False for record in config.trials)
    return is_capped or config.values.get("epochs") not in (None, "auto")


def _updates(config: Config) -> float:
    return fmean(r.training.curve[-1].step if r.training.curve else 0 for r in config.trials)
