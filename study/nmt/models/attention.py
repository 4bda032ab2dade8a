"""Attention types: from a query's scores to its weights over the source."""

import torch
from torch import Tensor, nn
from torch.nn.functional import smooth_l1_loss

from study.nmt.kernels.ops import (
    Linear,
    full_precision,
    last_positions,
    lengths,
    masked_softmax,
    positions,
)
from study.nmt.models import user_modules
from study.nmt.models.scores import SCORES, Dot, Score
from study.spec.settings import Settings


class Attention(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size
        self.score: Score = Dot(size)  # until `build_attention` sets the config's

    def forward(
        self, scores_BQS: Tensor, query_BQH: Tensor, mask_B1S: Tensor, steps_Q: Tensor
    ) -> Tensor:
        """Weights of shape BQS. The mask is true at real tokens, and steps are target positions."""
        raise NotImplementedError


class Global(Attention):
    """A softmax over the sentence (Luong et al. 2015, section 3.1)."""

    def forward(
        self, scores_BQS: Tensor, query_BQH: Tensor, mask_B1S: Tensor, steps_Q: Tensor
    ) -> Tensor:
        return masked_softmax(scores_BQS, mask_B1S)


class Local(Attention):
    """A softmax over [p−D, p+D], cut at the sentence's ends (Luong et al. 2015, section 3.2)."""

    def __init__(self, size: int, window: int) -> None:
        super().__init__(size)
        self.window = window
        self.wider: Tensor | None = None  # takes the place of D during local-p's warm-up

    def forward(
        self, scores_BQS: Tensor, query_BQH: Tensor, mask_B1S: Tensor, steps_Q: Tensor
    ) -> Tensor:
        return self.around(
            self.aligned_position(query_BQH, mask_B1S, steps_Q), scores_BQS, mask_B1S
        )

    def around(self, p_BQ1: Tensor, scores_BQS: Tensor, mask_B1S: Tensor) -> Tensor:
        s_S = positions(mask_B1S)
        inside_BQS = ((s_S - self.middle(p_BQ1, mask_B1S)).abs() <= self.width) & mask_B1S
        return self.weigh(scores_BQS, inside_BQS, s_S, p_BQ1)

    @property
    def width(self) -> int | Tensor:
        return self.window if self.wider is None else self.wider

    def aligned_position(self, query_BQH: Tensor, mask_B1S: Tensor, steps_Q: Tensor) -> Tensor:
        """p, of a shape that broadcasts to BQ1."""
        raise NotImplementedError

    def middle(self, p_BQ1: Tensor, mask_B1S: Tensor) -> Tensor:
        """min(⌊p⌋, S−1)"""
        return p_BQ1.long().minimum(last_positions(mask_B1S))

    def weigh(self, scores_BQW: Tensor, inside_BQW: Tensor, s_BQW: Tensor, p_BQ1: Tensor) -> Tensor:
        """The weights of the positions s, which include all that are inside the window."""
        return masked_softmax(scores_BQW, inside_BQW)


class LocalMonotonic(Local):
    """local-m: p = t"""

    def aligned_position(self, query_BQH: Tensor, mask_B1S: Tensor, steps_Q: Tensor) -> Tensor:
        return steps_Q[:, None]


class LocalPredictive(Local):
    """local-p: a predicted position, and a Gaussian around it."""

    is_guided = False  # by `position_error`, in training
    gradient_share = 0.25  # that then reaches p from the translation's loss

    def __init__(self, size: int, window: int) -> None:
        super().__init__(size, window)
        self.w_p = Linear(size, size)
        self.v_p = Linear(size, 1)

    def aligned_position(self, query_BQH: Tensor, mask_B1S: Tensor, steps_Q: Tensor) -> Tensor:
        """p = S · sigmoid(vᵀ tanh(W h)) (equation 9)"""
        return lengths(mask_B1S) * full_precision(self.v_p(self.w_p(query_BQH).tanh())).sigmoid()

    def weigh(self, scores_BQW: Tensor, inside_BQW: Tensor, s_BQW: Tensor, p_BQ1: Tensor) -> Tensor:
        """Times exp(−(s−p)² / 2σ²), with σ = D/2, and not renormalized (equation 10)."""
        sigma = self.width / 2
        weights_BQW = masked_softmax(scores_BQW, inside_BQW)
        return weights_BQW * torch.exp((s_BQW - p_BQ1).square() / (-2 * sigma**2))

    def damped(self, p_BQ1: Tensor) -> Tensor:
        """The same p, with a share of its gradient.

        At full strength, the Gaussian's gradient makes training unstable on long sources.
        """
        return p_BQ1.detach().lerp(p_BQ1, self.gradient_share)

    def position_error(self, p_BQ1: Tensor, scores_BQS: Tensor, mask_B1S: Tensor) -> Tensor:
        """How far p is, in windows, from where the scores point under a Gaussian with σ = 1.5 D.

        This is not in the paper. It gives p a gradient once the word has left the window.
        """
        s_S = positions(mask_B1S)
        nearness_BQS = (s_S - p_BQ1.detach()).square() / (-2 * (1.5 * self.width) ** 2)
        weights_BQS = masked_softmax(scores_BQS.detach() + nearness_BQS, mask_B1S)
        goal_BQ1 = (weights_BQS * s_S).sum(-1, keepdim=True)
        return smooth_l1_loss(p_BQ1 / self.window, goal_BQ1 / self.window, reduction="none")


class Hard(Global):
    """One position: sampled in training, and else the likeliest (Xu et al. 2015, section 4.1)."""

    sampling_share = 0.5  # the rest of the time, training uses the expected context
    is_warming_up = False  # then it always does

    def sample(self, weights_BQS: Tensor) -> tuple[Tensor, Tensor | None]:
        """The weights that make the context, and in training the sample's log-probability."""
        chosen_BQ1 = self.choose(weights_BQS.detach())
        one_hot_BQS = torch.zeros_like(weights_BQS).scatter_(-1, chosen_BQ1, 1.0)
        if not self.training:
            return one_hot_BQS, None
        share = 0.0 if self.is_warming_up else self.sampling_share
        sampled_BQ1 = torch.rand(chosen_BQ1.shape, device=chosen_BQ1.device) < share
        used_BQS = torch.where(sampled_BQ1, one_hot_BQS, weights_BQS)
        return used_BQS, weights_BQS.gather(-1, chosen_BQ1).log() * sampled_BQ1

    def choose(self, weights_BQS: Tensor) -> Tensor:
        if self.training:  # an exponential race: torch.multinomial would wait for the GPU
            weights_BQS = weights_BQS / torch.empty_like(weights_BQS).exponential_().clamp_(1e-20)
        return weights_BQS.argmax(-1, keepdim=True)


ATTENTION_TYPES: dict[str, type[Attention]] = {
    "global": Global,
    "local_m": LocalMonotonic,
    "local_p": LocalPredictive,
    "hard": Hard,
}


def build_attention(settings: Settings, size: int) -> Attention:
    kind, score, window = settings.attention, settings.score or "", settings.window
    if kind in ATTENTION_TYPES:
        attention = ATTENTION_TYPES[kind](*((size,) if window is None else (size, window)))
    else:
        attention = user_modules.build(kind, settings.code_digest, Attention, size)
    if isinstance(attention, LocalPredictive):
        attention.is_guided = bool(settings.position_loss)
    if score in SCORES:
        attention.score = SCORES[score](size)
    else:
        attention.score = user_modules.build(score, settings.code_digest, Score, size)
    return attention
