"""Batches of sentences of like length."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from study.data.tokens import TokenPairs
from study.data.vocabulary import PAD, START

Rows = NDArray[np.int64]
SCORING_TOKENS = 2048


class Batch(NamedTuple):
    source_BS: Tensor
    previous_BT: Tensor
    target_BT: Tensor
    real_R: Tensor  # where the flattened target is not padding; found here so a GPU need not wait


def make_batch(pairs: TokenPairs, rows: Rows, device: torch.device) -> Batch:
    target_BT = pairs.target.padded(rows)
    previous_BT = np.roll(target_BT, 1, axis=1)
    previous_BT[:, 0] = START
    arrays = pairs.source.padded(rows), previous_BT, target_BT, np.flatnonzero(target_BT != PAD)
    return Batch(*(torch.from_numpy(array).to(device, non_blocking=True) for array in arrays))


def batch_boundaries(sorted_lengths: NDArray[np.int64], tokens: int) -> list[int]:
    """Where to cut, so that a padded batch has at most `tokens`, or else one sentence."""
    cuts = [0]
    while (first := cuts[-1]) < len(sorted_lengths):
        lengths = sorted_lengths[first : first + tokens // sorted_lengths[first]]
        fitting = np.count_nonzero(lengths * np.arange(1, len(lengths) + 1) <= tokens)
        cuts.append(first + max(1, int(fitting)))
    return cuts


def by_length(lengths: NDArray[np.int64], tokens: int) -> list[Rows]:
    order = np.argsort(lengths, kind="stable")
    return np.split(order, batch_boundaries(lengths[order], tokens)[1:-1]) if len(order) else []


def scoring_batches(pairs: TokenPairs, device: torch.device) -> Iterator[tuple[Rows, Batch]]:
    for rows in by_length(np.maximum(pairs.source.lengths, pairs.target.lengths), SCORING_TOKENS):
        yield rows, make_batch(pairs, rows, device)
