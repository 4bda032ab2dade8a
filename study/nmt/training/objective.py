"""What training adds to the cross-entropy, for hard attention and for local-p."""

import torch
from torch import Tensor, nn

from study.data.tokenizer import PAD
from study.nmt.batches import Batch
from study.nmt.decoding.forced import Forced
from study.spec.settings import Settings


class Reinforce(nn.Module):
    """The learning rule of hard attention (Xu et al. 2015, section 4.1), as a term of the loss."""

    baseline: Tensor  # a moving average of a token's log-probability
    updates: Tensor

    def __init__(self, weight: float = 0.1, entropy_weight: float = 0.002) -> None:
        super().__init__()
        self.weight, self.entropy_weight, self.decay = weight, entropy_weight, 0.9
        self.register_buffer("baseline", torch.zeros(()))
        self.register_buffer("updates", torch.zeros(()))

    def forward(self, forced: Forced, batch: Batch) -> Tensor:
        real_BT = batch.target_BT != PAD
        _, _, weights_BTS, choice_BT = forced.decoded
        assert weights_BTS is not None and choice_BT is not None
        entropy_BT = -(weights_BTS * weights_BTS.clamp(min=1e-20).log()).sum(-1)
        # A choice changes later tokens a little too, but their noise would drown its own reward.
        reward_BT = forced.log_probability_BT - self.baseline
        mean = forced.log_probability_BT.sum() / real_BT.sum()
        self.baseline.lerp_(mean, (1 / self.updates.add_(1)).clamp(min=1 - self.decay))
        bonus_BT = self.weight * reward_BT * choice_BT + self.entropy_weight * entropy_BT
        return -(bonus_BT * real_BT).sum()


def position_loss(settings: Settings, errors_BT: Tensor, batch: Batch) -> Tensor:
    """Summed over tokens, as a mean over a Transformer's layers and heads."""
    positions = (settings.decoder_layers or 1) * (settings.heads or 1)
    return (errors_BT * (batch.target_BT != PAD)).sum() * (settings.position_loss or 0) / positions
