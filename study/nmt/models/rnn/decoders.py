"""The Luong and Bahdanau decoders. Each takes any number of steps, from any state."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from study.nmt.kernels.ops import Linear
from study.nmt.models.interface import State
from study.nmt.models.rnn.encoder import Encoded, direction_sizes
from study.nmt.models.rnn.layers import Stack
from study.spec.settings import Settings

# From queries to contexts, both of shape NH for the next step or NTH for all of them.
Attend = Callable[[Tensor], Tensor]


class LuongDecoder(nn.Module):
    """hₜ → aₜ → cₜ → h̃ₜ (Luong et al. 2015, section 3).

    Without attention the output is hₜ (Sutskever et al. 2014, section 2). The state is the
    stack's, and with input feeding h̃ₜ₋₁ after it.
    """

    query_delay = 1

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        size = self.output_size = settings.hidden_size
        self.input_feeding = bool(settings.input_feeding)
        self.stack = Stack(settings, is_fed=self.input_feeding)
        self.w_c = None if settings.attention == "none" else Linear(2 * size, size)

    def context_weights(self) -> list[Tensor]:
        """The columns that multiply cₜ."""
        return [self.w_c.weight[:, : self.output_size]] if self.w_c else []

    def start(self, encoded: Encoded) -> State:
        cells = tuple(part for layer in encoded.last_states for part in layer)
        return (*cells, torch.zeros_like(encoded.summary_BH)) if self.input_feeding else cells

    def forward(self, embedded_NTE: Tensor, state: State, attend: Attend) -> tuple[Tensor, State]:
        if not self.input_feeding:
            hidden_NTH, state = self.stack(embedded_NTE, state)
            return self._attentional(hidden_NTH, attend), state
        cells, attentional_NH, outputs = state[:-1], state[-1], []
        for embedding in self.stack.inputs(embedded_NTE):  # section 3.3
            cells = self.stack.step(embedding, attentional_NH, cells)
            attentional_NH = self._attentional(self.stack.top(cells), attend)
            outputs.append(attentional_NH)
        return torch.stack(outputs, 1), (*cells, attentional_NH)

    def with_contexts(self, after: State, contexts_NWH: Tensor) -> Tensor:
        """The last step's h̃ₜ under each of other contexts, on which hₜ does not depend."""
        assert self.w_c is not None
        hidden_NH = self.stack.top(after[:-1] if self.input_feeding else after)
        of_context_HH, of_hidden_HH = self.w_c.weight.chunk(2, 1)
        return (contexts_NWH @ of_context_HH.T + (hidden_NH @ of_hidden_HH.T)[:, None]).tanh()

    def _attentional(self, hidden: Tensor, attend: Attend) -> Tensor:
        """h̃ₜ = tanh(W_c[cₜ; hₜ]) (equation 5)"""
        if (w_c := self.w_c) is None:
            return hidden
        return w_c.forward(torch.cat([attend(hidden), hidden], -1)).tanh()


class BahdanauDecoder(nn.Module):
    """sₜ₋₁ → aₜ → cₜ → sₜ, then maxout over sₜ, yₜ₋₁ and cₜ (Bahdanau et al. 2015, A.2.2).

    The state is the stack's.
    """

    query_delay = 2

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        size = settings.hidden_size
        self.output_size = settings.maxout_size or size
        self.stack = Stack(settings, is_fed=True)
        # The backward half of a bidirectional encoder, or all of a one-way one.
        self.summary_size = list(direction_sizes(settings).values())[-1]
        self.w_s = nn.Linear(self.summary_size, settings.layers * size, bias=False)
        self.maxout = nn.Linear(2 * size + settings.embedding_width, 2 * self.output_size)

    def context_weights(self) -> list[Tensor]:
        """The columns that multiply cₜ."""
        first = self.stack.layers[0].rnn
        fed = first.get_parameter("weight_ih_l0")[:, -1 - first.hidden_size : -1]
        return [fed, self.maxout.weight[:, -first.hidden_size :]]

    def start(self, encoded: Encoded) -> State:
        """s₀ = tanh(W_s ←h₀), with a W_s for each layer."""
        firsts = self.w_s(encoded.summary_BH[:, -self.summary_size :]).tanh()
        return self.stack.start_from(firsts.chunk(len(self.stack.layers), -1))

    def forward(self, embedded_NTE: Tensor, state: State, attend: Attend) -> tuple[Tensor, State]:
        contexts, hiddens = [], []
        for embedding in self.stack.inputs(embedded_NTE):
            contexts.append(attend(self.stack.top(state)))
            state = self.stack.step(embedding, contexts[-1], state)
            hiddens.append(self.stack.top(state))
        joined = torch.cat([torch.stack(hiddens, 1), embedded_NTE, torch.stack(contexts, 1)], -1)
        return torch.maximum(*self.maxout(joined).chunk(2, dim=-1)), state
