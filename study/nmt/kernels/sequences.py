"""A recurrent layer over whole sequences, in one call of torch's fused RNN and without packing.

A layer's bias is the weight of one more input, which is 1 at real tokens and 0 at padding. A zero
state then stays zero through padding, so a sentence's padding is simply read first.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from study.nmt import devices
from study.nmt.kernels import onnx_rnn
from study.nmt.kernels.products import ALIGNMENT, compute_dtype
from study.nmt.kernels.scope import current_scope, once_per_scope

# (h, c) for an LSTM and (h,) for a GRU, each of shape NH.
CellState = tuple[Tensor, ...]


def run(rnn: nn.RNNBase, inputs_NTE: Tensor, state: CellState) -> tuple[Tensor, CellState]:
    """The output at each step, and the last state."""
    if torch.compiler.is_exporting():
        return onnx_rnn.run(rnn, inputs_NTE, state)
    return _fused_rnn(rnn, inputs_NTE, state, None)


def read(
    rnn: nn.RNNBase, inputs_BSE: Tensor, mask_B1S: Tensor, backwards: bool
) -> tuple[Tensor, CellState]:
    """As `run`, from a zero state, for padded sentences. The outputs are in the inputs' order."""
    if torch.compiler.is_exporting():
        return onnx_rnn.run(rnn, inputs_BSE, (), mask_B1S.sum((1, 2)), backwards)
    real_BS1 = _padding_first(mask_B1S)
    if backwards:
        outputs_BSH, last = _fused_rnn(rnn, inputs_BSE.flip(1), (), real_BS1)
        return outputs_BSH.flip(1), last
    there_BS, back_BS = _rotations(mask_B1S)
    outputs_BSH, last = _fused_rnn(rnn, _permute(inputs_BSE, there_BS, back_BS), (), real_BS1)
    return _permute(outputs_BSH, back_BS, there_BS), last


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


def _permute(values_BSH: Tensor, rows_BS: Tensor, inverse_BS: Tensor) -> Tensor:
    if current_scope() is None or not values_BSH.requires_grad:
        return _take_rows(values_BSH, rows_BS)
    permuted_BSH: Tensor = _Permute.apply(values_BSH, rows_BS, inverse_BS)
    return permuted_BSH


class _Permute(torch.autograd.Function):
    """The way back is the inverse permutation, where autograd would add rows to zeros."""

    @staticmethod
    def forward(ctx: Any, values_BSH: Tensor, rows_BS: Tensor, inverse_BS: Tensor) -> Tensor:
        ctx.inverse_BS = inverse_BS
        return _take_rows(values_BSH, rows_BS)

    @staticmethod
    def backward(ctx: Any, gradient_BSH: Tensor) -> tuple[Tensor, None, None]:
        return _take_rows(gradient_BSH, ctx.inverse_BS), None, None


def _take_rows(values_BSH: Tensor, rows_BS: Tensor) -> Tensor:
    return values_BSH.flatten(0, 1).index_select(0, rows_BS.flatten()).view(values_BSH.shape)


def _fused_rnn(
    rnn: nn.RNNBase, inputs_NTE: Tensor, state: CellState, real_NT1: Tensor | None
) -> tuple[Tensor, CellState]:
    is_lstm, dtype = isinstance(rnn, nn.LSTM), compute_dtype(inputs_NTE)
    needs_cast = devices.is_gpu(inputs_NTE) and dtype == torch.bfloat16
    if is_lstm or needs_cast:  # autocast would cast after choosing a kernel that some CPUs lack
        inputs_NTE = inputs_NTE.to(dtype)
    ones = ALIGNMENT - inputs_NTE.shape[-1] % ALIGNMENT if needs_cast else 1
    inputs_NTE = pad(inputs_NTE, (0, ones), value=1.0)
    if real_NT1 is not None:
        inputs_NTE = inputs_NTE * real_NT1
    first = [part[None].to(inputs_NTE.dtype).contiguous() for part in state]
    if not first:
        first = [inputs_NTE.new_zeros(1, inputs_NTE.shape[0], rnn.hidden_size)] * (1 + is_lstm)
    if needs_cast:
        outputs_NTH, *last = _outside_autocast(rnn, inputs_NTE, first)
    elif is_lstm:
        outputs_NTH, last = rnn(inputs_NTE, tuple(first))
    else:
        outputs_NTH, *last = rnn(inputs_NTE, first[0])
    return outputs_NTH, tuple(part.squeeze(0) for part in last)


def _outside_autocast(
    rnn: nn.RNNBase, inputs_NTE: Tensor, first: list[Tensor]
) -> tuple[Tensor, ...]:
    """In the inputs' type. Autocast would give cuDNN fp16, in which small gradients become zero.

    cuDNN reads weights from one buffer: the input's, the state's, and two biases, here zero.
    Given any other layout, torch warns and copies them at each call.
    """
    input_weight, state_weight = rnn.parameters()
    gates = len(state_weight)
    padded = pad(input_weight, (0, inputs_NTE.shape[-1] - input_weight.shape[1]))
    parts = [padded.flatten(), state_weight.flatten(), state_weight.new_zeros(2 * gates)]
    views = torch.cat(parts).to(inputs_NTE.dtype).split([len(part) for part in parts])
    weights = [view.view(gates, -1) for view in views[:2]]
    # No biases, one layer, no dropout, the module's mode, one direction, and the batch first.
    options = False, 1, 0.0, rnn.training, False, True
    with torch.autocast(inputs_NTE.device.type, enabled=False):
        if isinstance(rnn, nn.LSTM):
            return torch.lstm(inputs_NTE, first, weights, *options)
        return torch.gru(inputs_NTE, first[0], weights, *options)
