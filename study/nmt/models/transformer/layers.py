"""The Transformer's layers. A stands for the heads, and D for the width of one."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from study.nmt.kernels.ops import Dropout, scaled_dot_attention
from study.nmt.models.attention import build_attention
from study.spec.settings import Settings

KeysAndValues = tuple[Tensor, ...]  # each of shape NASD


def split_heads(values_NTH: Tensor, heads: int, parts: int) -> tuple[Tensor, ...]:
    """So many tensors of shape NATD, from one projection that holds them side by side."""
    return torch.unflatten(values_NTH, -1, (parts, heads, -1)).permute(2, 0, 3, 1, 4).unbind()


def join_heads(values_NATD: Tensor) -> Tensor:
    return values_NATD.transpose(1, 2).flatten(2)


class Sublayer(nn.Module):
    """x + dropout(W_o f(norm(x))) (Xiong et al. 2020)"""

    def __init__(self, settings: Settings, inner_size: int) -> None:
        super().__init__()
        self.heads = settings.heads or 1
        self.norm = nn.LayerNorm(settings.hidden_size)
        self.w_o = nn.Linear(inner_size, settings.hidden_size)
        self.dropout = Dropout(settings.dropout)

    def add(self, inputs: Tensor, inner: Tensor) -> Tensor:
        return inputs + self.dropout.forward(self.w_o(inner))


class FeedForward(Sublayer):
    """f(x) = max(0, W x + b) (section 3.3)"""

    def __init__(self, settings: Settings) -> None:
        size = settings.feedforward_size or settings.hidden_size
        super().__init__(settings, size)
        self.w = nn.Linear(settings.hidden_size, size)

    def forward(self, inputs_NTH: Tensor) -> Tensor:
        return self.add(inputs_NTH, self.w(self.norm(inputs_NTH)).relu())


class SelfAttention(Sublayer):
    """Each head takes softmax(Q Kᵀ / √D) V (section 3.2)."""

    def __init__(self, settings: Settings) -> None:
        size = settings.hidden_size
        super().__init__(settings, size)
        self.w_qkv = nn.Linear(size, 3 * size, bias=False)

    def forward(
        self, inputs_NTH: Tensor, mask_N1TS: Tensor, cached: KeysAndValues = ()
    ) -> tuple[Tensor, KeysAndValues]:
        """The keys and values of earlier steps come first, and are returned with the new ones."""
        query_NATD, *own = split_heads(self.w_qkv(self.norm(inputs_NTH)), self.heads, 3)
        if cached:
            own = [torch.cat(parts, dim=2) for parts in zip(cached, own, strict=True)]
        context_NATD = scaled_dot_attention(query_NATD, own[0], own[1], mask_N1TS)
        return self.add(inputs_NTH, join_heads(context_NATD)), tuple(own)


class SourceAttention(Sublayer):
    """Each head attends over the source with the config's attention type, score and window."""

    def __init__(self, settings: Settings) -> None:
        size = settings.hidden_size
        super().__init__(settings, size)
        self.w_q = nn.Linear(size, size, bias=False)
        self.w_kv = nn.Linear(size, 2 * size, bias=False)
        self.attention = build_attention(settings, size // self.heads)

    def prepare(self, states_BSH: Tensor) -> KeysAndValues:
        """The part that depends on the source alone."""
        keys_BASD, values_BASD = split_heads(self.w_kv(states_BSH), self.heads, 2)
        scored_BASD = self.attention.score.keys(keys_BASD.flatten(0, 1)).view(keys_BASD.shape)
        return scored_BASD, values_BASD.contiguous()

    def forward(self, inputs_NTH: Tensor, attend: Callable[[Tensor], Tensor]) -> Tensor:
        """`attend` gives the heads' contexts for their queries, both side by side."""
        return self.add(inputs_NTH, attend(self.w_q(self.norm(inputs_NTH))))


class EncoderLayer(nn.Module):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.self_attention, self.feed_forward = SelfAttention(settings), FeedForward(settings)

    def forward(self, inputs_BSH: Tensor, mask_B1SS: Tensor) -> Tensor:
        return self.feed_forward.forward(self.self_attention(inputs_BSH, mask_B1SS)[0])


class DecoderLayer(nn.Module):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.self_attention = SelfAttention(settings)
        self.source_attention = SourceAttention(settings)
        self.feed_forward = FeedForward(settings)

    def forward(
        self,
        inputs_NTH: Tensor,
        mask_11TS: Tensor,
        cached: KeysAndValues,
        attend: Callable[[Tensor], Tensor],
    ) -> tuple[Tensor, KeysAndValues]:
        hidden_NTH, cached = self.self_attention(inputs_NTH, mask_11TS, cached)
        return self.feed_forward(self.source_attention(hidden_NTH, attend)), cached
