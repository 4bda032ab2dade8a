"""A beam search's candidates, kept on the device until the best paths are read from them."""

import math
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


class Hypothesis(NamedTuple):
    tokens: list[int]  # without the end mark
    attended: list[int]  # for each token, the source position with the most weight, if asked for
    score: float


class Backpointers:
    """Candidates are numbered in the order in which they are added."""

    def __init__(self, sentences: int) -> None:
        self._sentences = sentences
        self._steps: list[tuple[Tensor, ...]] = []
        self._sentence_numbers: list[NDArray[np.int64]] = []
        self.count = 0

    def add_step(
        self,
        sentences_B: NDArray[np.int64],
        final_scores_BK: Tensor,
        previous_BK: Tensor,
        tokens_BK: Tensor,
        attended_BK: Tensor | None,
    ) -> None:
        """A final score is −∞ unless the candidate ends. `previous_BK` is −1 at the first step."""
        columns = final_scores_BK, previous_BK, tokens_BK, attended_BK
        self._steps.append(tuple(column.flatten() for column in columns if column is not None))
        self._sentence_numbers.append(sentences_B.repeat(tokens_BK.shape[1]))
        self.count += tokens_BK.numel()

    def best_hypotheses(self, length_penalty: float) -> list[Hypothesis]:
        """For each sentence, by the score over a power of the length. It waits for the device."""
        columns = [torch.cat(column).double() for column in zip(*self._steps, strict=True)]
        table = torch.stack(columns).cpu().numpy()
        sizes = [len(numbers) for numbers in self._sentence_numbers]
        scores = table[0] / np.arange(1, len(sizes) + 1).repeat(sizes) ** length_penalty
        previous, tokens, *attended = table[1:].astype(np.int64)
        sentence_numbers = np.concatenate(self._sentence_numbers)
        ended = np.flatnonzero(scores > -np.inf)
        ended = ended[np.argsort(-scores[ended], kind="stable")]
        sentences, firsts = np.unique(sentence_numbers[ended], return_index=True)
        best = [Hypothesis([], [], -math.inf)] * self._sentences
        for sentence, end in zip(sentences, ended[firsts], strict=True):
            path, candidate = [], end
            while (candidate := previous[candidate]) >= 0:
                path.append(candidate)
            path.reverse()
            positions = attended[0][path].tolist() if attended else []
            best[sentence] = Hypothesis(tokens[path].tolist(), positions, float(scores[end]))
        return best
