"""A whole recurrent model: embeddings, an encoder, attention, a decoder and the output layer."""

import torch
from torch import Tensor, nn

from study.data.tokenizer import PAD
from study.nmt.kernels.layout import BeamLayout
from study.nmt.kernels.ops import Dropout
from study.nmt.models.attention import build_attention
from study.nmt.models.context import Attended, Source, attend, prepare_source
from study.nmt.models.initialization import UNIFORM_RANGES, initialize
from study.nmt.models.interface import Decoded, Memory, Model, State, Step, select_rows
from study.nmt.models.rnn.decoders import BahdanauDecoder, LuongDecoder
from study.nmt.models.rnn.encoder import Encoder
from study.nmt.models.rnn.layers import Layer
from study.spec.settings import Settings


class RNNModel(Model):
    """Its memory is a `Source`, or without attention the encoder's last state.

    Stored weights, first weights and checkpoints depend on the names and order of its modules.
    """

    def __init__(self, settings: Settings, vocab_size: int) -> None:
        super().__init__(settings, vocab_size)
        size = settings.embedding_width
        shared = settings.share_embeddings
        self.source_embedding = None if shared else nn.Embedding(vocab_size, size)
        self.target_embedding = nn.Embedding(vocab_size, size)
        # Our embeddings start small enough to serve as an output layer. As inputs they are scaled
        # to a deviation of 1/3: at 1, they saturate the gates, and attention forms late.
        self.embedding_scale = size**0.5 / 3 if settings.initialization == "xavier" else 1.0
        self.dropout = Dropout(settings.dropout)
        self.encoder = Encoder(settings)
        self.encoder_norm = (
            nn.LayerNorm(settings.hidden_size) if settings.layer_norm and settings.score else None
        )
        self.attention = build_attention(settings, settings.hidden_size) if settings.score else None
        self.decoder = (LuongDecoder if settings.decoder == "luong" else BahdanauDecoder)(settings)
        width = self.decoder.output_size
        self.norm = nn.LayerNorm(width) if settings.layer_norm else None
        tied = settings.tie_embeddings
        self.projection = nn.Linear(width, size, bias=False) if tied and width != size else None
        self.w_s = None if tied else nn.Linear(width, vocab_size, bias=False)
        self.query_delay = self.decoder.query_delay
        self.has_self_attention = self.encoder.self_attention is not None

    @property
    def output_weight(self) -> Tensor:
        return (self.w_s or self.target_embedding).weight

    def initialize(self, seed: int) -> None:
        scheme = self.settings.initialization or "xavier"
        initialize(self, scheme, seed)
        for layer in self.modules():
            if isinstance(layer, Layer) and scheme not in UNIFORM_RANGES:
                nn.init.zeros_(layer.bias)
        if self.encoder_norm and self.settings.starts_with_large_states:
            # The first scores are then about those of dot, and the decoder reads what it would.
            gain = (self.settings.hidden_size / 2) ** 0.5
            nn.init.constant_(self.encoder_norm.weight, gain)
            for weight in self.decoder.context_weights():
                weight.detach().div_(gain)

    def encode(self, source_BS: Tensor) -> tuple[Memory, State]:
        mask_B1S = (source_BS != PAD)[:, None]
        embedded_BSE = self._embed(self.source_embedding or self.target_embedding, source_BS)
        encoded = self.encoder(embedded_BSE, mask_B1S)
        state = self.decoder.start(encoded)
        if self.attention is None:
            return (encoded.summary_BH,), state
        states_BSH = encoded.states_BSH
        if self.encoder_norm:
            states_BSH = self.encoder_norm(states_BSH) / 3  # or dot products saturate the softmax
        return tuple(prepare_source(self.attention, states_BSH, mask_B1S)), state

    def _embed(self, embedding: nn.Embedding, tokens_NT: Tensor) -> Tensor:
        return self.dropout.forward(embedding(tokens_NT) * self.embedding_scale)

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
        sentences, attention = memory[0].shape[0], self.attention
        rows = layout or BeamLayout(sentences, previous_NT.shape[0] // sentences)
        # The target position of each query: a step at a time, or all steps at once.
        steps_TK = steps_T[:, None].expand(-1, rows.width)
        each_step, trace = iter(steps_TK), list[Attended]()

        def context_for(query: Tensor) -> Tensor:
            query_BQH = rows.by_sentence(query)
            if attention is None:  # Bahdanau's baseline, RNNencdec
                context_BQH = memory[0][:, None].expand_as(query_BQH)
            elif attend_to_N is not None:
                positions = attend_to_N.view(-1, *[1] * (query.dim() - 1)).expand_as(query)
                context_BQH = Source(*memory).values_BSH.gather(1, rows.by_sentence(positions))
            else:
                steps_Q = next(each_step) if query.dim() == 2 else steps_TK.T.flatten()
                trace.append(attend(attention, query_BQH, Source(*memory), steps_Q))
                context_BQH = trace[-1].context_BQH
            return rows.by_row(context_BQH, *query.shape[1:])

        embedded_NTE = self._embed(self.target_embedding, previous_NT)
        outputs_NTH, state = self.decoder(embedded_NTE, state, context_for)
        outputs_NTH = self._for_output_layer(outputs_NTH)
        if not (need_weights and trace):
            return Decoded(outputs_NTH, state)
        return Decoded(outputs_NTH, state, *_join_steps(trace, rows, memory[0].shape[1]))

    def outputs_attending_to(self, step: Step, rows_R: Tensor, positions_RW: Tensor) -> Tensor:
        if not isinstance(self.decoder, LuongDecoder):
            return super().outputs_attending_to(step, rows_R, positions_RW)
        contexts_RWH = Source(*step.memory).values_BSH[rows_R[:, None], positions_RW]
        after = select_rows(step.after, rows_R)
        return self._for_output_layer(self.decoder.with_contexts(after, contexts_RWH))

    def _for_output_layer(self, outputs: Tensor) -> Tensor:
        outputs = self.dropout.forward(self.norm(outputs) if self.norm else outputs)
        return outputs if self.projection is None else self.projection.forward(outputs)


def _join_steps(
    trace: list[Attended], rows: BeamLayout, source_length: int
) -> tuple[Tensor, Tensor | None]:
    """The weights, of shape NTS, and any term for training, of shape NT."""
    weights = [rows.by_row(step.weights_over(source_length), -1, source_length) for step in trace]
    terms = [
        rows.by_row(step.training_term_BQ1, -1)
        for step in trace
        if step.training_term_BQ1 is not None
    ]
    return torch.cat(weights, dim=1), torch.cat(terms, dim=1) if terms else None
