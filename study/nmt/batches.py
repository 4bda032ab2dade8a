"""Batches of sentences of like length."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from study.data.tokenizer import PAD, START
from study.data.tokens import TokenPairs, batch_boundaries
from study.nmt.devices import to_device

Rows = NDArray[np.int64]
SCORING_TOKENS = 2048


class Batch(NamedTuple):
    source_BS: Tensor
    previous_BT: Tensor
    target_BT: Tensor
    # Where the flattened target is not padding, listed on the host so that a GPU need not wait.
    # Without it, padding is masked, and no shape depends on the sentences' lengths.
    real_R: Tensor | None


def make_batch(pairs: TokenPairs, rows: Rows, device: torch.device) -> Batch:
    return to_batch(pairs.source.padded(rows), pairs.target.padded(rows), device, masked=False)


def to_batch(
    source_BS: NDArray[np.int64], target_BT: NDArray[np.int64], device: torch.device, masked: bool
) -> Batch:
    previous_BT = np.roll(target_BT, 1, axis=1)
    previous_BT[:, 0] = START
    real_R = None if masked else to_device(np.flatnonzero(target_BT != PAD), device)
    source, previous, target = (to_device(a, device) for a in (source_BS, previous_BT, target_BT))
    return Batch(source, previous, target, real_R)


def by_length(lengths: NDArray[np.int64], tokens: int) -> list[Rows]:
    order = np.argsort(lengths, kind="stable")
    return np.split(order, batch_boundaries(lengths[order], tokens)[1:-1]) if len(order) else []


def scoring_batches(pairs: TokenPairs, device: torch.device) -> Iterator[tuple[Rows, Batch]]:
    for rows in by_length(np.maximum(pairs.source.lengths, pairs.target.lengths), SCORING_TOKENS):
        yield rows, make_batch(pairs, rows, device)
