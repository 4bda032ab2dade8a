"""Forced decoding of references: their likelihood, and where attention goes meanwhile."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from study.data.tokenizer import PAD
from study.data.tokens import TokenPairs
from study.nmt.batches import Batch, scoring_batches
from study.nmt.devices import without_tf32
from study.nmt.kernels.loss import cross_entropy
from study.nmt.kernels.scope import fast_kernels
from study.nmt.models.interface import Decoded, Model

Weights = NDArray[np.float32]
_ROWS_AT_ONCE = 512  # since a whole batch's logits take gigabytes with a large vocabulary


class Forced(NamedTuple):
    loss: Tensor  # summed over tokens
    log_probability_BT: Tensor  # 0 at padding, and without a gradient
    decoded: Decoded


def decode_references(model: Model, batch: Batch, need_weights: bool = False) -> Decoded:
    steps_T = torch.arange(batch.previous_BT.shape[1], device=model.device)
    memory, state = model.encode(batch.source_BS)
    return model.decode(batch.previous_BT, steps_T, memory, state, need_weights=need_weights)


@fast_kernels()
def teacher_force(
    model: Model, batch: Batch, smoothing: float = 0.0, need_weights: bool = False
) -> Forced:
    decoded = decode_references(model, batch, need_weights)
    outputs_RH, target_R = decoded.outputs_NTH.flatten(0, 1), batch.target_BT.flatten()
    layer = model.output_weight, model.output_bias
    if (real_R := batch.real_R) is None:
        loss, flat = cross_entropy(outputs_RH, *layer, target_R, smoothing, target_R != PAD)
    else:
        loss, log_probability_R = cross_entropy(
            outputs_RH.index_select(0, real_R), *layer, target_R.take(real_R), smoothing
        )
        flat = log_probability_R.new_zeros(len(target_R)).index_copy_(0, real_R, log_probability_R)
    return Forced(loss, flat.view_as(batch.target_BT), decoded)


@torch.inference_mode()
@without_tf32()
def negative_log_likelihoods(model: Model, pairs: TokenPairs) -> NDArray[np.float64]:
    model.eval()
    totals = np.zeros(len(pairs.source))
    for rows, batch in scoring_batches(pairs, model.device):
        totals[rows] = -teacher_force(model, batch).log_probability_BT.sum(1).cpu().numpy()
    return totals


@torch.inference_mode()
@without_tf32()
def validate(model: Model, pairs: TokenPairs) -> tuple[float, float]:
    """The summed negative log-likelihood, and the share of tokens that the model ranks first."""
    model.eval()
    totals, correct = np.zeros(len(pairs.source)), 0
    for rows, batch in scoring_batches(pairs, model.device):
        forced = teacher_force(model, batch)
        totals[rows] = -forced.log_probability_BT.sum(1).cpu().numpy()
        outputs_RH = forced.decoded.outputs_NTH.flatten(0, 1)
        layer = model.output_weight, model.output_bias
        likeliest = [
            nn.functional.linear(each, *layer).argmax(1) for each in outputs_RH.split(_ROWS_AT_ONCE)
        ]
        target_R = batch.target_BT.flatten()
        correct += int(((torch.cat(likeliest) == target_R) & (target_R != PAD)).sum())
    return float(totals.sum()), correct / len(pairs.target.tokens)


def attention_weights(model: Model, pairs: TokenPairs) -> Iterator[Weights]:
    """The T by S weights of each pair, in no particular order."""
    model.eval()
    source_lengths, target_lengths = pairs.source.lengths, pairs.target.lengths
    for rows, batch in scoring_batches(pairs, model.device):
        for row, weights_TS in zip(rows, _weights(model, batch).cpu().numpy(), strict=True):
            yield weights_TS[: target_lengths[row], : source_lengths[row]]


@torch.inference_mode()
@without_tf32()
@fast_kernels()
def _weights(model: Model, batch: Batch) -> Tensor:
    weights_BTS = decode_references(model, batch, need_weights=True).weights_NTS
    assert weights_BTS is not None
    return weights_BTS
