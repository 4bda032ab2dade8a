"""A metric of the user's own: a function that gives a number for each sentence."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from study import user_code
from study.data.pairs import Pairs
from study.errors import InputError
from study.metrics.aggregate import Array
from study.spec.identity import digest_of
from study.spec.schema import StudySpec


class UserMetric(NamedTuple):
    name: str
    function: str  # FILE.py:NAME
    sources: user_code.Sources

    @property
    def key(self) -> str:
        """Its scores are stored under this, so they outlast a change of its name."""
        return digest_of(self.function, self.sources)

    def score(self, hypotheses: Sequence[str], pairs: Pairs) -> Array:
        function = user_code.load(self.function, self.sources)
        references = [list(each) for each in zip(pairs.target, *pairs.more_references, strict=True)]
        advice = "It must take sources, hypotheses and references, and give a number for each"
        with user_code.placing_errors(otherwise=f"{advice} sentence, but {self.function} did not"):
            returned = function(list(pairs.source), list(hypotheses), references)
            scores = np.array([float(number) for number in returned])
        if len(scores) != len(pairs) or not np.isfinite(scores).all():
            is_plain = hasattr(function, "__code__")
            raise InputError(
                f"{user_code.place_of(function) if is_plain else self.function}: it returned "
                f"{np.isfinite(scores).sum()} finite numbers for {len(pairs)} sentences. "
                "Return one for each, even for an empty translation."
            )
        return scores


def user_metrics(spec: StudySpec, sources: user_code.Sources) -> list[UserMetric]:
    return [
        UserMetric(name, each.function, user_code.sources_for([each.function], sources))
        for name, each in spec.metrics.items()
    ]
