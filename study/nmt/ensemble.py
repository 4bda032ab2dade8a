"""A decoding step of one model or several, for the hypotheses that are still alive."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from study.nmt.model import Model, Reader
from study.nmt.products import matmul
from study.nmt.twins import Repeats, Twins

_WORTH_TRANSPOSING = 32  # sentences


class Seats(NamedTuple):
    """Where N hypotheses sit in a grid of B sentences by K ranks. Empty seats cost no products."""

    taken_N: Tensor
    sentences: int
    width: int

    @property
    def are_full(self) -> bool:
        return len(self.taken_N) == self.sentences * self.width

    def spread(self, values_N: Tensor, filler: float) -> Tensor:
        """A row for every seat."""
        if self.are_full:
            return values_N
        grid = values_N.new_full((self.sentences * self.width, *values_N.shape[1:]), filler)
        return grid.index_copy_(0, self.taken_N, values_N)

    def read(self, reader: Reader, query: Tensor) -> Tensor:
        """Attention wants as many queries for each sentence."""
        contexts = reader(self.spread(query, 0))
        return contexts if self.are_full else contexts.index_select(0, self.taken_N)


class Ensemble:
    """The decoding state of several models, whose probabilities are averaged."""

    def __init__(self, models: Sequence[Model], source_BS: Tensor, banned: Sequence[int]) -> None:
        self.models = models
        starts = [model.start(source_BS) for model in models]
        self.states = [state for state, _ in starts]
        self.readers = [reader for _, reader in starts]
        self.output_weights_HV = [model.output_weight.T for model in models]
        if len(source_BS) >= _WORTH_TRANSPOSING:  # products are faster with this layout
            self.output_weights_HV = [weight.contiguous() for weight in self.output_weights_HV]
        self.banned = torch.tensor(banned, device=source_BS.device)

    def step(self, previous_N: Tensor, seats: Seats, normalize: bool) -> Tensor:
        scores = []
        for number, (model, reader) in enumerate(zip(self.models, self.readers, strict=True)):
            reader.trace.clear()
            outputs_N1H, self.states[number] = model.decode(
                previous_N[:, None], self.states[number], partial(seats.read, reader)
            )
            logits_NV = matmul(outputs_N1H[:, 0], self.output_weights_HV[number], model.output_bias)
            if normalize or len(self.models) > 1:
                torch.log_softmax(logits_NV, -1, out=logits_NV)
            scores.append(logits_NV)
        mean_NV = scores[0]
        if len(scores) > 1:
            mean_NV = torch.stack(scores).logsumexp(0) - math.log(len(scores))
        return mean_NV.index_fill_(1, self.banned, -torch.inf)

    def most_attended(self, words_B1S: Tensor, seats: Seats) -> Tensor:
        """A source position for each hypothesis of the last step."""
        weights = [reader.take_weights() for reader in self.readers if reader.attention]
        return (torch.stack(weights).sum(0) * words_B1S).argmax(-1).take(seats.taken_N)

    def keep(self, parents_N: Tensor, tokens_N: Tensor, sentences_B: Tensor | None) -> None:
        repeats = Repeats(Twins(parents_N), Twins(tokens_N))
        self.states = [state.select(parents_N)._replace(repeats=repeats) for state in self.states]
        if sentences_B is not None:
            for reader in self.readers:
                reader.keep(sentences_B)
