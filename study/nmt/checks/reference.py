"""A model on a device, against the same model on the CPU, in float64 and in plain torch."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.overrides import TorchFunctionMode

from study.data.tokenizer import END, PAD, START
from study.nmt import devices
from study.nmt.batches import Batch, make_batch, to_batch
from study.nmt.checks.cases import random_pairs
from study.nmt.decoding.backpointers import Hypothesis
from study.nmt.decoding.beam import beam_search
from study.nmt.decoding.forced import Forced, decode_references
from study.nmt.models.build import load_model, new_model
from study.nmt.models.interface import Model
from study.nmt.training.objective import Reinforce, position_loss
from study.nmt.training.step import TrainingStep
from study.spec.settings import Settings

_LONGEST = 30
_TRANSLATED, _LONGEST_OUTPUT = 16, 12
# Gradients are made as small as a wide model's. That changes no digit in fp32 or bf16, but in
# fp16 they would become zero.
_LOSS_SCALE = 2.0**-10
_CPU = torch.device("cpu")


class _Choices(TorchFunctionMode):
    """Records a run's samples and discrete choices, or repeats them.

    A near tie would otherwise go either way, and move a gradient far more than rounding does.
    """

    def __init__(self, repeating: "_Choices | None" = None) -> None:
        super().__init__()
        self._made: list[Tensor] = []
        self._to_repeat: Iterator[Tensor] | None = iter(repeating._made) if repeating else None

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function is torch.maximum:
            return torch.where(self._choose(args[0] > args[1]), *args)
        result = function(*args, **(kwargs or {}))
        is_choice = function in (torch.rand, Tensor.argmax, Tensor.long)
        return self._choose(result) if is_choice else result

    def _choose(self, own: Tensor) -> Tensor:
        if self._to_repeat is not None:
            return next(self._to_repeat).to(own.device)
        self._made.append(own)
        return own


class Reference:
    def __init__(self, settings: Settings) -> None:
        """The batch has `settings.batch_tokens`, in sentences of very unlike lengths."""
        # Devices draw dropout's masks differently. Adam's loss is the mean over tokens.
        self._settings = replace(settings, dropout=0.0, optimizer="adam")
        sentences = 2 * settings.batch_tokens // _LONGEST
        self._pairs = random_pairs(sentences, 1, _LONGEST, settings.vocab_size)
        self._rows = np.arange(sentences)
        model = new_model(self._settings, settings.vocab_size, 1)
        generator = torch.Generator().manual_seed(1)
        with torch.no_grad():  # some first weights are zero, which would hide the terms behind them
            for weight in model.parameters():
                weight.add_(torch.randn(weight.shape, generator=generator), alpha=0.02)
        self._weights = {name: weight.clone() for name, weight in model.state_dict().items()}
        self._model, self._choices = model.double(), _Choices()
        torch.manual_seed(1)
        with self._choices:
            self._loss = _plain_loss(self._model, make_batch(self._pairs, self._rows, _CPU))
        (self._loss * _LOSS_SCALE).backward()

    def errors(self, device: str, precision: str) -> dict[str, float]:
        model = load_model(replace(self._settings, precision=precision), self._weights, device)
        return self._training_errors(model.train()) | self._decoding_errors(model.eval())

    @devices.without_tf32()
    def _training_errors(self, model: Model) -> dict[str, float]:
        """Relative errors: of the loss, and of the gradient of the weight where it is worst."""
        batch = make_batch(self._pairs, self._rows, model.device)
        with _Choices(repeating=self._choices):
            loss = TrainingStep(model).loss(batch)
        (loss * _LOSS_SCALE).backward()
        pairs = zip(model.parameters(), self._model.parameters(), strict=True)
        # A scalar's gradient is one sum, which may cancel. It is measured against a typical entry.
        whole = torch.cat(
            [w.grad.flatten() for w in self._model.parameters() if w.grad is not None]
        )
        typical = float(whole.square().mean().sqrt())
        gradients = [
            relative_error(own.grad, exact.grad, floor=0 if exact.dim() else typical)
            for own, exact in pairs
        ]
        return {"loss": relative_error(loss, self._loss), "gradients": float(np.max(gradients))}

    def _decoding_errors(self, model: Model) -> dict[str, float]:
        """In nats a token, so that a near tie counts for little.

        Greedy search's error is how far its tokens fall below the reference's likeliest. Beam
        search's is how far its scores are from the reference's for the same tokens.
        """
        source_BS = self._pairs.source.padded(self._rows[:_TRANSLATED])
        limits_B = np.minimum((source_BS != PAD).sum(1), _LONGEST_OUTPUT)
        with devices.autocast(model.device, model.settings.precision):
            source = devices.to_device(source_BS, model.device)
            greedy, beam = (beam_search([model], source, limits_B, size) for size in (1, 5))
        chosen_BT, best_BT, real_BT = self._score(source_BS, greedy)
        # At its limit, a hypothesis has no choice but to end.
        free_BT = real_BT & (np.arange(real_BT.shape[1]) < limits_B[:, None])
        greedy_error = (best_BT - chosen_BT)[free_BT].mean()
        chosen_BT, _, real_BT = self._score(source_BS, beam)
        scores_B = np.array([hypothesis.score for hypothesis in beam])
        beam_error = np.abs(chosen_BT.mean(1, where=real_BT) - scores_B).mean()
        return {"greedy": float(greedy_error), "beam": float(beam_error)}

    @torch.no_grad()
    def _score(
        self, source_BS: NDArray[np.int64], hypotheses: list[Hypothesis]
    ) -> tuple[NDArray[Any], ...]:
        """At each step: the log-probabilities of the chosen token and the best, and a mask."""
        target_BT = np.full((len(hypotheses), _LONGEST_OUTPUT + 1), PAD)
        for target_T, hypothesis in zip(target_BT, hypotheses, strict=True):
            target_T[: len(hypothesis.tokens) + 1] = [*hypothesis.tokens, END]
        batch = to_batch(source_BS, target_BT, _CPU, masked=True)
        outputs_BTH = decode_references(self._model.eval(), batch).outputs_NTH
        all_BTV = _logits(self._model, outputs_BTH).log_softmax(-1)
        chosen_BT = all_BTV.gather(2, batch.target_BT[..., None])[..., 0]
        all_BTV[..., [PAD, START]] = -torch.inf
        return chosen_BT.numpy(), all_BTV.amax(-1).numpy(), target_BT != PAD


def relative_error(value: Tensor | None, exact: Tensor | None, floor: float = 0) -> float:
    if value is None or exact is None:
        return 0.0 if value is exact else 1.0
    value, exact = value.detach().cpu().double(), exact.detach().cpu().double()
    return float((value - exact).norm() / exact.norm().clamp(min=max(floor, 1e-300)))


def _logits(model: Model, outputs: Tensor) -> Tensor:
    return outputs @ model.output_weight.T + model.output_bias


def _plain_loss(model: Model, batch: Batch) -> Tensor:
    decoded = decode_references(model, batch, model.has_training_term)
    real_BT = batch.target_BT != PAD
    logits_RV, target_R = _logits(model, decoded.outputs_NTH[real_BT]), batch.target_BT[real_BT]
    smoothing = model.settings.label_smoothing
    loss = cross_entropy(logits_RV, target_R, reduction="sum", label_smoothing=smoothing)
    if model.samples_attention:
        log_probability_R = -cross_entropy(logits_RV.detach(), target_R, reduction="none")
        log_probability_BT = loss.new_zeros(real_BT.shape).masked_scatter(
            real_BT, log_probability_R
        )
        loss = loss + Reinforce().double()(Forced(loss, log_probability_BT, decoded), batch)
    elif decoded.training_term_NT is not None:
        loss = loss + position_loss(model.settings, decoded.training_term_NT, batch)
    return loss / len(target_R)
