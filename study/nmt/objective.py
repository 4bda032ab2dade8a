"""What training minimizes: cross-entropy, and REINFORCE where attention is sampled."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from study.data.vocabulary import PAD
from study.nmt.batches import Batch
from study.nmt.loss import cross_entropy
from study.nmt.model import Model, Reader


class Forced(NamedTuple):
    loss: Tensor  # summed over tokens
    log_probability_BT: Tensor  # 0 at padding, and without a gradient
    reader: Reader


def teacher_force(model: Model, batch: Batch, smoothing: float = 0.0) -> Forced:
    state, reader = model.start(batch.source_BS)
    outputs_BTH, _ = model.decode(batch.previous_BT, state, reader)
    loss, log_probability_R = cross_entropy(
        outputs_BTH.flatten(0, 1).index_select(0, batch.real_R),
        model.output_weight,
        model.output_bias,
        batch.target_BT.take(batch.real_R),
        smoothing,
    )
    spread = log_probability_R.new_zeros(batch.target_BT.numel())
    spread.index_copy_(0, batch.real_R, log_probability_R)
    return Forced(loss, spread.view_as(batch.target_BT), reader)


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
        choices = [attended.sampled_log_probability_BQ for attended in forced.reader.trace]
        choice_BT = torch.cat([choice for choice in choices if choice is not None], dim=1)
        weights_BTS = forced.reader.take_weights()
        entropy_BT = -(weights_BTS * weights_BTS.clamp(min=1e-20).log()).sum(-1)
        # A choice cannot change the tokens before it, so they would only add noise to its reward.
        gain_BT = (forced.log_probability_BT - self.baseline) * real_BT
        reward_BT = gain_BT.flip(1).cumsum(1).flip(1)
        mean = forced.log_probability_BT.sum() / len(batch.real_R)
        self.baseline.lerp_(mean, (1 / self.updates.add_(1)).clamp(min=1 - self.decay))
        bonus_BT = self.weight * reward_BT * choice_BT + self.entropy_weight * entropy_BT
        return -(bonus_BT * real_BT).sum()
