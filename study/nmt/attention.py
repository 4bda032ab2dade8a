"""Attention types: from a query to weights over the source, and to a context vector."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from study.nmt.optimizers import GentleLinear
from study.nmt.reused import Reused
from study.nmt.scores import SCORES, Score
from study.nmt.windows import Keys, Windows
from study.spec.settings import Settings

# Up to this many windows' length, masking a whole sentence is faster than cutting windows out.
_WINDOWS_WORTH_MASKING = 3


class Source:
    """Encoded sentences, in their original word order."""

    def __init__(self, states_BSH: Tensor, keys_BSH: Tensor, lengths_B: Tensor) -> None:
        self.states = Reused(states_BSH.contiguous())
        self.keys = self.states if keys_BSH is states_BSH else Reused(keys_BSH.contiguous())
        self.lengths_B = lengths_B
        self.positions_S = torch.arange(states_BSH.shape[1], device=states_BSH.device)
        self.padding_B1S = self.positions_S >= lengths_B[:, None, None]

    def select(self, sentences: Tensor) -> "Source":
        states_BSH = keys_BSH = self.states.tensor.index_select(0, sentences)
        if self.keys is not self.states:
            keys_BSH = self.keys.tensor.index_select(0, sentences)
        return Source(states_BSH, keys_BSH, self.lengths_B.index_select(0, sentences))


class Attended(NamedTuple):
    context_BQH: Tensor
    weights_BQW: Tensor
    positions_BQW: Tensor | None = None  # None where W is the whole sentence
    sampled_log_probability_BQ: Tensor | None = None  # hard attention, in training

    def weights_over(self, source_length: int) -> Tensor:
        """Weights of shape BQS."""
        if self.positions_BQW is None:
            return self.weights_BQW
        zeros_BQS = self.weights_BQW.new_zeros(*self.weights_BQW.shape[:2], source_length)
        return zeros_BQS.scatter_add(-1, self.positions_BQW, self.weights_BQW)


class Attention(nn.Module):
    """Global attention: a softmax over the sentence (Luong et al. 2015, section 3.1)."""

    def __init__(self, score: Score) -> None:
        super().__init__()
        self.score = score

    def source(self, states_BSH: Tensor, lengths_B: Tensor) -> Source:
        return Source(states_BSH, self.score.keys(states_BSH), lengths_B)

    def forward(self, query_BQH: Tensor, source: Source, steps: range) -> Attended:
        """`steps` holds the target position of each query, or one position for them all."""
        weights_BQS = self._softmax(query_BQH, source.keys, source.padding_B1S)
        return Attended(source.states.product(weights_BQS), weights_BQS)

    def _softmax(self, query_BQH: Tensor, keys_BWH: Keys, hidden_BQW: Tensor) -> Tensor:
        scores_BQW: Tensor = self.score(query_BQH, keys_BWH)
        return _full_precision(scores_BQW).masked_fill(hidden_BQW, -torch.inf).softmax(-1)


class LocalMonotonic(Attention):
    """A softmax over [p−D, p+D], with p = min(t, S−1) (Luong et al. 2015, section 3.2)."""

    def __init__(self, score: Score, window: int) -> None:
        super().__init__(score)
        self.window = window

    def centre(self, query_BQH: Tensor, source: Source, steps: range) -> Tensor:
        """p, of shape BQ1."""
        steps_Q1 = torch.arange(steps.start, steps.stop, device=query_BQH.device)[:, None]
        return steps_Q1.expand(*query_BQH.shape[:2], 1)

    def taper(self, weights_BQW: Tensor, positions_BQW: Tensor, centre_BQ1: Tensor) -> Tensor:
        return weights_BQW

    def forward(self, query_BQH: Tensor, source: Source, steps: range) -> Attended:
        centre_BQ1 = self.centre(query_BQH, source, steps)
        last_B11 = source.lengths_B[:, None, None] - 1
        middle_BQ1 = centre_BQ1.long().clamp(min=0).minimum(last_B11)
        if len(source.positions_S) > _WINDOWS_WORTH_MASKING * (2 * self.window + 1):
            return self._cut_out(query_BQH, source, centre_BQ1, middle_BQ1)
        outside_BQS = ((source.positions_S - middle_BQ1).abs() > self.window) | source.padding_B1S
        weights_BQS = self._softmax(query_BQH, source.keys, outside_BQS)
        weights_BQS = self.taper(weights_BQS, source.positions_S, centre_BQ1)
        return Attended(source.states.product(weights_BQS), weights_BQS)

    def _cut_out(
        self, query_BQH: Tensor, source: Source, centre_BQ1: Tensor, middle_BQ1: Tensor
    ) -> Attended:
        """Touch only the window's states, so that a step costs O(D) however long the source."""
        sentences, queries, size = query_BQH.shape
        device, length = query_BQH.device, len(source.positions_S)
        wanted_BQW = middle_BQ1 + torch.arange(-self.window, self.window + 1, device=device)
        positions_BQW = wanted_BQW.clamp(min=0).minimum(source.lengths_B[:, None, None] - 1)
        firsts_B11 = length * torch.arange(sentences, device=device)[:, None, None]
        rows_NW = (firsts_B11 + positions_BQW).flatten(0, 1)
        # Each query has keys of its own, so each is scored as a sentence of its own.
        weights_BQW = self._softmax(
            query_BQH.reshape(-1, 1, size),
            Windows(source.keys, rows_NW),
            (positions_BQW != wanted_BQW).flatten(0, 1)[:, None],
        ).view(sentences, queries, -1)
        weights_BQW = self.taper(weights_BQW, positions_BQW, centre_BQ1)
        context_N1H = Windows(source.states, rows_NW).product(weights_BQW.flatten(0, 1)[:, None])
        return Attended(context_N1H.view(sentences, queries, -1), weights_BQW, positions_BQW)


class LocalPredictive(LocalMonotonic):
    """A window around a predicted position, times a Gaussian (Luong et al., equations 9, 10)."""

    def __init__(self, score: Score, window: int) -> None:
        super().__init__(score, window)
        self.w_p = GentleLinear(score.size, score.size)
        self.v_p = GentleLinear(score.size, 1)

    def centre(self, query_BQH: Tensor, source: Source, steps: range) -> Tensor:
        """p = S · sigmoid(vᵀ tanh(W h))"""
        share_BQ1 = _full_precision(self.v_p(self.w_p(query_BQH).tanh())).sigmoid()
        return source.lengths_B[:, None, None] * share_BQ1

    def taper(self, weights_BQW: Tensor, positions_BQW: Tensor, centre_BQ1: Tensor) -> Tensor:
        """exp(−(s−p)² / 2σ²), with σ = D/2. The result is not renormalized."""
        sigma = self.window / 2
        return weights_BQW * torch.exp((positions_BQW - centre_BQ1).square() / (-2 * sigma**2))


class Hard(Attention):
    """One position: sampled in training, and else the likeliest (Xu et al. 2015, section 4.1)."""

    sampling_share = 0.5  # the rest of the time, training uses the expected context

    def forward(self, query_BQH: Tensor, source: Source, steps: range) -> Attended:
        weights_BQS = self._softmax(query_BQH, source.keys, source.padding_B1S)
        chosen_BQ1 = self.choose(weights_BQS.detach())
        one_hot_BQS = torch.zeros_like(weights_BQS).scatter_(-1, chosen_BQ1, 1.0)
        if not self.training:
            return Attended(source.states.product(one_hot_BQS), weights_BQS)
        sampled_BQ1 = torch.rand(chosen_BQ1.shape, device=chosen_BQ1.device) < self.sampling_share
        context_BQH = source.states.product(torch.where(sampled_BQ1, one_hot_BQS, weights_BQS))
        log_probability_BQ1 = weights_BQS.gather(-1, chosen_BQ1).log() * sampled_BQ1
        return Attended(context_BQH, weights_BQS, None, log_probability_BQ1.squeeze(-1))

    def choose(self, weights_BQS: Tensor) -> Tensor:
        if self.training:  # an exponential race: torch.multinomial would wait for the GPU
            weights_BQS = weights_BQS / torch.empty_like(weights_BQS).exponential_().clamp_(1e-20)
        return weights_BQS.argmax(-1, keepdim=True)


def _full_precision(values: Tensor) -> Tensor:
    """bf16 has too few digits for positions and for small weights."""
    return values.float() if values.dtype == torch.bfloat16 else values


def build_attention(settings: Settings) -> Attention | None:
    if settings.score is None:
        return None
    score = SCORES[settings.score](settings.hidden_size)
    if settings.window is None:
        return Hard(score) if settings.attention == "hard" else Attention(score)
    local = LocalMonotonic if settings.attention == "local_m" else LocalPredictive
    return local(score, settings.window)
