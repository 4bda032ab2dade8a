"""Training with validation at fixed steps, keeping the best weights."""

import math
import time

import numpy as np

from study.data.tokens import TokenPairs
from study.data.vocabulary import vocabulary_class
from study.metrics import aggregate
from study.metrics.translation import bleu
from study.nmt import tensors
from study.nmt.decoding.forced import negative_log_likelihoods
from study.nmt.decoding.translation import translate
from study.nmt.training.trainer import Trainer
from study.spec.settings import Settings
from study.store.datasets import TrialData
from study.store.records import CurvePoint, Training

VALIDATIONS = 8
GREEDY_SENTENCES = 256
_STEPS_BETWEEN_CHECKS = 25  # of the loss, each of which makes us wait for a GPU


class Diverged(Exception):
    pass


class Fitting:
    def __init__(
        self, settings: Settings, seed: int, data: TrialData, device: str, cuda_graphs: bool = False
    ) -> None:
        self._data = data
        self._vocabulary = vocabulary_class(settings.tokenizer)(data.vocabulary_model)
        self._valid = TokenPairs.encode(self._vocabulary, data.valid.source, data.valid.target)
        cuda_graphs = cuda_graphs and device != "cpu"  # where padding would only cost time
        self.trainer = Trainer(
            settings, len(self._vocabulary), data.train, seed, device, cuda_graphs
        )
        self.training = Training()
        self.best_weights: tensors.Tensors = {}
        total = self.trainer.total_steps
        # A run of fewer steps than validations has fewer of them.
        self._checkpoints = {
            math.ceil(total * n / VALIDATIONS): n for n in range(1, VALIDATIONS + 1)
        }

    @property
    def share_done(self) -> float:
        return self.trainer.step / self.trainer.total_steps

    def advance(self, seconds: float) -> None:
        """Train for this long, or up to the next validation if that comes first."""
        trainer, started = self.trainer, time.perf_counter()
        while True:
            trainer.train_step()
            is_due = trainer.step in self._checkpoints or time.perf_counter() - started > seconds
            if is_due or trainer.step % _STEPS_BETWEEN_CHECKS == 0:
                self.training.tokens = trainer.tokens
                self._check_finite("loss", trainer.loss_sum())
            if is_due:
                break
        self.training.step_seconds += time.perf_counter() - started
        if trainer.step in self._checkpoints:
            self._validate()

    def checkpoint(self) -> bytes:
        state = self.trainer.state() | {f"best.{k}": v for k, v in self.best_weights.items()}
        return tensors.to_bytes(state, self.training.model_dump_json())

    def restore(self, checkpoint: bytes) -> None:
        state, note = tensors.from_bytes(checkpoint)
        self.trainer.restore(state)
        self.best_weights = tensors.under("best.", state)
        self.training = Training.model_validate_json(note)

    def _validate(self) -> None:
        trainer, curve = self.trainer, self.training.curve
        likelihood = negative_log_likelihoods(trainer.model, self._valid).sum()
        self._check_finite("validation loss", likelihood)
        sums = np.array([likelihood, len(self._valid.target.tokens)])
        perplexity = float(aggregate.perplexity(sums))
        # Perplexity chooses the weights, since it does not depend on the beam.
        if all(perplexity < point.valid_perplexity for point in curve):
            self.best_weights = tensors.copy_to_host(trainer.model.state_dict())
            self.training.best_step = trainer.step
        sample = self._data.valid.spread(GREEDY_SENTENCES)
        greedy = translate([trainer.model], self._vocabulary, sample.source, 1, replace=False)
        curve.append(
            CurvePoint(
                checkpoint=self._checkpoints[trainer.step],
                step=trainer.step,
                epoch=trainer.step / trainer.order.steps_per_epoch,
                loss=trainer.take_mean_loss(),
                valid_perplexity=perplexity,
                valid_greedy_bleu=bleu([*greedy], sample.target, self._data.bleu_tokenizer).score,
            )
        )

    def _check_finite(self, what: str, loss: float) -> None:
        if not math.isfinite(loss):
            raise Diverged(
                f"The {what} was {loss} by step {self.trainer.step}. "
                "Lower learning_rate or clip_norm."
            )
