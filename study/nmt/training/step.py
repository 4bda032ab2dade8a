"""One update of the weights. It reads nothing from the device, so it can be captured."""

import torch
from torch import Tensor

from study.data.tokenizer import PAD
from study.nmt import devices
from study.nmt.batches import Batch
from study.nmt.decoding.forced import teacher_force
from study.nmt.models.interface import Model
from study.nmt.training.objective import Reinforce, position_loss
from study.nmt.training.optimizers import build_optimizers


class TrainingStep:
    """Whatever outlasts a call is changed in place, where a captured graph expects it."""

    def __init__(self, model: Model, capturable: bool = False) -> None:
        self.model = model
        self.reinforce = Reinforce().to(model.output_bias) if model.samples_attention else None
        self.optimizers = build_optimizers(model, capturable)
        self.loss_sum = torch.zeros((), dtype=torch.float64, device=model.device)
        self._weights = list(model.parameters())

    @devices.without_tf32()
    def __call__(self, batch: Batch) -> None:
        self.loss(batch).backward()
        torch.nn.utils.clip_grad_norm_(self._weights, self.model.settings.clip_norm, foreach=True)
        for optimizer in self.optimizers.values():
            optimizer.step()
            optimizer.zero_grad()

    def loss(self, batch: Batch) -> Tensor:
        """What the step minimizes. The batch's negative log-likelihood is added to `loss_sum`."""
        model, settings = self.model, self.model.settings
        with devices.autocast(model.device, settings.precision):
            forced = teacher_force(model, batch, settings.label_smoothing, model.has_training_term)
            loss = forced.loss + self.reinforce(forced, batch) if self.reinforce else forced.loss
            if (
                settings.position_loss
                and (errors_BT := forced.decoded.training_term_NT) is not None
            ):
                loss = loss + position_loss(settings, errors_BT, batch)
        self.loss_sum -= forced.log_probability_BT.sum()
        # The papers' rates and clipping norms are for a loss averaged over sentences.
        counted = batch.target_BT if settings.uses_adam else batch.target_BT[:, 0]
        return loss / (counted != PAD).sum()
