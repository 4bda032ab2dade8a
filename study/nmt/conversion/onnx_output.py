"""A model's output layer and top-k, in the operators that are fastest in ONNX Runtime."""

from collections.abc import Collection

import torch
from torch import Tensor, nn

from study.data.tokenizer import END, PAD
from study.nmt.kernels.topk import BLOCKS
from study.nmt.models.interface import Model


class OutputLayer(nn.Module):
    """Its V columns are the tokens that are not left out, padded to whole blocks."""

    def __init__(self, model: Model, banned: Collection[int], left_out: Collection[int]) -> None:
        super().__init__()
        tokens = sorted({*range(len(model.output_bias))} - {*left_out})
        padding = -len(tokens) % BLOCKS
        self.weight_HV = nn.functional.pad(model.output_weight[tokens].T, (0, padding))
        self.bias_V = nn.functional.pad(model.output_bias[tokens], (0, padding), value=-1e30)
        self.tokens_V = torch.tensor(tokens + [PAD] * padding)
        is_banned = [token in banned for token in tokens]
        self.bans_V = torch.tensor(is_banned + [True] * padding).logical_not().float().log()
        self.banned_count, self.end = sum(is_banned), tokens.index(END)

    def forward(self, outputs_NH: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
        """Each row's best log-probabilities, their tokens, and the end mark's log-probability."""
        scores_NV = (outputs_NH @ self.weight_HV + self.bias_V).log_softmax(-1)
        # Banning among the best spares a pass over all tokens.
        scores_NK, columns_NK = _top(scores_NV, count + self.banned_count)
        scores_NK = scores_NK + _look_up(self.bans_V, columns_NK)
        if self.banned_count:
            scores_NK, places_NK = scores_NK.topk(torch.sym_min(count, scores_NK.shape[1]))
            columns_NK = columns_NK.gather(1, places_NK)
        return scores_NK, _look_up(self.tokens_V, columns_NK), scores_NV[:, self.end]


def _top(scores_NV: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """By blocks, as in `kernels/topk.py`, but row by row: its grid would take many operators."""
    maxima_NB = scores_NV.unflatten(1, (-1, BLOCKS)).amax(1)
    blocks_NK = maxima_NB.topk(torch.sym_min(count, BLOCKS))[1]
    columns_NM = (blocks_NK[..., None] + torch.arange(0, scores_NV.shape[1], BLOCKS)).flatten(1)
    candidates_NM = scores_NV.gather(1, columns_NM)
    scores_NK, places_NK = candidates_NM.topk(torch.sym_min(count, candidates_NM.shape[1]))
    return scores_NK, columns_NM.gather(1, places_NK)


def _look_up(values_V: Tensor, columns_NK: Tensor) -> Tensor:
    return nn.functional.embedding(columns_NK, values_V[:, None]).squeeze(-1)
