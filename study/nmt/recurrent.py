"""LSTM and GRU layers that run either fused over a sequence or one step at a time."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, pad

from study.nmt.dropout import Dropout
from study.nmt.products import compute_dtype
from study.nmt.reused import Reused
from study.nmt.twins import NO_TWINS, Repeats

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
        inputs_NTE = pad(inputs_NTE, (0, 1), value=1.0)
        if real_NT1 is not None:
            inputs_NTE = inputs_NTE * real_NT1
        if self.is_lstm:  # autocast would cast after torch has chosen a kernel that some CPUs lack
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


class Stepper:
    """Walks a stack through known embeddings, all of which are projected beforehand."""

    def __init__(
        self, stack: Stack, embedded_NTE: Tensor, states: Sequence[CellState], repeats: Repeats
    ) -> None:
        self.states = list(states)
        self._stack, self._twins = stack, repeats.states
        width = embedded_NTE.shape[-1]
        first, *upper = (layer.input_weight for layer in stack.layers)
        project = partial(linear, weight=first[:, :width], bias=first[:, -1].contiguous())
        self._known = iter(repeats.tokens.map(project, embedded_NTE).unbind(1))
        self._biases = [weight[:, -1].contiguous() for weight in upper]
        self._from_input = [_projection(first[:, width:-1])]
        self._from_input += [_projection(weight[:, :-1]) for weight in upper]
        self._from_state = [_projection(layer.state_weight) for layer in stack.layers]

    @property
    def top_NH(self) -> Tensor:
        return self.states[-1][0]

    def step(self, input_NH: Tensor) -> Tensor:
        state_twins = input_twins = self._twins
        self._twins = NO_TWINS
        for number, known in enumerate([next(self._known), *self._biases]):
            state = self.states[number]
            if number:
                input_NH, input_twins = self._stack.dropout(self.states[number - 1][0]), NO_TWINS
            self.states[number] = self._stack.layers[number].advance(
                input_twins.map(self._from_input[number], input_NH) + known,
                state_twins.map(self._from_state[number], state[0]),
                state,
            )
        return self.top_NH


def _projection(weight: Tensor) -> Callable[[Tensor], Tensor]:
    return partial(Reused(weight).product, transposed=True)
