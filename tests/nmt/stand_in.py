"""The GPU's code path on the CPU, with stand-ins for CUDA's fused cells and graphs."""

from contextlib import contextmanager, nullcontext
from unittest.mock import Mock, patch

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from study.nmt import devices
from study.nmt.training.graphs import CapturedStep
from study.nmt.training.trainer import Trainer


def _in_full_precision(kernel):
    """As CUDA's cells: operands of one type and two dimensions, and arithmetic in fp32."""

    def run(*given):
        tensors = [value for value in given if isinstance(value, torch.Tensor)]
        (dtype,) = {tensor.dtype for tensor in tensors}
        assert {(tensor.dim(), len(tensor)) for tensor in tensors} == {(2, len(tensors[0]))}
        wide = torch.promote_types(dtype, torch.float32)
        results = kernel(*(v.to(wide) if isinstance(v, torch.Tensor) else v for v in given))
        return tuple(None if result is None else result.to(dtype) for result in results)

    return run


def _lstm(from_input, from_state, memory):
    assert from_input.shape == from_state.shape
    i, f, g, o = (from_input + from_state).chunk(4, 1)
    i, f, g, o = i.sigmoid(), f.sigmoid(), g.tanh(), o.sigmoid()
    memory = f * memory + i * g
    return o * memory.tanh(), memory, torch.cat([i, f, g, o], 1)


def _lstm_backward(to_hidden, to_memory, before, after, gates, has_bias):
    i, f, g, o = gates.chunk(4, 1)
    to_hidden, to_memory = (0 if part is None else part for part in (to_hidden, to_memory))
    to_memory = to_memory + to_hidden * o * (1 - after.tanh() ** 2)
    to_gates = [
        to_memory * g * i * (1 - i),
        to_memory * before * f * (1 - f),
        to_memory * i * (1 - g * g),
        to_hidden * after.tanh() * o * (1 - o),
    ]
    return torch.cat(to_gates, 1), to_memory * f, None


def _gru(from_input, from_state, hidden):
    (r_x, z_x, n_x), (r_h, z_h, n_h) = from_input.chunk(3, 1), from_state.chunk(3, 1)
    r, z = (r_x + r_h).sigmoid(), (z_x + z_h).sigmoid()
    n = (n_x + r * n_h).tanh()
    return (1 - z) * n + z * hidden, torch.cat([r, z, n, hidden, n_h], 1)


def _gru_backward(to_hidden, saved, has_bias):
    r, z, n, hidden, n_h = saved.chunk(5, 1)
    to_n = to_hidden * (1 - z) * (1 - n * n)
    gates = [to_n * n_h * r * (1 - r), to_hidden * (hidden - n) * z * (1 - z)]
    return torch.cat([*gates, to_n], 1), torch.cat([*gates, to_n * r], 1), to_hidden * z, None, None


KERNELS = {
    "_thnn_fused_lstm_cell": _in_full_precision(_lstm),
    "_thnn_fused_lstm_cell_backward_impl": _in_full_precision(_lstm_backward),
    "_thnn_fused_gru_cell": _in_full_precision(_gru),
    "_thnn_fused_gru_cell_backward": _in_full_precision(_gru_backward),
}
_library = torch.library.Library("aten", "IMPL")
for _name, _kernel in KERNELS.items():
    _library.impl(_name, _kernel, "CPU")


@contextmanager
def gpu_path():
    with patch.object(devices, "is_gpu", lambda tensor: True):
        yield


class Graph(TorchDispatchMode):
    """As a CUDA graph: a capture has no effect, and a replay runs on the same memory."""

    replays = 0

    def __init__(self):
        super().__init__()
        self.calls, self.overwritten = [], []

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        keywords = keywords or {}
        assert operation is not torch.ops.aten._local_scalar_dense.default, "read during a capture"
        if operation.is_view or torch.Tag.inplace_view in operation.tags:
            return operation(*arguments, **keywords)
        declared = operation._schema.arguments
        given = dict(zip((argument.name for argument in declared), arguments, strict=False))
        written = [(given | keywords)[a.name] for a in declared if a.alias_info and a.is_write]
        self.overwritten += [(tensor.detach(), tensor.clone()) for tensor in tree_leaves(written)]
        result = operation(*arguments, **keywords)
        if operation.namespace == "aten":  # aliases keep the shapes of this moment
            call = tree_map_only(torch.Tensor, torch.detach, (arguments, keywords, result))
            self.calls.append((operation, *call))
        return result

    @contextmanager
    def capture(self, pool, stream):
        with torch.random.fork_rng([]), self:
            yield
        for tensor, before in reversed(self.overwritten):
            tensor.data.copy_(before)

    def replay(self):
        Graph.replays += 1
        for operation, arguments, keywords, result in self.calls:
            # oneDNN's LSTM keeps what its backward pass needs only where gradients are enabled.
            with torch.set_grad_enabled("mkldnn_rnn_layer" in str(operation)):
                again = operation(*arguments, **keywords)
            for old, new in zip(tree_leaves(result), tree_leaves(again), strict=True):
                if old is not None and old.data_ptr() != new.data_ptr():
                    old.data.copy_(new.detach())


@contextmanager
def graphs_on_the_cpu():
    def runner(trainer):
        step = trainer._update
        if not trainer._cuda_graphs:
            return step
        for group in step.optimizers["optimizer"].param_groups:
            group["capturable"] = True
        return CapturedStep(step, trainer.device)

    with (
        patch.multiple(
            torch.cuda,
            CUDAGraph=Graph,
            graph=Graph.capture,
            device=nullcontext,
            stream=nullcontext,
            Stream=Mock(),
            current_stream=Mock(),
            graph_pool_handle=Mock(),
        ),
        patch("torch.optim.adadelta._get_capturable_supported_devices", lambda **_: ["cpu"]),
        patch.object(Trainer, "_runner", runner),
    ):
        yield
