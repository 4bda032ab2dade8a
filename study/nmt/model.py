"""A whole model: embeddings, an encoder, attention, a decoder and the output layer."""

import torch
from torch import Tensor, nn

from study.data.vocabulary import PAD
from study.nmt.attention import Attended, Attention, build_attention
from study.nmt.decoders import BahdanauDecoder, LuongDecoder, Read, State
from study.nmt.dropout import Dropout
from study.nmt.encoder import Encoded, Encoder
from study.spec.settings import Settings


class Reader:
    """Answers a decoder's queries about one batch of sources, and remembers where it looked."""

    def __init__(self, attention: Attention | None, encoded: Encoded) -> None:
        self.attention = attention
        self.source = attention.source(encoded.states_BSH, encoded.lengths_B) if attention else None
        self.summary_BH = encoded.summary_BH
        self.source_length = encoded.states_BSH.shape[1]
        self.trace: list[Attended] = []
        self._step = 0

    def __call__(self, query: Tensor) -> Tensor:
        sentences, size = self.summary_BH.shape
        if self.attention is None or self.source is None:  # Bahdanau's baseline, RNNencdec
            return self.summary_BH.repeat_interleave(len(query) // sentences, dim=0)
        steps = range(self._step, self._step + (query.shape[1] if query.dim() == 3 else 1))
        self._step = steps.stop
        self.trace.append(self.attention(query.reshape(sentences, -1, size), self.source, steps))
        return self.trace[-1].context_BQH.reshape(query.shape)

    def keep(self, sentences: Tensor) -> None:
        self.summary_BH = self.summary_BH.index_select(0, sentences)
        self.source = self.source.select(sentences) if self.source else None

    def take_weights(self) -> Tensor:
        """The weights of every query since the last call, of shape BQS."""
        trace, self.trace = self.trace, []
        return torch.cat([attended.weights_over(self.source_length) for attended in trace], dim=1)


class Model(nn.Module):
    def __init__(self, settings: Settings, vocab_size: int) -> None:
        super().__init__()
        self.settings = settings
        size = settings.embedding_size
        self.source_embedding = nn.Embedding(vocab_size, size)
        self.target_embedding = nn.Embedding(vocab_size, size)
        # Our embeddings start small enough to serve as an output layer. As inputs they are scaled
        # to a deviation of 1/3: at 1, they saturate the gates, and attention forms late.
        self.embedding_scale = size**0.5 / 3 if settings.initialization == "xavier" else 1.0
        self.dropout = Dropout(settings.dropout)
        self.encoder = Encoder(settings)
        self.attention = build_attention(settings)
        self.decoder = (LuongDecoder if settings.decoder == "luong" else BahdanauDecoder)(settings)
        width = self.decoder.output_size
        tied = settings.tie_embeddings
        self.projection = nn.Linear(width, size, bias=False) if tied and width != size else None
        self.w_s = None if tied else nn.Linear(width, vocab_size, bias=False)
        self.output_bias = nn.Parameter(torch.zeros(vocab_size))

    @property
    def device(self) -> torch.device:
        return self.output_bias.device

    @property
    def output_weight(self) -> Tensor:
        return (self.w_s or self.target_embedding).weight

    def start(self, source_BS: Tensor) -> tuple[State, Reader]:
        embedded_BSE = self.dropout(self.source_embedding(source_BS) * self.embedding_scale)
        encoded = self.encoder(embedded_BSE, (source_BS != PAD).sum(1))
        return self.decoder.start(encoded), Reader(self.attention, encoded)

    def decode(self, previous_NT: Tensor, state: State, read: Read) -> tuple[Tensor, State]:
        """The output layer's input after each of the previous tokens, and the last state."""
        embedded_NTE = self.dropout(self.target_embedding(previous_NT) * self.embedding_scale)
        outputs_NTH, state = self.decoder(embedded_NTE, state, read)
        outputs_NTH = self.dropout(outputs_NTH)
        return self.projection(outputs_NTH) if self.projection else outputs_NTH, state
