"""Batched beam search over one model or an ensemble. A beam of 1 is greedy search.

As in Sutskever et al. 2014, a hypothesis that ends leaves the beam, which narrows by one. The
winner has the highest log-probability over its length, with the end mark, to `length_penalty`.

A step reads nothing from the device: a hypothesis that has ended keeps its row, with a score of
−∞. Dropping such rows takes a read. The CPU does so at every step, and a GPU a few times a batch.
"""

from collections.abc import Container, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from study.data.tokenizer import END, PAD, START
from study.nmt import devices
from study.nmt.decoding.backpointers import Backpointers, Hypothesis
from study.nmt.decoding.ensemble import Ensemble
from study.nmt.devices import to_device
from study.nmt.kernels.deduplication import EqualRows
from study.nmt.kernels.layout import BeamLayout
from study.nmt.kernels.scope import fast_kernels
from study.nmt.kernels.topk import top_candidates
from study.nmt.models.interface import Model

# Where a GPU is read, as shares of the longest limit. Most translations take under half of theirs.
_READS_AT = (0.3, 0.45, 0.6, 0.8)


@torch.inference_mode()
@devices.without_tf32()
def beam_search(
    models: Sequence[Model],
    source_BS: Tensor,
    limits_B: NDArray[np.int64],
    beam_size: int,
    banned: Sequence[int] = (PAD, START),
    track_attention: bool = False,
    length_penalty: float = 1.0,
) -> list[Hypothesis]:
    """`limits_B` is the most tokens before the end mark. Greedy search gives no true scores."""
    steps, on_gpu = int(limits_B.max()) + 1, devices.is_gpu(source_BS)
    reads: Container[int] = {int(steps * share) for share in _READS_AT} if on_gpu else range(steps)
    with fast_kernels() as scope:
        beam = _Beam(models, source_BS, limits_B, beam_size, banned, track_attention)
        for step in range(steps):
            beam.extend(step)
            if step in reads and not beam.drop_ended():
                break
            if not on_gpu:
                scope.equal_states = EqualRows(beam.parents_N)
                scope.equal_tokens = EqualRows(beam.tokens_N)
    return beam.backpointers.best_hypotheses(length_penalty)


def most_attended(weights_NS: Tensor, source_BS: Tensor, layout: BeamLayout) -> Tensor:
    """For each row, the position of the source word with the most weight."""
    is_word_B1S = ((source_BS != PAD) & (source_BS != END))[:, None]
    return layout.by_row((layout.by_sentence(weights_NS) * is_word_B1S).argmax(-1))


class _Beam:
    def __init__(
        self,
        models: Sequence[Model],
        source_BS: Tensor,
        limits_B: NDArray[np.int64],
        size: int,
        banned: Sequence[int],
        track_attention: bool,
    ) -> None:
        sentences, device = len(source_BS), source_BS.device
        self.backpointers = Backpointers(sentences)
        self._ensemble, self._size, self._device = Ensemble(models, source_BS), size, device
        self._steps_T1 = torch.arange(int(limits_B.max()) + 1, device=device)[:, None]
        self._ranks_K = torch.arange(size, device=device)
        self._banned = to_device(np.array(banned, np.int64), device)
        self._source_BS = source_BS if track_attention else None
        # For each sentence that is left, on the host: its place in the batch, and its limit.
        self._sentences_B, self._limits_B = np.arange(sentences), limits_B
        self._room_B1 = source_BS.new_full((sentences, 1), size)
        # For each row.
        self._layout = BeamLayout(sentences, 1)
        self._scores_N = torch.zeros(sentences, device=device)
        self.tokens_N = source_BS.new_full((sentences,), START)
        self.parents_N = torch.arange(sentences, device=device)
        self._candidates_N = source_BS.new_full((sentences,), -1)

    def extend(self, step: int) -> None:
        """Replace the rows by each sentence's best candidates."""
        if step:
            self._ensemble.keep_hypotheses(self.parents_N)
        next_NV, attended_N = self._score_tokens(step)
        scores_BK, tokens_BK, parents_BK = top_candidates(
            self._scores_N, next_NV, self._layout, self._size
        )
        sentences, width = scores_BK.shape
        admitted_BK = (self._ranks_K[:width] < self._room_B1) & (scores_BK > -torch.inf)
        ended_BK = admitted_BK & (tokens_BK == END)
        first = self.backpointers.count
        self.backpointers.add_step(
            self._sentences_B,
            scores_BK.where(ended_BK, -torch.inf),
            self._candidates_N.take(parents_BK),
            tokens_BK,
            None if attended_N is None else attended_N.take(parents_BK),
        )
        if self._size == 1:  # a sum of raw logits would only blur the next ones
            scores_BK = torch.zeros_like(scores_BK)
        self._room_B1 = self._room_B1 - ended_BK.sum(1, keepdim=True)
        self._layout = BeamLayout(sentences, width)
        self._scores_N = scores_BK.where(admitted_BK ^ ended_BK, -torch.inf).flatten()
        self.tokens_N, self.parents_N = tokens_BK.flatten(), parents_BK.flatten()
        self._candidates_N = torch.arange(first, self.backpointers.count, device=self._device)

    def _score_tokens(self, step: int) -> tuple[Tensor, Tensor | None]:
        """Each next token's score, and if asked for the word that each row attends to most."""
        layout, source_BS = self._layout, self._source_BS
        next_NV, weights_NS = self._ensemble.step(
            self.tokens_N, self._steps_T1[step], layout, self._size > 1, source_BS is not None
        )
        next_NV.index_fill_(1, self._banned, -torch.inf)
        if step >= self._limits_B.min():
            limits_N = layout.by_row(to_device(self._limits_B.repeat(layout.width), self._device))
            for words in next_NV[:, :END], next_NV[:, END + 1 :]:
                words.masked_fill_(limits_N[:, None] <= step, -torch.inf)
        if weights_NS is None or source_BS is None:
            return next_NV, None
        return next_NV, most_attended(weights_NS, source_BS, layout)

    def drop_ended(self) -> bool:
        """Drop the rows and sentences that have ended, and say whether any are left."""
        is_live_BK = self._scores_N.cpu().numpy().reshape(self._layout.sentences, -1) > -np.inf
        if is_live_BK.all():
            return True
        if not is_live_BK.any():
            return False
        rows = self._scores_N, self.tokens_N, self.parents_N, self._candidates_N
        live_N = to_device(np.flatnonzero(is_live_BK), self._device)
        self._scores_N, self.tokens_N, self.parents_N, self._candidates_N = (
            values_N.index_select(0, live_N) for values_N in rows
        )
        live_counts_B = is_live_BK.sum(1)
        if not live_counts_B.all():
            self._keep_sentences(np.flatnonzero(live_counts_B))
        # The grid narrows to the widest beam that is left.
        is_taken_BK = np.arange(live_counts_B.max()) < live_counts_B[live_counts_B > 0, None]
        slots = None if is_taken_BK.all() else to_device(np.flatnonzero(is_taken_BK), self._device)
        self._layout = BeamLayout(len(is_taken_BK), is_taken_BK.shape[1], slots)
        return True

    def _keep_sentences(self, kept: NDArray[np.int64]) -> None:
        self._sentences_B, self._limits_B = self._sentences_B[kept], self._limits_B[kept]
        kept_B = to_device(kept, self._device)
        self._ensemble.keep_sentences(kept_B)
        self._room_B1 = self._room_B1.index_select(0, kept_B)
        if self._source_BS is not None:
            self._source_BS = self._source_BS.index_select(0, kept_B)
