"""The data that a training and an evaluation are given. Neither knows of a study."""

from typing import NamedTuple

from study.data.links.files import Links
from study.data.pairs import Pairs
from study.data.tokenizer import Vocabulary
from study.data.tokens import TokenPairs


class TrainingData(NamedTuple):
    vocabulary: Vocabulary
    train: TokenPairs
    valid: Pairs
    first_weights: bytes | None
    # For the BLEU of its learning curve.
    bleu_tokenizer: str
    length_ratio: int


class EvaluationData(NamedTuple):
    sets: dict[str, Pairs]  # valid, test, and any further test sets
    aligned: Pairs | None
    links: list[Links] | None
    bleu_tokenizer: str


class TrialData(NamedTuple):
    training: TrainingData
    evaluation: EvaluationData
    reverse: TrainingData | None = None  # under `symmetrize`
