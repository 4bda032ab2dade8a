"""A config with the user's own modules, tried on a tiny batch before any hour is spent on it."""

import numpy as np
import torch

from study import user_code
from study.data.tokenizer import PAD
from study.errors import InputError
from study.nmt.batches import make_batch
from study.nmt.checks.cases import random_pairs
from study.nmt.decoding.beam import beam_search
from study.nmt.decoding.forced import decode_references
from study.nmt.models.build import allow, new_model
from study.nmt.training.step import TrainingStep
from study.spec.settings import Settings

_SENTENCES, _VOCABULARY = 5, 20


def try_config(settings: Settings, sources: user_code.Sources) -> None:
    allow(sources)
    names = " with ".join(filter(None, (settings.attention, settings.score)))
    with user_code.placing_errors(otherwise=f"{names} failed on a tiny batch"):
        model = new_model(settings, _VOCABULARY, 1)
        pairs = random_pairs(_SENTENCES, 2, 11, _VOCABULARY)
        batch = make_batch(pairs, np.arange(_SENTENCES), torch.device("cpu"))
        TrainingStep(model).loss(batch).backward()
        if not all(w.grad is None or w.grad.isfinite().all() for w in model.parameters()):
            raise InputError(
                f"{names} gives NaN or infinity on a tiny batch. Check its first weights, and any "
                "division, logarithm or square root of zero."
            )
        weights_BTS = decode_references(model.eval(), batch, need_weights=True).weights_NTS
        assert weights_BTS is not None
        if (weights_BTS * (batch.source_BS == PAD)[:, None]).abs().max() > 1e-6:
            raise InputError(
                f"{settings.attention} gives weight to padding, so a translation would depend on "
                "its batch. Make the weights 0 where `mask` is false."
            )
        beam_search([model], batch.source_BS, np.full(_SENTENCES, 3), 2)
