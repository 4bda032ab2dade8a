"""A whole Transformer: embeddings, positions, the two stacks and the output layer."""

from functools import partial

import torch
from torch import Tensor, nn

from study.data.tokenizer import PAD
from study.nmt.kernels.layout import BeamLayout
from study.nmt.kernels.ops import Dropout, positions
from study.nmt.models.context import Attended, Source, attend_with_heads
from study.nmt.models.initialization import initialize
from study.nmt.models.interface import Decoded, Memory, Model, State
from study.nmt.models.transformer.layers import (
    DecoderLayer,
    EncoderLayer,
    SourceAttention,
    Sublayer,
    join_heads,
    split_heads,
)
from study.spec.settings import Settings

# At our rates the embeddings soon outgrow sinusoids of the paper's size, and hide the word order.
_AMPLITUDE = 3


def sinusoids(positions_T: Tensor, like_H: Tensor) -> Tensor:
    """Of shape TH: 3 sin(t / 10000^(2i/H)) in column 2i, and the cosine in 2i+1 (section 3.5)."""
    size = like_H.shape[-1]
    columns_H = torch.arange(size, dtype=like_H.dtype, device=like_H.device)
    is_odd_H = columns_H % 2
    rates_H = 10000 ** ((is_odd_H - columns_H) / size)
    return _AMPLITUDE * (positions_T[:, None] * rates_H + is_odd_H * (torch.pi / 2)).sin()


def visible_source(direction: str, mask_B1S: Tensor) -> Tensor:
    """Which tokens each source token may look at, in a shape that broadcasts to B1SS."""
    if direction == "bidirectional":
        return mask_B1S[:, None]
    s_S = positions(mask_B1S)
    offsets_SS = s_S - s_S[:, None]
    # Padding sees itself, so that its softmax is defined.
    is_read_SS = offsets_SS < 0 if direction == "forward" else offsets_SS > 0
    return (is_read_SS & mask_B1S[:, None]) | (offsets_SS == 0)


class TransformerModel(Model):
    """Its memory is the source's mask, then each decoder layer's keys and values of the source.

    Its state is each decoder layer's keys and values of the target so far.
    """

    query_delay, has_self_attention = 1, True

    def __init__(self, settings: Settings, vocab_size: int) -> None:
        super().__init__(settings, vocab_size)
        size, shared = settings.hidden_size, settings.share_embeddings
        self.source_embedding = None if shared else nn.Embedding(vocab_size, size)
        self.target_embedding = nn.Embedding(vocab_size, size)
        self.dropout = Dropout(settings.dropout)
        self.encoder = nn.ModuleList(EncoderLayer(settings) for _ in range(settings.layers))
        self.encoder_norm = nn.LayerNorm(size)
        self._layers = [DecoderLayer(settings) for _ in range(settings.decoder_layers or 1)]
        self.decoder = nn.ModuleList(self._layers)
        self.decoder_norm = nn.LayerNorm(size)
        self.w_s = None if settings.tie_embeddings else nn.Linear(size, vocab_size, bias=False)

    @property
    def output_weight(self) -> Tensor:
        return (self.w_s or self.target_embedding).weight

    def initialize(self, seed: int) -> None:
        initialize(self, "xavier", seed)
        for module in self.modules():
            if isinstance(module, Sublayer):  # each starts near the identity
                module.w_o.weight.detach().mul_(0.1)

    def _embed(self, embedding: nn.Embedding, tokens_NT: Tensor, positions_T: Tensor) -> Tensor:
        embedded_NTH = embedding(tokens_NT) * embedding.embedding_dim**0.5
        return self.dropout.forward(embedded_NTH + sinusoids(positions_T, embedded_NTH))

    def encode(self, source_BS: Tensor) -> tuple[Memory, State]:
        mask_B1S = (source_BS != PAD)[:, None]
        embedding = self.source_embedding or self.target_embedding
        states_BSH = self._embed(embedding, source_BS, positions(mask_B1S))
        visible_B1SS = visible_source(self.settings.encoder, mask_B1S)
        for layer in self.encoder:
            states_BSH = layer(states_BSH, visible_B1SS)
        states_BSH = self.encoder_norm(states_BSH)
        parts = [p for layer in self._layers for p in layer.source_attention.prepare(states_BSH)]
        nothing_BA0D = parts[-1].detach()[:, :, :0]
        return (mask_B1S, *parts), (nothing_BA0D,) * len(parts)

    def decode(
        self,
        previous_NT: Tensor,
        steps_T: Tensor,
        memory: Memory,
        state: State,
        *,
        layout: BeamLayout | None = None,
        need_weights: bool = False,
        attend_to_N: Tensor | None = None,
    ) -> Decoded:
        mask_B1S, steps = memory[0], previous_NT.shape[1]
        sentences, _, source_length = mask_B1S.shape
        rows = layout or BeamLayout(sentences, previous_NT.shape[0] // sentences)
        steps_Q, trace = steps_T.repeat(rows.width), list[Attended]()

        def context_for(sublayer: SourceAttention, source: Source, query_NTH: Tensor) -> Tensor:
            if attend_to_N is not None:
                where_BQH = rows.by_sentence(attend_to_N[:, None, None].expand_as(query_NTH))
                context_BQH = join_heads(source.values_BSH).gather(1, where_BQH)
            else:
                (query_BAQD,) = split_heads(rows.by_sentence(query_NTH), sublayer.heads, 1)
                context_BAQD, attended = attend_with_heads(
                    sublayer.attention, query_BAQD, source, steps_Q, need_weights
                )
                trace.extend([attended] if need_weights and attended else [])
                context_BQH = join_heads(context_BAQD)
            return rows.by_row(context_BQH, *query_NTH.shape[1:])

        hidden_NTH = self._embed(self.target_embedding, previous_NT, steps_T)
        seen_S = torch.arange(state[0].shape[2] + steps, device=steps_T.device)
        earlier_11TS = (seen_S <= steps_T[:, None])[None, None]
        new_state: State = ()
        for number, layer in enumerate(self._layers):
            keys_BASD, values_BASD = memory[1 + 2 * number : 3 + 2 * number]
            source = Source(values_BASD, keys_BASD, mask_B1S)
            attend = partial(context_for, layer.source_attention, source)
            cached = state[2 * number : 2 * number + 2]
            hidden_NTH, cached = layer(hidden_NTH, earlier_11TS, cached, attend)
            new_state += cached
        outputs_NTH = self.decoder_norm(hidden_NTH)
        if not trace:
            return Decoded(outputs_NTH, new_state)
        # The middle layer aligns best. Hard attention's entropy bonus is on the last.
        shown = trace[-1] if self.training else trace[(len(trace) - 1) // 2]
        joined = _join_layers(trace, shown, rows, steps, source_length)
        return Decoded(outputs_NTH, new_state, *joined)


def _join_layers(
    trace: list[Attended], shown: Attended, rows: BeamLayout, steps: int, source_length: int
) -> tuple[Tensor, Tensor | None]:
    """One layer's weights, as a mean over its heads, and any term for training."""
    weights_BAQS = shown.weights_over(source_length).unflatten(0, (rows.sentences, -1))
    weights_NTS = rows.by_row(weights_BAQS.mean(1), steps, source_length)
    terms = [
        layer.training_term_BQ1.unflatten(0, (rows.sentences, -1))
        for layer in trace
        if layer.training_term_BQ1 is not None
    ]
    return weights_NTS, rows.by_row(torch.cat(terms, 1).sum(1), steps) if terms else None
