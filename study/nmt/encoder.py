"""The forward, reversed and bidirectional encoders."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from study.nmt.attention import Attention
from study.nmt.dropout import Dropout
from study.nmt.recurrent import CellState, Layer
from study.nmt.scores import SCORES
from study.spec.settings import Settings


class Encoded(NamedTuple):
    states_BSH: Tensor  # in original word order, whatever the direction of reading
    lengths_B: Tensor
    last_states: list[CellState]  # of each layer, with the directions side by side

    @property
    def summary_BH(self) -> Tensor:
        return self.last_states[-1][0]


def direction_sizes(settings: Settings) -> dict[str, int]:
    size = settings.hidden_size
    if settings.encoder == "bidirectional":
        return {"rightward": size - size // 2, "leftward": size // 2}
    return {"rightward" if settings.encoder == "forward" else "leftward": size}


class Encoder(nn.Module):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        size = settings.hidden_size
        self.directions = direction_sizes(settings)
        self.depth = settings.layers
        self.layers = nn.ModuleDict(
            {
                f"{direction}{number}": Layer(
                    settings.cell, size if number else settings.embedding_size, width
                )
                for number in range(self.depth)
                for direction, width in self.directions.items()
            }
        )
        self.dropout = Dropout(settings.dropout)
        self.self_attention = None
        if settings.self_attention != "none":
            self.self_attention = Attention(SCORES[settings.self_attention](size))

    def forward(self, embedded_BSE: Tensor, lengths_B: Tensor) -> Encoded:
        length = embedded_BSE.shape[1]
        positions_S = torch.arange(length, device=lengths_B.device)
        lengths_B1 = lengths_B[:, None]
        # Either direction reads its padding first: see `Layer`.
        real_BS1 = (positions_S >= length - lengths_B1)[..., None]
        backwards_BS = (length - 1 - positions_S).expand(len(lengths_B), -1)
        there_and_back = {
            "rightward": ((positions_S + lengths_B1) % length, (positions_S - lengths_B1) % length),
            "leftward": (backwards_BS, backwards_BS),
        }
        states_BSH, last_states = embedded_BSE, []
        for number in range(self.depth):
            inputs_BSH = self.dropout(states_BSH) if number else states_BSH
            outputs, lasts = [], []
            for direction in self.directions:
                there_BS, back_BS = there_and_back[direction]
                layer = self.layers[f"{direction}{number}"]
                read_BSH, last = layer(_reorder(inputs_BSH, there_BS), real_NT1=real_BS1)
                outputs.append(_reorder(read_BSH, back_BS))
                lasts.append(last)
            states_BSH = torch.cat(outputs, dim=-1)
            last_states.append(tuple(torch.cat(parts, -1) for parts in zip(*lasts, strict=True)))
        if self.self_attention is not None:
            source = self.self_attention.source(states_BSH, lengths_B)
            attended = self.self_attention(states_BSH, source, range(length))
            states_BSH = states_BSH + attended.context_BQH
            last_states[-1] = (
                last_states[-1][0] + self._at_last_read(attended.context_BQH, lengths_B),
                *last_states[-1][1:],
            )
        return Encoded(states_BSH, lengths_B, last_states)

    def _at_last_read(self, values_BSH: Tensor, lengths_B: Tensor) -> Tensor:
        """Each direction's share of the values, where it stopped reading.

        This lets self-attention reach a decoder that sees nothing but the last state.
        """
        sentences_B = torch.arange(len(lengths_B), device=lengths_B.device)
        shares = values_BSH.split(list(self.directions.values()), dim=-1)
        ends = [
            share[sentences_B, lengths_B - 1] if direction == "rightward" else share[:, 0]
            for direction, share in zip(self.directions, shares, strict=True)
        ]
        return torch.cat(ends, dim=-1)


def _reorder(values_BSH: Tensor, order_BS: Tensor) -> Tensor:
    firsts_B1 = order_BS.shape[1] * torch.arange(len(order_BS), device=order_BS.device)[:, None]
    rows = (firsts_B1 + order_BS).flatten()
    return values_BSH.flatten(0, 1).index_select(0, rows).view(values_BSH.shape)
