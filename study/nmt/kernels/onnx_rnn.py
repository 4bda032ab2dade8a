"""A recurrent layer as one ONNX operator. Traced as it is, it would become a slow loop."""

from typing import Any

import torch
from torch import Tensor, nn

# torch's gates, in ONNX's order.
_GATES = {"LSTM": (0, 3, 1, 2), "GRU": (1, 0, 2)}


def run(
    rnn: nn.RNNBase,
    inputs_NTE: Tensor,
    state: tuple[Tensor, ...],
    lengths_N: Tensor | None = None,
    backwards: bool = False,
) -> tuple[Tensor, tuple[Tensor, ...]]:
    """The output at each step, and the last state. An empty state is zero."""
    kind, size = rnn.mode, rnn.hidden_size
    # Not `split`, which ONNX Runtime does not fold: it could then neither pack nor quantize these.
    input_weight, state_weight = (
        torch.cat([weight.narrow(0, gate * size, size) for gate in _GATES[kind]])[None]
        for weight in rnn.parameters()
    )
    bias = torch.cat([input_weight[..., -1], torch.zeros_like(input_weight[..., -1])], -1)
    options: dict[str, Any] = {"hidden_size": size}
    options |= {"direction": "reverse"} if backwards else {}
    options |= {"linear_before_reset": 1} if kind == "GRU" else {}
    (rows, steps, _), parts = inputs_NTE.shape, 2 if kind == "LSTM" else 1
    outputs_T1NH, *last = torch.onnx.ops.symbolic_multi_out(
        kind,
        [
            inputs_NTE.transpose(0, 1),
            input_weight[..., :-1],
            state_weight,
            bias,
            None if lengths_N is None else lengths_N.int(),
            *(part[None] for part in state),
        ],
        options,
        dtypes=[inputs_NTE.dtype] * (1 + parts),
        shapes=[(steps, 1, rows, size), *[(1, rows, size)] * parts],
    )
    return outputs_T1NH.squeeze(1).transpose(0, 1), tuple(part.squeeze(0) for part in last)
