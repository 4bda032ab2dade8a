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
from study.nmt.model import Model
from study.nmt.products import matmul

_BLOCK = 50


class Hypothesis(NamedTuple):
    tokens: list[int]  # without the end mark
    attended: list[int]  # for each token, the source position with the most weight, if asked for
    score: float


class _Ensemble:
    """The decoding state of several models, whose probabilities are averaged."""

    def __init__(self, models: Sequence[Model], source_BS: Tensor, banned: Sequence[int]) -> None:
        self.models = models
        starts = [model.start(source_BS) for model in models]
        self.states = [state for state, _ in starts]
        self.readers = [reader for _, reader in starts]
        self.banned = torch.tensor(banned, device=source_BS.device)

    def step(self, previous_N: Tensor, normalize: bool) -> Tensor:
        scores = []
        for number, (model, reader) in enumerate(zip(self.models, self.readers, strict=True)):
            reader.trace.clear()
            outputs_N1H, self.states[number] = model.decode(
                previous_N[:, None], self.states[number], reader
            )
            logits_NV = matmul(outputs_N1H[:, 0], model.output_weight.T, model.output_bias)
            if normalize or len(self.models) > 1:
                torch.log_softmax(logits_NV, -1, out=logits_NV)
            scores.append(logits_NV)
        mean_NV = scores[0]
        if len(scores) > 1:
            mean_NV = torch.stack(scores).logsumexp(0) - math.log(len(scores))
        return mean_NV.index_fill_(1, self.banned, -torch.inf)

    def most_attended(self, words_B1S: Tensor) -> Tensor:
        weights = [reader.take_weights() for reader in self.readers if reader.attention]
        return (torch.stack(weights).sum(0) * words_B1S).argmax(-1)

    def keep(self, rows_N: Tensor, sentences_B: Tensor | None) -> None:
        self.states = [state.select(rows_N) for state in self.states]
        if sentences_B is not None:
            for reader in self.readers:
                reader.keep(sentences_B)


def _top(scores_NV: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """topk, from the blocks with the highest maxima: a plain maximum is many times as fast."""
    rows, size = scores_NV.shape
    blocks = size // _BLOCK
    if blocks <= 2 * count:
        return scores_NV.topk(min(count, size))
    maxima = scores_NV[:, : blocks * _BLOCK].unflatten(1, (blocks, _BLOCK)).amax(-1)
    columns = torch.arange(size, device=scores_NV.device)
    likely = (maxima.topk(count).indices[..., None] * _BLOCK + columns[:_BLOCK]).flatten(1)
    likely = torch.cat([likely, columns[blocks * _BLOCK :].expand(rows, -1)], dim=1)
    best, places = scores_NV.gather(1, likely).topk(count)
    return best, likely.gather(1, places)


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
    ensemble = _Ensemble(models, source_BS, banned)
    best = [Hypothesis([], [], -math.inf)] * len(source_BS)
    words_B1S = ((source_BS != PAD) & (source_BS != END))[:, None]
    sentences_B = torch.arange(len(source_BS), device=device)
    room_B = torch.full_like(sentences_B, beam_size)
    scores_BK = torch.zeros(len(source_BS), 1, device=device)
    tokens_BK = torch.full_like(scores_BK, START, dtype=torch.long)
    # Each hypothesis' tokens, and beside them the positions that they attended to.
    paths_NT2 = tokens_BK.new_zeros(len(source_BS), 0, 2)
    first_limit = int(limits_B.min())
    for step in range(int(limits_B.max()) + 1):
        sentences, width = scores_BK.shape
        next_NV = ensemble.step(tokens_BK.flatten(), normalize=beam_size > 1)
        if step >= first_limit:
            must_end_N = (limits_B <= step).repeat_interleave(width)
            next_NV[must_end_N, :END] = next_NV[must_end_N, END + 1 :] = -torch.inf
        gains_NK, offers_NK = _top(next_NV, beam_size)
        totals = (scores_BK.view(-1, 1) + gains_NK).view(sentences, -1)
        scores_BK, places_BK = totals.topk(min(beam_size, totals.shape[1]))
        tokens_BK = offers_NK.view(sentences, -1).gather(1, places_BK)
        first_rows_B1 = width * torch.arange(sentences, device=device)[:, None]
        parents_BK = first_rows_B1 + places_BK // offers_NK.shape[1]
        ranks_K = torch.arange(scores_BK.shape[1], device=device)
        admitted_BK = (ranks_K < room_B[:, None]) & (scores_BK > -torch.inf)
        ended_BK = admitted_BK & (tokens_BK == END)
        for row, rank in ended_BK.nonzero().tolist():
            sentence, score = int(sentences_B[row]), float(scores_BK[row, rank]) / (step + 1)
            if score > best[sentence].score:
                tokens, attended = paths_NT2[parents_BK[row, rank]].T.tolist()
                best[sentence] = Hypothesis(tokens, attended if track_attention else [], score)
        room_B = room_B - ended_BK.sum(1)
        live_BK = admitted_BK & ~ended_BK
        live_B = live_BK.sum(1)
        if not (widest := int(live_B.max())):
            break
        looked_BK = tokens_BK
        if track_attention:
            looked_BK = ensemble.most_attended(words_B1S[sentences_B]).take(parents_BK)
        # Finished sentences leave the batch, and the beam shrinks to the widest that is left.
        going_B = live_B.nonzero()[:, 0]
        scores_BK, order_BK = scores_BK.masked_fill(~live_BK, -torch.inf)[going_B].topk(widest)
        tokens_BK, looked_BK, parents_BK = (
            values[going_B].gather(1, order_BK) for values in (tokens_BK, looked_BK, parents_BK)
        )
        sentences_B, room_B, limits_B = sentences_B[going_B], room_B[going_B], limits_B[going_B]
        parents_N = parents_BK.flatten()
        latest_N12 = torch.stack([tokens_BK, looked_BK], dim=-1).view(-1, 1, 2)
        paths_NT2 = torch.cat([paths_NT2.index_select(0, parents_N), latest_N12], dim=1)
        ensemble.keep(parents_N, going_B if len(going_B) < sentences else None)
    return best
