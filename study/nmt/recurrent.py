"""LSTM and GRU layers that run either fused over a sequence or one step at a time."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from study.nmt.dropout import Dropout
from study.nmt.reused import Reused, compute_dtype

# (h, c) for an LSTM and (h,) for a GRU, each of shape NH.
CellState = tuple[Tensor, ...]


class Layer(nn.Module):
    """The bias is the weight of one more input, which is 1 at real tokens and 0 at padding.

    A zero state then stays zero through padding, so that sentences padded on the left need no
    packing and can use the fused kernels.
    """

    def __init__(self, cell: str, input_size: int, hidden_size: int) -> None:
        super().__init__()
        self.is_lstm = cell == "lstm"
        kind = nn.LSTM if self.is_lstm else nn.GRU
        self.rnn = kind(input_size + 1, hidden_size, bias=False, batch_first=True)

    @property
    def input_weight(self) -> Tensor:
        return self.rnn.get_parameter("weight_ih_l0")

    @property
    def state_weight(self) -> Tensor:
        return self.rnn.get_parameter("weight_hh_l0")

    def forward(
        self, inputs_NTE: Tensor, state: CellState | None = None, real_NT1: Tensor | None = None
    ) -> tuple[Tensor, CellState]:
        inputs_NTE = nn.functional.pad(inputs_NTE, (0, 1), value=1.0)
        if real_NT1 is not None:
            inputs_NTE = inputs_NTE * real_NT1
        # Left to autocast, this would come after torch has chosen a kernel that some CPUs lack.
        inputs_NTE = inputs_NTE.to(compute_dtype(inputs_NTE))
        first = tuple(part[None].to(inputs_NTE.dtype).contiguous() for part in state or ())
        if self.is_lstm:
            outputs_NTH, (hidden, memory) = self.rnn(inputs_NTE, first or None)
            return outputs_NTH, (hidden[0], memory[0])
        outputs_NTH, hidden = self.rnn(inputs_NTE, *first)
        return outputs_NTH, (hidden[0],)

    def advance(self, from_input_NG: Tensor, from_state_NG: Tensor, state: CellState) -> CellState:
        if self.is_lstm:
            admit, forget, new, show = (from_input_NG + from_state_NG).chunk(4, dim=-1)
            memory = torch.addcmul(forget.sigmoid() * state[1], admit.sigmoid(), _tanh(new))
            return show.sigmoid() * memory.tanh(), memory
        reset_x, keep_x, new_x = from_input_NG.chunk(3, dim=-1)
        reset_h, keep_h, new_h = from_state_NG.chunk(3, dim=-1)
        new = torch.addcmul(new_x, (reset_x + reset_h).sigmoid(), new_h).tanh()
        return (new + (keep_x + keep_h).sigmoid() * (state[0] - new),)


def _tanh(gate: Tensor) -> Tensor:
    # The CPU's vectorized tanh is only used on contiguous input.
    return gate.contiguous().tanh()


class Stack(nn.Module):
    """A decoder's layers. The first takes an embedding, and `fed_size` values made on the way."""

    def __init__(
        self, cell: str, depth: int, embedding_size: int, fed_size: int, size: int, dropout: float
    ) -> None:
        super().__init__()
        input_sizes = [embedding_size + fed_size] + [size] * (depth - 1)
        self.layers = [Layer(cell, input_size, size) for input_size in input_sizes]
        for number, layer in enumerate(self.layers):
            self.add_module(str(number), layer)
        self.dropout = Dropout(dropout)

    def forward(
        self, inputs_NTE: Tensor, states: Sequence[CellState]
    ) -> tuple[Tensor, list[CellState]]:
        """All steps in one call for each layer, where nothing is fed back."""
        last_states = []
        for number, (layer, state) in enumerate(zip(self.layers, states, strict=True)):
            inputs_NTE, last = layer(self.dropout(inputs_NTE) if number else inputs_NTE, state)
            last_states.append(last)
        return inputs_NTE, last_states


class Twins(NamedTuple):
    """Which of N rows are equal, as those of hypotheses with one parent are."""

    distinct_U: Tensor
    kind_N: Tensor

    @staticmethod
    def among(parents_N: Tensor) -> "Twins":
        parents_U, kind_N = parents_N.unique(return_inverse=True)
        rows_N = torch.arange(len(parents_N), device=parents_N.device)
        return Twins(torch.empty_like(parents_U).scatter_(0, kind_N, rows_N), kind_N)


def _project(weight: Reused, values_NH: Tensor, twins: Twins | None) -> Tensor:
    if twins is None:
        return weight.product(values_NH, transposed=True)
    values_UH = values_NH.index_select(0, twins.distinct_U)
    return weight.product(values_UH, transposed=True).index_select(0, twins.kind_N)


class Stepper:
    """Walks a stack through known embeddings, all of which are projected beforehand.

    `twins` have equal states and equal first inputs, so one product serves them all.
    """

    def __init__(
        self, stack: Stack, embedded_NTE: Tensor, states: Sequence[CellState], twins: Twins | None
    ) -> None:
        self.states = list(states)
        self._stack, self._twins = stack, twins
        width = embedded_NTE.shape[-1]
        first, *upper = (layer.input_weight for layer in stack.layers)
        known_NTG = nn.functional.linear(embedded_NTE, first[:, :width], first[:, -1].contiguous())
        self._known = iter(known_NTG.unbind(1))
        self._biases = [weight[:, -1].contiguous() for weight in upper]
        self._from_input = [Reused(first[:, width:-1]), *(Reused(w[:, :-1]) for w in upper)]
        self._from_state = [Reused(layer.state_weight) for layer in stack.layers]

    @property
    def top_NH(self) -> Tensor:
        return self.states[-1][0]

    def step(self, input_NH: Tensor) -> Tensor:
        twins, self._twins = self._twins, None
        for number, known in enumerate([next(self._known), *self._biases]):
            state = self.states[number]
            if number:
                input_NH = self._stack.dropout(self.states[number - 1][0])
            self.states[number] = self._stack.layers[number].advance(
                _project(self._from_input[number], input_NH, None if number else twins) + known,
                _project(self._from_state[number], state[0], twins),
                state,
            )
        return self.top_NH
