"""A recurrent layer over whole sequences, in one call of torch's fused RNN and without packing.

A layer's bias is the weight of one more input, which is 1 at real tokens and 0 at padding. A zero
state then stays zero through padding, so a sentence's padding is simply read first.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from study.nmt.kernels.products import compute_dtype
from study.nmt.kernels.scope import once_per_scope

# (h, c) for an LSTM and (h,) for a GRU, each of shape NH.
CellState = tuple[Tensor, ...]


def run(rnn: nn.RNNBase, inputs_NTE: Tensor, state: CellState) -> tuple[Tensor, CellState]:
    """The output at each step, and the last state."""
    return _fused_rnn(rnn, pad(inputs_NTE, (0, 1), value=1.0), state)


def read(
    rnn: nn.RNNBase, inputs_BSE: Tensor, mask_B1S: Tensor, backwards: bool
) -> tuple[Tensor, CellState]:
    """As `run`, from a zero state, for padded sentences. The outputs are in the inputs' order."""
    if backwards:
        inputs_BSE = inputs_BSE.flip(1)
    else:
        inputs_BSE = _take_rows(inputs_BSE, _rotations(mask_B1S)[0])
    inputs_BSE = pad(inputs_BSE, (0, 1), value=1.0) * _padding_first(mask_B1S)
    outputs_BSH, last = _fused_rnn(rnn, inputs_BSE, ())
    if backwards:
        return outputs_BSH.flip(1), last
    return _take_rows(outputs_BSH, _rotations(mask_B1S)[1]), last


@once_per_scope
def _padding_first(mask_B1S: Tensor) -> Tensor:
    return mask_B1S.flip(-1).mT


@once_per_scope
def _rotations(mask_B1S: Tensor) -> tuple[Tensor, Tensor]:
    """The rows, of B·S, that move each sentence's padding to its front, and that move it back."""
    (sentences, _, length), lengths_B1 = mask_B1S.shape, mask_B1S.sum(-1)
    rows_BS = torch.arange(sentences * length, device=mask_B1S.device).view(sentences, length)
    first_B1 = rows_BS[:, :1]
    return first_B1 + (rows_BS + lengths_B1) % length, first_B1 + (rows_BS - lengths_B1) % length


def _take_rows(values_BSH: Tensor, rows_BS: Tensor) -> Tensor:
    return values_BSH.flatten(0, 1).index_select(0, rows_BS.flatten()).view(values_BSH.shape)


def _fused_rnn(rnn: nn.RNNBase, inputs_NTE: Tensor, state: CellState) -> tuple[Tensor, CellState]:
    is_lstm = isinstance(rnn, nn.LSTM)
    if is_lstm:  # autocast would cast after torch has chosen a kernel that some CPUs lack
        inputs_NTE = inputs_NTE.to(compute_dtype(inputs_NTE))
    first = tuple(part[None].to(inputs_NTE.dtype).contiguous() for part in state)
    if is_lstm:
        outputs_NTH, (hidden, memory) = rnn(inputs_NTE, first or None)
        return outputs_NTH, (hidden.squeeze(0), memory.squeeze(0))
    outputs_NTH, hidden = rnn(inputs_NTE, *first)
    return outputs_NTH, (hidden.squeeze(0),)
