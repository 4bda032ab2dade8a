"""Score functions: how well a query h matches each source state h̄ₛ.

Each has two halves: `keys` depends on the source alone and runs once for a sentence, and
`forward` runs at every step.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from study.nmt.optimizers import GentleLinear
from study.nmt.windows import Keys

LOCATION_SLOTS = 128


class Score(nn.Module):
    """hᵀh̄ₛ (Luong et al. 2015, section 3.1). The others change one or both halves."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size

    def keys(self, states_BSH: Tensor) -> Tensor:
        return states_BSH

    def forward(self, query_BQH: Tensor, keys_BWH: Keys) -> Tensor:
        """Scores of shape BQW."""
        return keys_BWH.product(query_BQH, transposed=True)


class ScaledDot(Score):
    """hᵀh̄ₛ / √n"""

    def keys(self, states_BSH: Tensor) -> Tensor:
        return torch.div(states_BSH, self.size**0.5)


class Cosine(Score):
    """β cos(h, h̄ₛ). Without β, scores within ±1 would leave the softmax nearly flat."""

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.beta = nn.Parameter(torch.tensor(10.0))

    def keys(self, states_BSH: Tensor) -> Tensor:
        return self.beta * normalize(states_BSH, dim=-1, eps=1e-6)

    def forward(self, query_BQH: Tensor, keys_BWH: Keys) -> Tensor:
        return super().forward(normalize(query_BQH, dim=-1, eps=1e-6), keys_BWH)


class General(Score):
    """hᵀW h̄ₛ (Luong et al. 2015, section 3.1)"""

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.w = GentleLinear(size, size)

    def keys(self, states_BSH: Tensor) -> Tensor:
        return self.w.forward(states_BSH)


class Concat(Score):
    """vᵀ tanh(W h + U h̄ₛ) (Bahdanau et al. 2015, appendix A.1.2)"""

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.w = nn.Linear(size, size, bias=False)
        self.u = nn.Linear(size, size, bias=False)
        self.v = nn.Linear(size, 1, bias=False)

    def keys(self, states_BSH: Tensor) -> Tensor:
        return self.u.forward(states_BSH)

    def forward(self, query_BQH: Tensor, keys_BWH: Keys) -> Tensor:
        hidden_BQWH = torch.tanh(self.w(query_BQH)[:, :, None] + keys_BWH.tensor[:, None])
        return self.v.forward(hidden_BQWH).squeeze(-1)


class Location(Score):
    """(W h)ₛ (Luong et al. 2015, equation 8). Positions past the last slot share its score."""

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.w = nn.Linear(size, LOCATION_SLOTS, bias=False)

    def keys(self, states_BSH: Tensor) -> Tensor:
        slots_S = torch.arange(states_BSH.shape[1], device=states_BSH.device)
        rows_SH = self.w.weight.index_select(0, slots_S.clamp(max=LOCATION_SLOTS - 1))
        return rows_SH.repeat(len(states_BSH), 1, 1)


SCORES: dict[str, type[Score]] = {
    "dot": Score,
    "scaled_dot": ScaledDot,
    "cosine": Cosine,
    "general": General,
    "concat": Concat,
    "location": Location,
}
