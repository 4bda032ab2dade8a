"""Score functions: how well a query h matches each source state h̄ₛ."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from study.nmt.kernels.ops import Linear, dot
from study.spec.settings import LOCATION_SLOTS


class Score(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size

    def keys(self, states_BSH: Tensor) -> Tensor:
        """The part that depends on the source alone, which runs once for a sentence."""
        return states_BSH

    def forward(self, query_BQH: Tensor, keys_BSH: Tensor) -> Tensor:
        """Scores of shape BQS. A built-in score may be given the keys of a window alone."""
        raise NotImplementedError


class Dot(Score):
    """hᵀh̄ₛ (Luong et al. 2015, section 3.1)"""

    def forward(self, query_BQH: Tensor, keys_BSH: Tensor) -> Tensor:
        return dot(query_BQH, keys_BSH)


class ScaledDot(Dot):
    """hᵀh̄ₛ / √n (Vaswani et al. 2017, section 3.2.1)"""

    def keys(self, states_BSH: Tensor) -> Tensor:
        return torch.div(states_BSH, self.size**0.5)


class Cosine(Score):
    """β cos(h, h̄ₛ). Without β, scores within ±1 would leave the softmax nearly flat."""

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.beta = nn.Parameter(torch.tensor(10.0))

    def keys(self, states_BSH: Tensor) -> Tensor:
        return self.beta * normalize(states_BSH, dim=-1, eps=1e-6)

    def forward(self, query_BQH: Tensor, keys_BSH: Tensor) -> Tensor:
        return dot(normalize(query_BQH, dim=-1, eps=1e-6), keys_BSH)


class General(Dot):
    """hᵀW h̄ₛ (Luong et al. 2015, section 3.1)"""

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.w = nn.Linear(size, size, bias=False)

    def keys(self, states_BSH: Tensor) -> Tensor:
        return self.w.forward(states_BSH)


class Concat(Score):
    """vᵀ tanh(W h + U h̄ₛ) (Bahdanau et al. 2015, appendix A.1.2)"""

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.w = Linear(size, size)
        self.u = nn.Linear(size, size, bias=False)
        self.v = nn.Linear(size, 1, bias=False)

    def keys(self, states_BSH: Tensor) -> Tensor:
        return self.u.forward(states_BSH)

    def forward(self, query_BQH: Tensor, keys_BSH: Tensor) -> Tensor:
        hidden_BQSH = torch.tanh(self.w(query_BQH)[:, :, None] + keys_BSH[:, None])
        return self.v.forward(hidden_BQSH).squeeze(-1)


class Location(Dot):
    """(W h)ₛ (Luong et al. 2015, equation 8). Positions past the last slot share its score."""

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.w = nn.Linear(size, LOCATION_SLOTS, bias=False)

    def keys(self, states_BSH: Tensor) -> Tensor:
        slots_S = torch.arange(states_BSH.shape[1], device=states_BSH.device)
        rows_SH = self.w.weight.index_select(0, slots_S.clamp(max=LOCATION_SLOTS - 1))
        return rows_SH.repeat(states_BSH.shape[0], 1, 1)


SCORES: dict[str, type[Score]] = {
    "dot": Dot,
    "scaled_dot": ScaledDot,
    "cosine": Cosine,
    "general": General,
    "concat": Concat,
    "location": Location,
}
