"""The best extensions of each sentence's hypotheses."""

from typing import NamedTuple

import torch
from torch import Tensor

from study.nmt import devices
from study.nmt.kernels.layout import BeamLayout

BLOCKS = 128


class Candidates(NamedTuple):
    """Best first. Where a sentence has too few, the rest score −∞, and are valid indices."""

    scores_BK: Tensor
    tokens_BK: Tensor
    parents_BK: Tensor  # rows, of N


def top_candidates(scores_N: Tensor, next_NV: Tensor, layout: BeamLayout, count: int) -> Candidates:
    """The top of scores[:, None] + next, over all the rows of each sentence."""
    rows_N1 = torch.arange(len(scores_N), device=scores_N.device)[:, None]
    rows_BK = layout.by_sentence(rows_N1).flatten(1)
    if not devices.is_gpu(next_NV):
        return _from_best_blocks(scores_N, next_NV, layout, rows_BK, count)
    scores_BK, slots_BK, tokens_BK = _top(scores_N[:, None] + next_NV, layout, count)
    return Candidates(scores_BK, tokens_BK, rows_BK.gather(1, slots_BK))


def _top(values_NX: Tensor, layout: BeamLayout, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """Each sentence's highest values, with their slots and columns."""
    joined = layout.by_sentence(values_NX, -torch.inf).flatten(1)
    values_BK, places_BK = joined.topk(min(count, joined.shape[1]))
    return values_BK, places_BK // values_NX.shape[1], places_BK % values_NX.shape[1]


def _from_best_blocks(
    scores_N: Tensor, next_NV: Tensor, layout: BeamLayout, rows_BK: Tensor, count: int
) -> Candidates:
    """On the CPU a maximum is many times as fast as topk, so only the best blocks are searched.

    A block has every 128th token of a row, so that maxima are found a whole vector at a time.
    """
    size = next_NV.shape[1]
    blocks = min(BLOCKS, size)
    whole = size - size % blocks
    maxima = next_NV[:, :whole].unflatten(1, (-1, blocks)).amax(1)
    maxima[:, : size - whole].clamp_(min=next_NV[:, whole:])
    bounds_BK, slots_BK, blocks_BK = _top(scores_N[:, None] + maxima, layout, count)
    rows_BK1 = rows_BK.gather(1, slots_BK)[..., None]
    tokens_BKM = blocks_BK[..., None] + torch.arange(0, size, blocks, device=next_NV.device)
    is_void_BKM = (tokens_BKM >= size) | bounds_BK[..., None].isneginf()
    totals_BKM = scores_N[rows_BK1] + next_NV.take(
        size * rows_BK1 + tokens_BKM.clamp_(max=size - 1)
    )
    totals = totals_BKM.masked_fill_(is_void_BKM, -torch.inf).flatten(1)
    scores_BK, places_BK = totals.topk(min(count, totals.shape[1]))
    parents_BK = rows_BK1[..., 0].gather(1, places_BK // tokens_BKM.shape[-1])
    return Candidates(scores_BK, tokens_BKM.flatten(1).gather(1, places_BK), parents_BK)
