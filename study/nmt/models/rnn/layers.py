"""LSTM and GRU layers, and a decoder's stack of them."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from study.nmt.kernels import sequences, steps
from study.nmt.kernels.ops import Dropout
from study.nmt.kernels.sequences import CellState
from study.spec.settings import Settings


def lstm_cell(from_input_NG: Tensor, from_state_NG: Tensor, state: CellState) -> CellState:
    """c′ = f·c + i·g and h′ = o·tanh(c′), without peepholes."""
    input_gate, forget_gate, candidate, output_gate = (from_input_NG + from_state_NG).chunk(4, -1)
    candidate = candidate.contiguous().tanh()  # the CPU vectorizes tanh only on contiguous input
    memory = torch.addcmul(forget_gate.sigmoid() * state[1], input_gate.sigmoid(), candidate)
    return output_gate.sigmoid() * memory.tanh(), memory


def gru_cell(from_input_NG: Tensor, from_state_NG: Tensor, state: CellState) -> CellState:
    """h′ = (1−z)·n + z·h, with n = tanh(W x + r·U h): the reset gate follows U, as in cuDNN."""
    reset_x, update_x, candidate_x = from_input_NG.chunk(3, dim=-1)
    reset_h, update_h, candidate_h = from_state_NG.chunk(3, dim=-1)
    candidate = torch.addcmul(candidate_x, (reset_x + reset_h).sigmoid(), candidate_h).tanh()
    return (candidate + (update_x + update_h).sigmoid() * (state[0] - candidate),)


class Layer(nn.Module):
    """The bias is the last column of the input weight: see `kernels/sequences.py`."""

    def __init__(self, cell: str | None, input_size: int, hidden_size: int) -> None:
        super().__init__()
        kind, self.cell = (nn.LSTM, lstm_cell) if cell == "lstm" else (nn.GRU, gru_cell)
        self.rnn = kind(input_size + 1, hidden_size, bias=False, batch_first=True)

    @property
    def bias(self) -> Tensor:
        return self.rnn.get_parameter("weight_ih_l0")[:, -1]

    def forward(
        self, inputs_BSE: Tensor, mask_B1S: Tensor, backwards: bool
    ) -> tuple[Tensor, CellState]:
        """Read sentences. Gives the state at each position, and where reading stopped."""
        return sequences.read(self.rnn, inputs_BSE, mask_B1S, backwards)


class Stack(nn.Module):
    """A decoder's layers. The first takes an embedding and, if `is_fed`, a vector fed back.

    Its state is its layers' `CellState`s end to end, from the bottom.
    """

    def __init__(self, settings: Settings, is_fed: bool) -> None:
        super().__init__()
        size = settings.hidden_size
        first_size = settings.embedding_width + size if is_fed else settings.embedding_width
        input_sizes = [first_size] + [size] * (settings.layers - 1)
        self.layers = [Layer(settings.cell, input_size, size) for input_size in input_sizes]
        for number, layer in enumerate(self.layers):
            self.add_module(str(number), layer)
        self.dropout = Dropout(settings.dropout)
        self._parts = 2 if settings.cell == "lstm" else 1

    def start_from(self, hiddens: Sequence[Tensor]) -> CellState:
        """The state with this h in each layer. An LSTM's memory is zero."""
        if self._parts == 1:
            return tuple(hiddens)
        return tuple(part for hidden in hiddens for part in (hidden, torch.zeros_like(hidden)))

    def top(self, state: CellState) -> Tensor:
        """The top layer's h."""
        return state[-self._parts]

    def forward(self, inputs_NTE: Tensor, state: CellState) -> tuple[Tensor, CellState]:
        """All steps at once, where nothing is fed back."""
        last: CellState = ()
        for layer in self.layers:
            inputs_NTE = self.dropout(inputs_NTE) if last else inputs_NTE
            own = state[len(last) : len(last) + self._parts]
            inputs_NTE, own = sequences.run(layer.rnn, inputs_NTE, own)
            last += own
        return inputs_NTE, last

    def inputs(self, embedded_NTE: Tensor) -> Sequence[Tensor]:
        """Each step's embedding, as `step` takes it."""
        return steps.project_embeddings(self.layers[0].rnn, embedded_NTE)

    def step(self, embedding_NG: Tensor, fed_NH: Tensor, state: CellState) -> CellState:
        first, *upper = self.layers
        new = steps.step(first.rnn, first.cell, fed_NH, state[: self._parts], embedding_NG)
        for layer in upper:
            own = state[len(new) : len(new) + self._parts]
            new += steps.step(layer.rnn, layer.cell, self.dropout(self.top(new)), own, None)
        return new
