"""A recurrent layer one step at a time, for a decoder that feeds something back.

The columns of a layer's input weight are for an embedding, if the layer takes one, then for the
rest of its input, and last the bias. The embeddings are known, so all are projected at once.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from study.nmt import devices
from study.nmt.kernels import fused_cells, onnx_rnn
from study.nmt.kernels.deduplication import ALL_DISTINCT
from study.nmt.kernels.deferred import defer_gradient, product
from study.nmt.kernels.scope import current_scope, once_per_scope
from study.nmt.kernels.sequences import CellState

# From W x + b, U h and a state to the next state.
Cell = Callable[[Tensor, Tensor, CellState], CellState]


def project_embeddings(rnn: nn.RNNBase, embedded_NTE: Tensor) -> tuple[Tensor, ...]:
    """Each step's share of W x + b, of shape NG."""
    if _is_onnx_operator(rnn):
        return embedded_NTE.unbind(1)
    weight_GE = rnn.get_parameter("weight_ih_l0")[:, : embedded_NTE.shape[-1]]
    scope = current_scope()
    equal_tokens = scope.equal_tokens if scope else ALL_DISTINCT
    project = partial(linear, weight=weight_GE, bias=_bias(rnn))
    return equal_tokens.map(project, embedded_NTE).unbind(1)


def step(
    rnn: nn.RNNBase, cell: Cell, input_NH: Tensor, state: CellState, projected_NG: Tensor | None
) -> CellState:
    """`projected_NG` comes from `project_embeddings`, and is None in the upper layers."""
    if _is_onnx_operator(rnn):
        joined = input_NH if projected_NG is None else torch.cat([projected_NG, input_NH], -1)
        return onnx_rnn.run(rnn, joined[:, None], state)[1]
    scope = current_scope()
    if scope and devices.is_gpu(input_NH):
        return fused_cells.step(rnn, input_NH, state, projected_NG)
    products = _products(rnn, input_NH.shape[-1])
    equal_states = scope.equal_states if scope else ALL_DISTINCT
    if projected_NG is None:
        from_input_NG = products.of_input(input_NH) + _bias(rnn)
    else:  # what is fed to the first layer follows from the state
        from_input_NG = equal_states.map(products.of_input, input_NH) + projected_NG
    return cell(from_input_NG, equal_states.map(products.of_state, state[0]), state)


def _is_onnx_operator(rnn: nn.RNNBase) -> bool:
    """It projects the embedding itself. ONNX Runtime could not quantize a GRU's."""
    return torch.compiler.is_exporting() and rnn.mode == "LSTM"


class _Products(NamedTuple):
    of_input: Callable[[Tensor], Tensor]
    of_state: Callable[[Tensor], Tensor]


@once_per_scope
def _products(rnn: nn.RNNBase, input_size: int) -> _Products:
    input_weight, state_weight = rnn.parameters()
    weights = input_weight[:, -input_size - 1 : -1], state_weight
    return _Products(*(partial(product, right=defer_gradient(w), transposed=True) for w in weights))


@once_per_scope
def _bias(rnn: nn.RNNBase) -> Tensor:
    return rnn.get_parameter("weight_ih_l0")[:, -1].contiguous()
