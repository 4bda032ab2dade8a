"""The Luong and Bahdanau decoders. Each takes any number of steps, from any state."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from study.nmt.encoder import Encoded, direction_sizes
from study.nmt.recurrent import CellState, Stack, Stepper
from study.nmt.reused import Reused
from study.nmt.twins import Repeats
from study.spec.settings import Settings

# From queries to contexts, both of shape NH for one step or NTH for several.
Read = Callable[[Tensor], Tensor]


class State(NamedTuple):
    layers: list[CellState]
    feed_NH: Tensor | None = None
    repeats: Repeats = Repeats()

    def select(self, rows: Tensor) -> "State":
        layers = [tuple(part.index_select(0, rows) for part in layer) for layer in self.layers]
        feed_NH = None if self.feed_NH is None else self.feed_NH.index_select(0, rows)
        return State(layers, feed_NH)


def _stack(settings: Settings, is_fed: bool) -> Stack:
    size = settings.hidden_size
    return Stack(
        settings.cell,
        settings.layers,
        settings.embedding_size,
        size if is_fed else 0,
        size,
        settings.dropout,
    )


class LuongDecoder(nn.Module):
    """hₜ → aₜ → cₜ → h̃ₜ = tanh(W_c[cₜ; hₜ]) (Luong et al. 2015, section 3).

    Without attention the output is hₜ, as in Sutskever et al. 2014.
    """

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        size = self.output_size = settings.hidden_size
        self.input_feeding = bool(settings.input_feeding)
        self.stack = _stack(settings, self.input_feeding)
        self.w_c = None if settings.attention == "none" else nn.Linear(2 * size, size, bias=False)

    def start(self, encoded: Encoded) -> State:
        feed_BH = torch.zeros_like(encoded.summary_BH) if self.input_feeding else None
        return State(encoded.last_states, feed_BH)

    def forward(self, embedded_NTE: Tensor, state: State, read: Read) -> tuple[Tensor, State]:
        if self.w_c is None or state.feed_NH is None:
            outputs_NTH, layers = self.stack(embedded_NTE, state.layers)
            if self.w_c is not None:
                outputs_NTH = self.w_c(torch.cat([read(outputs_NTH), outputs_NTH], -1)).tanh()
            return outputs_NTH, State(layers)
        stepper = Stepper(self.stack, embedded_NTE, state.layers, state.repeats)
        w_c = Reused(self.w_c.weight)
        attentional_NH, outputs = state.feed_NH, []
        for _ in range(embedded_NTE.shape[1]):
            hidden_NH = stepper.step(attentional_NH)
            joined_NH = torch.cat([read(hidden_NH), hidden_NH], -1)
            attentional_NH = w_c.product(joined_NH, transposed=True).tanh()
            outputs.append(attentional_NH)
        return torch.stack(outputs, 1), State(stepper.states, attentional_NH)


class BahdanauDecoder(nn.Module):
    """sₜ₋₁ → aₜ → cₜ → sₜ, then maxout over sₜ, yₜ₋₁ and cₜ (Bahdanau et al. 2015, A.2.2)."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        size = settings.hidden_size
        self.output_size = settings.maxout_size or size
        self.stack = _stack(settings, is_fed=True)
        # The backward half of a bidirectional encoder, or all of a one-way one.
        self.summary_size = list(direction_sizes(settings).values())[-1]
        self.w_s = nn.Linear(self.summary_size, settings.layers * size, bias=False)
        self.maxout = nn.Linear(2 * size + settings.embedding_size, 2 * self.output_size)

    def start(self, encoded: Encoded) -> State:
        """tanh(W ←h₀), with a W for each layer. An LSTM's memory starts at zero."""
        layers = self.stack.layers
        firsts = self.w_s(encoded.summary_BH[:, -self.summary_size :]).tanh().chunk(len(layers), -1)
        return State([(s, torch.zeros_like(s)) if layers[0].is_lstm else (s,) for s in firsts])

    def forward(self, embedded_NTE: Tensor, state: State, read: Read) -> tuple[Tensor, State]:
        stepper = Stepper(self.stack, embedded_NTE, state.layers, state.repeats)
        contexts, hiddens = [], []
        for _ in range(embedded_NTE.shape[1]):
            contexts.append(read(stepper.top_NH))
            hiddens.append(stepper.step(contexts[-1]))
        joined = torch.cat([torch.stack(hiddens, 1), embedded_NTE, torch.stack(contexts, 1)], -1)
        return torch.maximum(*self.maxout(joined).chunk(2, dim=-1)), State(stepper.states)
