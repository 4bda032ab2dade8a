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


def bucketed_shape(shape: tuple[int, int, int]) -> tuple[int, int, int]:
    """Of a batch's rows, its source and its target."""
    return bucket(shape[0], 8), bucket(shape[1], 4), bucket(shape[2], 4)


def make_bucketed_batch(pairs: TokenPairs, rows: Rows, device: torch.device) -> Batch:
    """An added row has an empty source, so that its softmax is defined, and no target."""
    sides = pairs.source.padded(rows), pairs.target.padded(rows)
    height, *widths = bucketed_shape((len(rows), sides[0].shape[1], sides[1].shape[1]))
    source_BS, target_BT = (
        np.pad(side, ((0, height - len(rows)), (0, width - side.shape[1])), constant_values=PAD)
        for side, width in zip(sides, widths, strict=True)
    )
    source_BS[len(rows) :, 0] = END
    return to_batch(source_BS, target_BT, device, masked=True)
