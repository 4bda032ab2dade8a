"""The weights from which word links are read, by forced decoding."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import linear, pad

from study.data.tokenizer import END, PAD
from study.data.tokens import TokenPairs
from study.nmt.batches import Batch, scoring_batches
from study.nmt.decoding.forced import Weights
from study.nmt.devices import without_tf32
from study.nmt.kernels.scope import fast_kernels
from study.nmt.models.interface import Model, Step

NEGLIGIBLE = 0.01  # a posterior under this share of its step's largest is 0
_POSITIONS_AT_ONCE = 8
_COMMON_SHARE = 1 / 32  # of the vocabulary


class AlignmentWeights(NamedTuple):
    """Three T by S views of one pair. The last row and column belong to the end marks."""

    attention: Weights
    shifted: Weights
    posterior: Weights


def alignment_weights(model: Model, pairs: TokenPairs) -> list[AlignmentWeights]:
    model.eval()
    source_lengths, target_lengths = pairs.source.lengths, pairs.target.lengths
    by_row = {}
    for rows, batch in scoring_batches(pairs, model.device):
        views = [view_BTS.cpu().numpy() for view_BTS in _alignment_weights(model, batch)]
        for place, row in enumerate(rows):
            by_row[row] = AlignmentWeights(
                *(view[place, : target_lengths[row], : source_lengths[row]] for view in views)
            )
    return [by_row[row] for row in sorted(by_row)]


@torch.inference_mode()
@without_tf32()
@fast_kernels()
def _alignment_weights(model: Model, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
    steps, likelihood = batch.target_BT.shape[1], _Likelihood(model, batch.target_BT)
    previous_BT = pad(batch.previous_BT, (0, model.query_delay), value=END)
    memory, state = model.encode(batch.source_BS)
    weights, posteriors = [], []
    for t, t_1 in enumerate(torch.arange(previous_BT.shape[1], device=model.device)[:, None]):
        previous_B1 = previous_BT[:, t, None]
        _, after, weights_B1S, _ = model.decode(previous_B1, t_1, memory, state, need_weights=True)
        assert weights_B1S is not None
        weights.append(weights_B1S[:, 0])
        if t < steps:
            step = Step(previous_B1, t_1, memory, state, after)
            outputs = partial(model.outputs_attending_to, step)
            posteriors.append(_posterior(weights[-1], batch.target_BT[:, t], outputs, likelihood))
        state = after
    weights_BTS = torch.stack(weights, 1)
    return weights_BTS[:, :steps], weights_BTS[:, model.query_delay :], torch.stack(posteriors, 1)


class _Likelihood:
    """log p(token) from the output layer's input: exactly, or as an upper bound that costs less."""

    def __init__(self, model: Model, target_BT: Tensor) -> None:
        self._weight_VH, self._bias_V = model.output_weight, model.output_bias
        common_C = self._bias_V.topk(int(len(self._bias_V) * _COMMON_SHARE)).indices
        self._common = self._weight_VH[common_C], self._bias_V[common_C]
        own_BT = target_BT.sort().values
        is_repeat_BT = (own_BT.diff(prepend=own_BT[:, :1] - 1) == 0) | torch.isin(own_BT, common_C)
        self._own_BTH = self._weight_VH[own_BT]
        self._own_B1T = self._bias_V[own_BT].masked_fill(is_repeat_BT, -math.inf)[:, None]

    def exactly(self, outputs_NH: Tensor, token_N: Tensor) -> Tensor:
        logits_NV = linear(outputs_NH, self._weight_VH, self._bias_V)
        return logits_NV.log_softmax(-1).gather(1, token_N[:, None])[:, 0]

    def at_most(self, outputs_RWH: Tensor, token_R: Tensor, rows_R: Tensor) -> Tensor:
        """A softmax over the likeliest rivals alone: common tokens, and the sentence's own."""
        own_RWT = self._own_B1T[rows_R].baddbmm(outputs_RWH, self._own_BTH[rows_R].mT)
        rivals_RWC = torch.cat([own_RWT, linear(outputs_RWH, *self._common)], -1)
        right_RW = (outputs_RWH @ self._weight_VH[token_R, :, None])[..., 0]
        return right_RW + self._bias_V[token_R, None] - rivals_RWC.logsumexp(-1)


def _posterior(
    attention_BS: Tensor,
    token_B: Tensor,
    outputs_for: Callable[[Tensor, Tensor], Tensor],
    likelihood: _Likelihood,
) -> Tensor:
    """a(s) · p(token | s), normalized. Positions that bounds show to be negligible are skipped."""
    prior_BS, order_BS = attention_BS.log().sort(descending=True)
    joint_BS = torch.full_like(prior_BS, -math.inf)

    def least() -> Tensor:
        return joint_BS.amax(1) + math.log(NEGLIGIBLE)

    for first in range(0, prior_BS.shape[1], _POSITIONS_AT_ONCE):
        if not len(rows_R := ((prior_BS[:, first] > least()) & (token_B != PAD)).nonzero()[:, 0]):
            break
        columns = slice(first, first + _POSITIONS_AT_ONCE)
        positions_RW, prior_RW = order_BS[rows_R, columns], prior_BS[rows_R, columns]
        outputs_RWH, token_R = outputs_for(rows_R, positions_RW), token_B[rows_R]
        bound_RW = prior_RW + likelihood.at_most(outputs_RWH, token_R, rows_R)
        # The most promising first, since its value rules out most of the others.
        is_top_RW = bound_RW == bound_RW.amax(1, keepdim=True)
        for is_due_RW in (is_top_RW, ~is_top_RW):
            r_N, w_N = (is_due_RW & (bound_RW > least()[rows_R, None])).nonzero(as_tuple=True)
            exact_N = likelihood.exactly(outputs_RWH[r_N, w_N], token_R[r_N])
            joint_BS[rows_R[r_N], positions_RW[r_N, w_N]] = prior_RW[r_N, w_N] + exact_N
    return joint_BS.masked_fill(joint_BS < least()[:, None], -math.inf).softmax(1).nan_to_num()
