"""A decoding step of one model or several, whose probabilities are averaged."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from study.nmt import devices
from study.nmt.kernels.layout import BeamLayout
from study.nmt.kernels.products import matmul
from study.nmt.models.interface import Model, select_rows

_WORTH_TRANSPOSING = 32  # sentences


class Ensemble:
    def __init__(self, models: Sequence[Model], source_BS: Tensor) -> None:
        self._models = models
        encoded = [model.encode(source_BS) for model in models]
        self._memories = [memory for memory, _ in encoded]
        self._states = [state for _, state in encoded]
        self._output_weights_HV = [model.output_weight.T for model in models]
        # The CPU's products are faster with this layout.
        if len(source_BS) >= _WORTH_TRANSPOSING and not devices.is_gpu(source_BS):
            self._output_weights_HV = [weight.contiguous() for weight in self._output_weights_HV]

    def step(
        self,
        previous_N: Tensor,
        step_1: Tensor,
        layout: BeamLayout,
        normalize: bool,
        need_weights: bool,
    ) -> tuple[Tensor, Tensor | None]:
        """Each next token's score, of shape NV, and the summed attention weights, of shape NS."""
        scores, weights = [], []
        for number, model in enumerate(self._models):
            outputs_N1H, self._states[number], weights_N1S, _ = model.decode(
                previous_N[:, None],
                step_1,
                self._memories[number],
                self._states[number],
                layout=layout,
                need_weights=need_weights,
            )
            weight_HV = self._output_weights_HV[number]
            logits_NV = matmul(outputs_N1H[:, 0], weight_HV, model.output_bias)
            if normalize or len(self._models) > 1:
                torch.log_softmax(logits_NV, -1, out=logits_NV)
            scores.append(logits_NV)
            if weights_N1S is not None:
                weights.append(weights_N1S)
        mean_NV = scores[0]
        if len(scores) > 1:
            mean_NV = torch.stack(scores).logsumexp(0) - math.log(len(scores))
        return mean_NV, torch.cat(weights, dim=1).sum(1) if weights else None

    def keep_hypotheses(self, rows_N: Tensor) -> None:
        self._states = [select_rows(state, rows_N) for state in self._states]

    def keep_sentences(self, sentences_B: Tensor) -> None:
        self._memories = [select_rows(memory, sentences_B) for memory in self._memories]
