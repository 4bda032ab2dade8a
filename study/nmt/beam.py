"""Batched beam search over one model or an ensemble. A beam of 1 is greedy search.

As in Sutskever et al. 2014, a hypothesis that ends leaves the beam, which narrows by one. The
winner has the highest log-probability for each token, the end mark included.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from study.data.vocabulary import END, PAD, START
from study.nmt.ensemble import Ensemble, Seats
from study.nmt.model import Model

_BLOCKS = 128


class Hypothesis(NamedTuple):
    tokens: list[int]  # without the end mark
    attended: list[int]  # for each token, the source position with the most weight, if asked for
    score: float


class _Offers(NamedTuple):
    """Each sentence's best extensions, best first."""

    scores_BK: Tensor
    tokens_BK: Tensor
    parents_BK: Tensor  # rows, of N


def _best_offers(scores_N: Tensor, next_NV: Tensor, seats: Seats, count: int) -> _Offers:
    """topk, from the blocks with the highest maxima: a plain maximum is many times as fast.

    A block has every 128th token of a row, so that maxima are found a whole vector at a time.
    """
    (rows, size), device = next_NV.shape, next_NV.device
    blocks = min(_BLOCKS, size)
    whole = size - size % blocks
    maxima = next_NV[:, :whole].unflatten(1, (-1, blocks)).amax(1)
    maxima[:, : size - whole].clamp_(min=next_NV[:, whole:])
    bounds = seats.spread(scores_N[:, None] + maxima, -torch.inf).view(seats.sentences, -1)
    bounds_BK, blocks_BK = bounds.topk(min(count, bounds.shape[1]))
    seated = seats.spread(torch.arange(rows, device=device), 0).view(seats.sentences, -1)
    rows_BK1 = seated.gather(1, blocks_BK // blocks)[..., None]
    tokens_BKM = (blocks_BK % blocks)[..., None] + torch.arange(0, size, blocks, device=device)
    totals_BKM = scores_N[rows_BK1] + next_NV.take(size * rows_BK1 + tokens_BKM.clamp(max=size - 1))
    totals_BKM.masked_fill_((tokens_BKM >= size) | bounds_BK[..., None].isneginf(), -torch.inf)
    scores_BK, places_BK = totals_BKM.flatten(1).topk(min(count, totals_BKM[0].numel()))
    parents_BK = rows_BK1[..., 0].gather(1, places_BK // tokens_BKM.shape[-1])
    return _Offers(scores_BK, tokens_BKM.flatten(1).gather(1, places_BK), parents_BK)


@torch.inference_mode()
def beam_search(
    models: Sequence[Model],
    source_BS: Tensor,
    limits_B: Tensor,
    beam_size: int,
    banned: Sequence[int] = (PAD, START),
    track_attention: bool = False,
) -> list[Hypothesis]:
    """`limits_B` is the most tokens before the end mark. Greedy search gives no true scores."""
    device = source_BS.device
    ensemble = Ensemble(models, source_BS, banned)
    best = [Hypothesis([], [], -math.inf)] * len(source_BS)
    words_B1S = ((source_BS != PAD) & (source_BS != END))[:, None]
    sentences_B = torch.arange(len(source_BS), device=device)
    room_B = torch.full_like(sentences_B, beam_size)
    seats = Seats(sentences_B, len(source_BS), 1)
    scores_N = torch.zeros(len(source_BS), device=device)
    tokens_N = torch.full_like(sentences_B, START)
    # Each hypothesis' tokens, and beside them the positions that they attended to.
    paths_NT2 = tokens_N.new_zeros(len(source_BS), 0, 2)
    first_limit = int(limits_B.min())
    for step in range(int(limits_B.max()) + 1):
        next_NV = ensemble.step(tokens_N, seats, normalize=beam_size > 1)
        if beam_size == 1:  # a sum of raw logits would only blur the next ones
            scores_N.zero_()
        if step >= first_limit:
            must_end_N = limits_B[seats.taken_N // seats.width] <= step
            next_NV[must_end_N, :END] = next_NV[must_end_N, END + 1 :] = -torch.inf
        scores_BK, tokens_BK, parents_BK = _best_offers(scores_N, next_NV, seats, beam_size)
        ranks_K = torch.arange(scores_BK.shape[1], device=device)
        admitted_BK = (ranks_K < room_B[:, None]) & (scores_BK > -torch.inf)
        ended_BK = admitted_BK & (tokens_BK == END)
        for row, rank in ended_BK.nonzero().tolist():
            sentence, score = int(sentences_B[row]), float(scores_BK[row, rank]) / (step + 1)
            if score > best[sentence].score:
                tokens, attended = paths_NT2[parents_BK[row, rank]].T.tolist()
                best[sentence] = Hypothesis(tokens, attended if track_attention else [], score)
        live_BK = admitted_BK & ~ended_BK
        live_N = live_BK.flatten().nonzero()[:, 0]
        if not len(live_N):
            break
        looked_BK = tokens_BK
        if track_attention:
            looked_BK = ensemble.most_attended(words_B1S[sentences_B], seats)[parents_BK]
        scores_N, tokens_N, looked_N, parents_N = (
            values.take(live_N) for values in (scores_BK, tokens_BK, looked_BK, parents_BK)
        )
        latest_N12 = torch.stack([tokens_N, looked_N], dim=-1)[:, None]
        paths_NT2 = torch.cat([paths_NT2.index_select(0, parents_N), latest_N12], dim=1)
        # Finished sentences leave the batch, and the beam shrinks to the widest that is left.
        going_B, room_B = live_BK.any(1).nonzero()[:, 0], room_B - ended_BK.sum(1)
        ensemble.keep(parents_N, tokens_N, going_B if len(going_B) < seats.sentences else None)
        sentences_B, room_B, limits_B = sentences_B[going_B], room_B[going_B], limits_B[going_B]
        live_B1 = live_BK[going_B].sum(1, keepdim=True)
        taken_BK = ranks_K[: int(live_B1.max())] < live_B1
        seats = Seats(taken_BK.flatten().nonzero()[:, 0], *taken_BK.shape)
    return best
