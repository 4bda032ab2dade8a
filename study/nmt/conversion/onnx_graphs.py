"""Any model as two ONNX graphs, traced through its interface: the encoder and a decoding step."""

import logging
import tempfile
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from study import user_code
from study.data.tokenizer import END, START
from study.errors import InputError
from study.nmt.conversion.onnx_output import OutputLayer
from study.nmt.decoding.beam import most_attended
from study.nmt.kernels.layout import BeamLayout
from study.nmt.models.interface import Model, select_rows

ENCODER, DECODER = "encoder.onnx", "decoder.onnx"
_MOST_BYTES_IN_A_GRAPH = 1 << 30  # protobuf holds 2 GiB, and folding constants adds some


class _Encoder(nn.Module):
    """Gives each distinct tensor of the memory, and the state."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model
        memory, _ = model.encode(torch.full((2, 3), END))
        identities = [*dict.fromkeys(map(id, memory))]
        self.places = [identities.index(id(part)) for part in memory]

    def forward(self, source_BS: Tensor) -> tuple[Tensor, ...]:
        memory, state = self.model.encode(source_BS)
        distinct = dict(zip(self.places, memory, strict=True)).values()
        return tuple(part.clone() for part in (*distinct, *state))  # each output needs a name


class _Step(nn.Module):
    """Each hypothesis' K likeliest tokens. It also selects rows, which spares Python the work."""

    def __init__(self, encoder: _Encoder, output: OutputLayer) -> None:
        super().__init__()
        self.model, self.places, self.output = encoder.model, encoder.places, output

    def forward(
        self,
        tokens_N: Tensor,
        step_1: Tensor,
        beam_K: Tensor,
        parents_N: Tensor,
        grid_BW: Tensor,
        slots_N: Tensor,
        source_BS: Tensor,
        memory: tuple[Tensor, ...],
        state: tuple[Tensor, ...],
    ) -> tuple[Tensor, ...]:
        """A graph takes only tensors, so the beam's size and its grid's come as shapes."""
        layout = BeamLayout(grid_BW.shape[0], grid_BW.shape[1], slots_N)
        outputs_N1H, state, weights_N1S, _ = self.model.decode(
            tokens_N[:, None],
            step_1,
            tuple(memory[place] for place in self.places),
            select_rows(state, parents_N),
            layout=layout,
            need_weights=bool(self.model.settings.replace_unknown),
        )
        attended_N = tokens_N * 0
        if weights_N1S is not None:
            attended_N = most_attended(weights_N1S[:, 0], source_BS, layout)
        return *self.output(outputs_N1H[:, 0], beam_K.shape[0]), attended_N, *state


@torch.no_grad()
def write_graphs(
    model: Model, banned: Collection[int], left_out: Collection[int], folder: Path, int8: bool
) -> None:
    """Neither the banned tokens nor those left out are written. The latter get no score at all."""
    encoder = _Encoder(model).eval()
    step = _Step(encoder, OutputLayer(model, banned, left_out)).eval()
    # Whatever differs between two examples is dynamic.
    one, other = _example(encoder, step, 2, 5, 3, 2), _example(encoder, step, 3, 7, 4, 3)
    memory, state = (
        [f"{name}_{number}" for number in range(len(parts))]
        for name, parts in zip(("memory", "state"), one[-2:], strict=True)
    )
    is_large = sum(weight.nbytes for weight in model.parameters()) > _MOST_BYTES_IN_A_GRAPH
    program = _trace(encoder, one[6:7], other[6:7], ["source"], memory + state)
    _save(program, folder / ENCODER, int8, is_large)
    inputs = ["tokens", "step", "beam", "parents", "grid", "slots", "source", *memory, *state]
    outputs = ["scores", "next_tokens", "end_scores", "attended", *(f"next_{n}" for n in state)]
    _save(_trace(step, one, other, inputs, outputs), folder / DECODER, int8, is_large)


_Inputs = tuple[Tensor | tuple[Tensor, ...], ...]


def _example(
    encoder: _Encoder, step: _Step, sentences: int, length: int, beam: int, steps: int
) -> _Inputs:
    """The inputs of a step, after so many. No two of its sizes are equal by chance."""
    source_BS, grid_BW = torch.full((sentences, length), END), torch.zeros(sentences, length + 4)
    parts, count = encoder(source_BS), len(set(encoder.places))
    memory, state = parts[:count], parts[count:]
    for number in range(steps * sentences + 1):
        slots_N = torch.arange(sentences * length + 1 + number)
        inputs = slots_N * 0 + START, torch.tensor([number]), torch.zeros(beam), slots_N * 0
        given, state = state, step(*inputs, grid_BW, slots_N, source_BS, memory, state)[4:]
    return *inputs, grid_BW, slots_N, source_BS, memory, tuple(part.clone() for part in given)


def _trace(
    module: nn.Module, one: _Inputs, other: _Inputs, inputs: list[str], outputs: list[str]
) -> "torch.onnx.ONNXProgram":
    shapes: Any = torch.export.AdditionalInputs()
    shapes.add(one)
    shapes.add(other)
    try:
        with _quietly():
            traced = torch.export.export(module, one, dynamic_shapes=shapes)
            program = torch.onnx.export(
                traced, input_names=inputs, output_names=outputs, optimize=False, verbose=False
            )
    except Exception as error:
        if not any(map(user_code.is_users, module.modules())):
            raise
        cause = user_code.describe(error) or str(error)
        raise InputError(
            f"its own module cannot be traced for ONNX: {cause.strip().splitlines()[0]:.300}. It "
            "may not branch on a tensor's values, or turn a size into a Python number. Change "
            "that, or export without --format."
        ) from None
    assert program is not None
    for node in program.model.graph:
        node.metadata_props.clear()  # they hold this machine's paths
    return program


def _save(program: "torch.onnx.ONNXProgram", path: Path, int8: bool, is_large: bool) -> None:
    """Constants are folded, so that each product has one weight. The operators stay standard.

    A large model's weights go in a file beside the graph.
    """
    import onnxruntime

    with tempfile.TemporaryDirectory() as scratch:
        traced, folded = Path(scratch, "traced.onnx"), Path(scratch, path.name) if int8 else path
        program.save(traced, external_data=is_large)
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath, options.log_severity_level = str(folded), 3
        if is_large:
            key = "session.optimized_model_external_initializers_file_name"
            options.add_session_config_entry(key, f"{path.name}.data")
        onnxruntime.InferenceSession(traced, options, providers=["CPUExecutionProvider"])
        if int8:
            from onnxruntime.quantization import quantize_dynamic

            # Without VNNI, sums of products of full 8-bit weights overflow.
            rules = {
                "per_channel": True,
                "reduce_range": True,
                "use_external_data_format": is_large,
            }
            with _quietly():
                quantize_dynamic(folded, path, ["MatMul", "LSTM"], **rules)


@contextmanager
def _quietly() -> Iterator[None]:
    before = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
