"""From a query to a context vector, with any score and any attention type."""

from typing import NamedTuple

from torch import Tensor

from study.nmt.kernels.deferred import defer_gradient
from study.nmt.kernels.ops import scaled_dot_attention, weighted_sum
from study.nmt.kernels.windows import Windows, is_worth_gathering
from study.nmt.models.attention import Attention, Global, Hard, Local, LocalPredictive
from study.nmt.models.scores import Dot
from study.user_code import is_users


class Source(NamedTuple):
    """What is attended to, in the original word order."""

    values_BSH: Tensor
    keys_BSH: Tensor
    mask_B1S: Tensor


class Attended(NamedTuple):
    context_BQH: Tensor
    weights_BQW: Tensor
    positions_BQW: Tensor | None = None  # None where W is the whole sentence
    training_term_BQ1: Tensor | None = None  # see `Decoded`

    def weights_over(self, source_length: int) -> Tensor:
        """Weights of shape BQS."""
        if self.positions_BQW is None:
            return self.weights_BQW
        zeros_BQS = self.weights_BQW.new_zeros(*self.weights_BQW.shape[:2], source_length)
        return zeros_BQS.scatter_add(-1, self.positions_BQW, self.weights_BQW)


def prepare_source(attention: Attention, states_BSH: Tensor, mask_B1S: Tensor) -> Source:
    keys_BSH = attention.score.keys(states_BSH)
    values_BSH = defer_gradient(states_BSH.contiguous())
    keys_BSH = values_BSH if keys_BSH is states_BSH else defer_gradient(keys_BSH.contiguous())
    return Source(values_BSH, keys_BSH, mask_B1S)


def attend(attention: Attention, query_BQH: Tensor, source: Source, steps_Q: Tensor) -> Attended:
    """c = Σₛ aₛ h̄ₛ (Bahdanau et al. 2015, equation 5)"""
    values_BSH, keys_BSH, mask_B1S = source
    scored_BQH = query_BQH
    if isinstance(attention, LocalPredictive) and attention.is_guided and attention.training:
        p_BQ1 = attention.aligned_position(query_BQH, mask_B1S, steps_Q)
        scores_BQS = attention.score(query_BQH, keys_BSH)
        weights_BQS = attention.around(attention.damped(p_BQ1), scores_BQS, mask_B1S)
        error_BQ1 = attention.position_error(p_BQ1, scores_BQS, mask_B1S)
        return Attended(weighted_sum(weights_BQS, values_BSH), weights_BQS, None, error_BQ1)
    if isinstance(attention, Local):
        # The user's own score may depend on positions, which a gathered window would hide.
        may_gather = attention.wider is None and not is_users(attention.score)
        if may_gather and is_worth_gathering(mask_B1S.shape[-1], attention.window):
            return _attend_to_windows(attention, query_BQH, source, steps_Q)
        # The score's gradients are summed before p's joins them, as in stored trials.
        scored_BQH = query_BQH.view_as(query_BQH)
    weights_BQS = attention(attention.score(scored_BQH, keys_BSH), query_BQH, mask_B1S, steps_Q)
    if isinstance(attention, Hard):
        used_BQS, log_probability_BQ1 = attention.sample(weights_BQS)
        return Attended(weighted_sum(used_BQS, values_BSH), weights_BQS, None, log_probability_BQ1)
    return Attended(weighted_sum(weights_BQS, values_BSH), weights_BQS)


def attend_with_heads(
    attention: Attention, query_BAQD: Tensor, source: Source, steps_Q: Tensor, need_weights: bool
) -> tuple[Tensor, Attended | None]:
    """The contexts of A heads, of shape BAQD. In the weights, each head counts as a sentence."""
    values_BASD, keys_BASD, mask_B1S = source
    if (
        type(attention) is Global
        and type(attention.score).forward is Dot.forward
        and not need_weights
    ):
        # Any scale is already in the keys.
        return scaled_dot_attention(
            query_BAQD, keys_BASD, values_BASD, mask_B1S[:, None], 1.0
        ), None
    mask_BA1S = mask_B1S[:, None].expand(-1, query_BAQD.shape[1], -1, -1)
    heads = Source(*(part.flatten(0, 1) for part in (values_BASD, keys_BASD, mask_BA1S)))
    attended = attend(attention, query_BAQD.flatten(0, 1), heads, steps_Q)
    return attended.context_BQH.view(query_BAQD.shape), attended


def _attend_to_windows(
    attention: Local, query_BQH: Tensor, source: Source, steps_Q: Tensor
) -> Attended:
    """The same, from each window's states alone, so that a step costs O(D) on any source."""
    values_BSH, keys_BSH, mask_B1S = source
    p_BQ1 = attention.aligned_position(query_BQH, mask_B1S, steps_Q)
    windows = Windows(attention.middle(p_BQ1, mask_B1S), attention.window, mask_B1S)
    s_BQW = windows.positions_BQW
    scores_N1W = attention.score(query_BQH.flatten(0, 1)[:, None], windows.gather(keys_BSH))
    weights_BQW = attention.weigh(scores_N1W.view(s_BQW.shape), windows.mask_BQW, s_BQW, p_BQ1)
    return Attended(windows.weighted_sum(weights_BQW, values_BSH), weights_BQW, s_BQW)
