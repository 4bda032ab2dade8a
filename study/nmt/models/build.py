"""From settings to a model: the one place that knows which architectures there are."""

from collections.abc import Mapping

import torch
from torch import Tensor

from study.nmt.models.interface import Model
from study.nmt.models.rnn.model import RNNModel
from study.nmt.models.transformer.model import TransformerModel
from study.nmt.models.user_modules import allow
from study.spec.settings import Settings

__all__ = ["allow", "load_model", "new_model"]


def _build(settings: Settings, vocab_size: int) -> Model:
    return (RNNModel if settings.architecture == "rnn" else TransformerModel)(settings, vocab_size)


def new_model(settings: Settings, vocab_size: int, seed: int) -> Model:
    with torch.random.fork_rng(devices=[]):  # the user's own modules draw their first weights here
        torch.default_generator.manual_seed(seed)
        model = _build(settings, vocab_size)
    model.initialize(seed)
    return model


def load_model(settings: Settings, weights: Mapping[str, Tensor], device: str) -> Model:
    model = _build(settings, len(weights["output_bias"]))
    model.load_state_dict(weights)
    return model.to(device).eval()
