"""Batches padded to one of a few shapes, since a CUDA graph serves only one."""

import numpy as np
import torch

from study.data.tokenizer import END, PAD
from study.data.tokens import TokenPairs
from study.nmt.batches import Batch, Rows, to_batch


def bucket(size: int, per_doubling: int) -> int:
    """Round up to one of so many evenly spaced sizes between each power of two and the next."""
    spacing = max(1, (1 << (size.bit_length() - 1)) // per_doubling)
    return -(-size // spacing) * spacing


def make_bucketed_batch(pairs: TokenPairs, rows: Rows, device: torch.device) -> Batch:
    """An added row has an empty source, so that its softmax is defined, and no target."""
    more_rows = (0, bucket(len(rows), 8) - len(rows))
    source_BS, target_BT = (
        np.pad(
            side, (more_rows, (0, bucket(side.shape[1], 4) - side.shape[1])), constant_values=PAD
        )
        for side in (pairs.source.padded(rows), pairs.target.padded(rows))
    )
    source_BS[len(rows) :, 0] = END
    return to_batch(source_BS, target_BT, device, masked=True)
