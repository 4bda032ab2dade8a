"""Training with validation at fixed steps, keeping the best weights."""

import math
import time
from contextlib import nullcontext
from statistics import fmean

import numpy as np

from study.data.tokens import TokenPairs
from study.metrics import aggregate
from study.metrics.translation import bleu
from study.nmt import tensors
from study.nmt.decoding.forced import validate
from study.nmt.decoding.translation import Search, translate
from study.nmt.training import schedules
from study.nmt.training.averaging import WeightAverage
from study.nmt.training.trainer import Trainer
from study.prepare.inputs import TrainingData
from study.spec.settings import Settings
from study.store.records import CurvePoint, Running, TrainingRecord
from study.trial.convergence import (
    VALIDATIONS,
    best_point,
    converged_at,
    end_of_decay,
    validation_steps,
)

GREEDY_SENTENCES = 256
_STEPS_BETWEEN_CHECKS = 25  # of the loss, each of which makes us wait for a GPU


class Diverged(Exception):
    pass


class TrainingLoop:
    def __init__(
        self,
        settings: Settings,
        seed: int,
        data: TrainingData,
        device: str,
        cuda_graphs: bool = False,
    ) -> None:
        self._data, self._vocabulary = data, data.vocabulary
        self._valid = TokenPairs.encode(self._vocabulary, data.valid.source, data.valid.target)
        cuda_graphs = cuda_graphs and device != "cpu"  # where padding would only cost time
        self.trainer = Trainer(
            settings, len(self._vocabulary), data.train, seed, device, cuda_graphs
        )
        if data.first_weights:
            self.trainer.model.load_state_dict(tensors.from_bytes(data.first_weights))
        self.training = TrainingRecord(
            bleu_tokenizer=data.bleu_tokenizer, warmup_steps=self.trainer.warmup.steps
        )
        self.best_weights: tensors.Tensors = {}
        self._recent_loss: float | None = None
        self._is_resumable = settings.schedule == "resumable"
        # A change on the standard schedule would keep released trials from being reused.
        self._follows_accuracy = self._is_resumable or settings.has_parent
        self._is_auto = settings.epochs == "auto"
        self._average = WeightAverage(self.trainer.model, settings) if self._is_resumable else None
        self._plan_validations()

    @property
    def share_done(self) -> float:
        """Under `epochs: auto`, of any cap, until it has converged."""
        return self.trainer.step / self.trainer.total_steps

    @property
    def running(self) -> Running:
        step, scores = self.trainer.step, {"valid_perplexity", "valid_greedy_bleu"}
        last = self.training.curve[-1].model_dump(include=scores) if self.training.curve else {}
        epoch, loss = step / self.trainer.order.steps_per_epoch, self._recent_loss
        return Running(share_done=self.share_done, step=step, epoch=epoch, loss=loss, **last)

    @property
    def decay_start(self) -> int:
        """On the resumable schedule, and else 0."""
        if not self._is_resumable:
            return 0
        return self.trainer.decay_from or schedules.decay_start(self.trainer.total_steps)

    @property
    def shares_states(self) -> bool:
        """Whether a longer training passes through the same weights, up to this one's decay."""
        return self._is_resumable and not self.trainer.warmup.is_cut

    def advance(self, seconds: float) -> None:
        """Train for this long, or up to the next validation or the decay if that comes first."""
        trainer, started = self.trainer, time.perf_counter()
        stops, before = {*self._checkpoints, self.decay_start}, (trainer.loss_sum(), trainer.tokens)
        while True:
            trainer.train_step()
            if self._average:
                self._average.add(trainer.step, is_decaying=trainer.step > self.decay_start)
            is_due = trainer.step in stops or time.perf_counter() - started > seconds
            if is_due or trainer.step % _STEPS_BETWEEN_CHECKS == 0:
                self.training.tokens = trainer.tokens
                self._check_finite("loss", trainer.loss_sum())
            if is_due:
                break
        self.training.step_seconds += time.perf_counter() - started
        self._recent_loss = (trainer.loss_sum() - before[0]) / (trainer.tokens - before[1])
        if trainer.step in self._checkpoints:
            self._validate()
            self._plan_validations()

    def checkpoint(self) -> bytes:
        state = self.trainer.state() | {f"best.{k}": v for k, v in self.best_weights.items()}
        if self._average:
            state |= {f"average.{name}": mean for name, mean in self._average.means.items()}
        return tensors.to_bytes(state, self.training.model_dump_json())

    def can_resume_from(self, training: TrainingRecord, step: int) -> bool:
        """Not if it lies past the point where this training would have begun its decay."""
        if not self._is_auto:
            return True
        # Another version of the stopping rule leaves other validations.
        steps = [*validation_steps(self.trainer.order.steps_per_epoch, step)]
        converged = converged_at(training.curve, training.warmup_steps)
        return [point.step for point in training.curve] == steps and converged in (None, step)

    def restore(self, checkpoint: bytes, training: TrainingRecord) -> None:
        state = tensors.from_bytes(checkpoint)
        self.trainer.restore(state)
        self.best_weights = tensors.under("best.", state)
        if self._average:
            self._average.restore(tensors.under("average.", state))
        self.training = training.scored_with(self._data.bleu_tokenizer)
        self._plan_validations()

    def _plan_validations(self) -> None:
        """The steps to come follow from the curve alone, so a checkpoint need not hold them."""
        trainer, training = self.trainer, self.training
        training.converged = None
        if self._is_auto:
            before_decay = [point for point in training.curve if point.step <= self.decay_start]
            training.converged = False
            if step := converged_at(before_decay, training.warmup_steps):
                epoch = trainer.order.steps_per_epoch
                wanted = end_of_decay([p for p in before_decay if p.step <= step], epoch)
                trainer.decay_from, trainer.total_steps = step, min(wanted, trainer.total_steps)
                training.converged = trainer.total_steps == wanted
        total = trainer.total_steps
        if self._is_resumable:
            steps = [*validation_steps(trainer.order.steps_per_epoch, self.decay_start), total]
        else:  # a run of fewer steps than validations has fewer of them
            steps = [math.ceil(total * n / VALIDATIONS) for n in range(1, VALIDATIONS + 1)]
        self._checkpoints = set(steps)

    def _validate(self) -> None:
        """At the full rate the weights are noisy, and their mean is better. At the end, either."""
        trainer, average = self.trainer, self._average
        loss, points = trainer.take_mean_loss(), []
        if not average or self.share_done == 1:
            points.append(self._score(loss, is_averaged=False))
        if average:
            with average.applied():
                points.append(self._score(loss, is_averaged=True))
        best = self._best_of(self.training.after_warmup + points)
        point = best if best in points else self._best_of(points)
        if point is best and trainer.step >= trainer.warmup.steps:
            with average.applied() if average and point.is_averaged else nullcontext():
                self.best_weights = tensors.copy_to_host(trainer.model.state_dict())
            self.training.best_step = trainer.step
        self.training.curve.append(point)

    def _best_of(self, points: list[CurvePoint]) -> CurvePoint:
        """Not by BLEU, which is noisy and depends on the beam."""
        if self._follows_accuracy:
            return best_point(points)
        return min(points, key=lambda point: point.valid_perplexity)

    def _score(self, loss: float, is_averaged: bool) -> CurvePoint:
        trainer, tokens = self.trainer, len(self._valid.target.tokens)
        likelihood, accuracy = validate(trainer.model, self._valid)
        self._check_finite("validation loss", likelihood)
        greedy_bleu, share_cut = self._translate_greedily()
        return CurvePoint(
            checkpoint=len(self.training.curve) + 1,
            step=trainer.step,
            epoch=trainer.step / trainer.order.steps_per_epoch,
            loss=loss,
            valid_perplexity=float(aggregate.perplexity(np.array([likelihood, tokens]))),
            valid_greedy_bleu=greedy_bleu,
            valid_greedy_cut=share_cut,
            valid_accuracy=accuracy,
            is_averaged=is_averaged,
        )

    def _translate_greedily(self) -> tuple[float, float]:
        """BLEU, and the share of translations that are cut at the limit of length."""
        sample = self._data.valid.spread(GREEDY_SENTENCES)
        search = Search(1, length_ratio=self._data.length_ratio)
        found = list(translate([self.trainer.model], self._vocabulary, sample.source, search))
        scored = bleu([each.text for each in found], sample.target, self._data.bleu_tokenizer)
        return scored.score, fmean(each.is_cut for each in found)

    def _check_finite(self, what: str, loss: float) -> None:
        if not math.isfinite(loss):
            raise Diverged(
                f"The {what} was {loss} by step {self.trainer.step}. "
                "Lower learning_rate or clip_norm."
            )
