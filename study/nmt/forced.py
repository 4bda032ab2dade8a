"""Forced decoding of references: their likelihood, and where attention goes meanwhile."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from study.data.tokens import TokenPairs
from study.data.vocabulary import END
from study.nmt.batches import Batch, scoring_batches
from study.nmt.loss import cross_entropy
from study.nmt.model import Model
from study.nmt.objective import teacher_force

Weights = NDArray[np.float32]


class ReadOuts(NamedTuple):
    """Three T by S views of one pair. The last row and column belong to the end marks."""

    attention: Weights
    shifted: Weights
    posterior: Weights


@torch.inference_mode()
def negative_log_likelihoods(model: Model, pairs: TokenPairs) -> NDArray[np.float64]:
    model.eval()
    totals = np.zeros(len(pairs.source))
    for rows, batch in scoring_batches(pairs, model.device):
        totals[rows] = -teacher_force(model, batch).log_probability_BT.sum(1).cpu().numpy()
    return totals


@torch.inference_mode()
def attention_weights(model: Model, pairs: TokenPairs) -> Iterator[Weights]:
    """The T by S weights of each pair, in no particular order."""
    model.eval()
    source_lengths, target_lengths = pairs.source.lengths, pairs.target.lengths
    for rows, batch in scoring_batches(pairs, model.device):
        state, reader = model.start(batch.source_BS)
        model.decode(batch.previous_BT, state, reader)
        for row, weights_TS in zip(rows, reader.take_weights().cpu().numpy(), strict=True):
            yield weights_TS[: target_lengths[row], : source_lengths[row]]


@torch.inference_mode()
def read_outs(model: Model, pairs: TokenPairs) -> list[ReadOuts]:
    model.eval()
    source_lengths, target_lengths = pairs.source.lengths, pairs.target.lengths
    found = {}
    for rows, batch in scoring_batches(pairs, model.device):
        views = [view_BTS.cpu().numpy() for view_BTS in _read_out(model, batch)]
        for place, row in enumerate(rows):
            found[row] = ReadOuts(
                *(view[place, : target_lengths[row], : source_lengths[row]] for view in views)
            )
    return [found[row] for row in sorted(found)]


def _read_out(model: Model, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
    # How many steps pass before a query has seen the token that a step predicts.
    shift = 1 if model.settings.decoder == "luong" else 2
    (sentences, source_length), steps = batch.source_BS.shape, batch.target_BT.shape[1]
    previous_BT = torch.nn.functional.pad(batch.previous_BT, (0, shift), value=END)
    state, reader = model.start(batch.source_BS)
    assert reader.source is not None
    each_state_NH = reader.source.states.tensor.flatten(0, 1)
    owner_N = torch.arange(sentences, device=model.device).repeat_interleave(source_length)
    likelihoods = []
    for step in range(steps + shift):
        previous_B1 = previous_BT[:, step, None]
        if step < steps:
            # The same step once for each source position, with that state alone as its context.
            outputs_N1H, _ = model.decode(
                previous_B1[owner_N], state.select(owner_N), each_state_NH.view_as
            )
            target_N = batch.target_BT[owner_N, step]
            _, likelihood_N = cross_entropy(
                outputs_N1H[:, 0], model.output_weight, model.output_bias, target_N, 0.0
            )
            likelihoods.append(likelihood_N.view(sentences, source_length))
        _, state = model.decode(previous_B1, state, reader)
    weights_BTS = reader.take_weights()
    attention_BTS = weights_BTS[:, :steps]
    posterior_BTS = (attention_BTS.log() + torch.stack(likelihoods, dim=1)).softmax(-1)
    return attention_BTS, weights_BTS[:, shift:], posterior_BTS
