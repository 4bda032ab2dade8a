"""A recurrent layer's step on a GPU, in three launches.

CUDA has one kernel for all of a cell's gates, as `nn.LSTMCell` and `nn.GRUCell` use it. An LSTM's
two products are joined into one, and an upper layer's bias is the weight of constant inputs.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from study.nmt.kernels.deferred import defer_gradient, product
from study.nmt.kernels.products import ALIGNMENT, compute_dtype
from study.nmt.kernels.scope import once_per_scope
from study.nmt.kernels.sequences import CellState

_lstm_cell = torch.ops.aten._thnn_fused_lstm_cell.default
_gru_cell = torch.ops.aten._thnn_fused_gru_cell.default


def step(
    rnn: nn.RNNBase, input_NH: Tensor, state: CellState, projected_NG: Tensor | None
) -> CellState:
    """As `steps.step`."""
    weights, ones, zeros = _operands(rnn, input_NH.shape[-1], projected_NG is None)
    rows, dtype = len(input_NH), ones.dtype
    inputs = [input_NH] if projected_NG is not None else [input_NH, ones.expand(rows, -1)]
    if isinstance(rnn, nn.LSTM):
        gates_NG = product(torch.cat([*inputs, state[0]], -1), weights[0], transposed=True)
        known_NG = zeros.expand(rows, -1) if projected_NG is None else projected_NG
        hidden_NH, memory_NH, _ = _lstm_cell(known_NG, gates_NG, state[1].to(dtype))
        return hidden_NH, memory_NH
    if projected_NG is None:
        from_input_NG = product(torch.cat(inputs, -1), weights[0], transposed=True)
    else:
        from_input_NG = product(input_NH, weights[0], transposed=True) + projected_NG
    from_state_NG = product(state[0], weights[1], transposed=True)
    return (_gru_cell(from_input_NG, from_state_NG, state[0].to(dtype))[0],)


class _Operands(NamedTuple):
    weights: list[Tensor]  # for the input and for the state, or an LSTM's for both
    ones: Tensor
    zeros: Tensor


@once_per_scope
def _operands(rnn: nn.RNNBase, input_size: int, needs_bias: bool) -> _Operands:
    input_weight, state_weight = rnn.parameters()
    weights: list[Tensor] = [input_weight[:, -input_size - 1 : -1], state_weight]
    if needs_bias:
        weights[0] = pad(input_weight, (0, ALIGNMENT - 1))
    if isinstance(rnn, nn.LSTM):
        weights = [torch.cat(weights, dim=1)]
    dtype = compute_dtype(state_weight)
    return _Operands(
        [defer_gradient(weight.to(dtype)) for weight in weights],
        state_weight.new_ones(1, ALIGNMENT, dtype=dtype),
        state_weight.new_zeros(1, len(state_weight), dtype=dtype),
    )
