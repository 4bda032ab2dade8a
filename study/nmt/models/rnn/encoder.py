"""The forward, reversed and bidirectional encoders."""

from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor, nn

from study.nmt.kernels.ops import Dropout, last_positions, positions
from study.nmt.models.attention import build_attention
from study.nmt.models.context import attend, prepare_source
from study.nmt.models.rnn.layers import Layer
from study.spec.settings import Settings


class Encoded(NamedTuple):
    states_BSH: Tensor  # in original word order, whatever the direction of reading
    last_states: list[tuple[Tensor, ...]]  # of each layer, with the directions side by side

    @property
    def summary_BH(self) -> Tensor:
        return self.last_states[-1][0]


def direction_sizes(settings: Settings) -> dict[str, int]:
    size = settings.hidden_size
    if settings.encoder == "bidirectional":
        return {"rightward": size - size // 2, "leftward": size // 2}
    return {"rightward" if settings.encoder == "forward" else "leftward": size}


class Encoder(nn.Module):
    """Reversed as in Sutskever et al. 2014, 3.3, and bidirectional as in Bahdanau et al., 3.2."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        size = settings.hidden_size
        self.directions = direction_sizes(settings)
        self.depth = settings.layers
        self.layers = nn.ModuleDict(
            {
                f"{direction}{number}": Layer(
                    settings.cell, size if number else settings.embedding_width, width
                )
                for number in range(self.depth)
                for direction, width in self.directions.items()
            }
        )
        self.dropout = Dropout(settings.dropout)
        self.self_attention = None
        if settings.self_attention and settings.self_attention != "none":
            own = replace(settings, attention="global", score=settings.self_attention, window=None)
            self.self_attention = build_attention(own, size)

    def forward(self, embedded_BSE: Tensor, mask_B1S: Tensor) -> Encoded:
        states_BSH, last_states = embedded_BSE, []
        for number in range(self.depth):
            inputs_BSH = self.dropout(states_BSH) if number else states_BSH
            outputs, lasts = [], []
            for direction in self.directions:
                layer = self.layers[f"{direction}{number}"]
                output_BSH, last = layer(inputs_BSH, mask_B1S, backwards=direction == "leftward")
                outputs.append(output_BSH)
                lasts.append(last)
            states_BSH = torch.cat(outputs, dim=-1)
            last_states.append(tuple(torch.cat(parts, -1) for parts in zip(*lasts, strict=True)))
        if self.self_attention is not None:
            source = prepare_source(self.self_attention, states_BSH, mask_B1S)
            context_BSH, *_ = attend(self.self_attention, states_BSH, source, positions(mask_B1S))
            states_BSH = states_BSH + context_BSH
            hidden_BH, *rest = last_states[-1]
            last_states[-1] = (hidden_BH + self._at_last_read(context_BSH, mask_B1S), *rest)
        return Encoded(states_BSH, last_states)

    def _at_last_read(self, values_BSH: Tensor, mask_B1S: Tensor) -> Tensor:
        """Each direction's share of the values, where it stopped reading.

        This lets self-attention reach a decoder that sees nothing but the last state.
        """
        shares = values_BSH.split(list(self.directions.values()), dim=-1)
        last_B11 = last_positions(mask_B1S)
        ends = [
            share[:, :1]
            if direction == "leftward"
            else share.gather(1, last_B11.expand(-1, 1, share.shape[-1]))
            for direction, share in zip(self.directions, shares, strict=True)
        ]
        return torch.cat(ends, dim=-1).squeeze(1)
