"""Any model as two ONNX graphs, traced through its interface: the encoder and a decoding step."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from study import user_code
from study.data.vocabulary import END, PAD, START
from study.errors import InputError
from study.nmt.models.interface import Model, select_rows

ENCODER, DECODER = "encoder.onnx", "decoder.onnx"
_BLOCKS = 128


class _Encoder(nn.Module):
    """Gives the source, each distinct tensor of the memory, and the state."""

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

    def __init__(self, encoder: _Encoder, banned: Sequence[int]) -> None:
        super().__init__()
        self.model, self.places = encoder.model, encoder.places
        # The vocabulary is padded to whole blocks, with tokens that have no probability.
        weight_VH, bias_V = self.model.output_weight, self.model.output_bias
        spare = len(banned)  # `_likeliest` takes so many more than the beam, however wide
        padding = spare + -(len(bias_V) + spare) % _BLOCKS
        self.weight_HV = nn.functional.pad(weight_VH, (0, 0, 0, padding)).T.contiguous()
        self.bias_V = nn.functional.pad(bias_V, (0, padding), value=-1e30)
        self.bans_V = torch.zeros_like(self.bias_V)
        self.bans_V[[*banned, *range(len(bias_V), len(self.bias_V))]] = -torch.inf
        self.banned_count = len(banned)

    def forward(
        self,
        tokens_N: Tensor,
        step_1: Tensor,
        beam_K: Tensor,
        sentences_N: Tensor,
        parents_N: Tensor,
        source_BS: Tensor,
        memory: tuple[Tensor, ...],
        state: tuple[Tensor, ...],
    ) -> tuple[Tensor, ...]:
        model, distinct = self.model, select_rows(memory, sentences_N)
        outputs_N1H, state, weights_N1S, _ = model.decode(
            tokens_N[:, None],
            step_1,
            tuple(distinct[place] for place in self.places),
            select_rows(state, parents_N),
            need_weights=bool(model.settings.replace_unknown),
        )
        scores_NV = (outputs_N1H[:, 0] @ self.weight_HV + self.bias_V).log_softmax(-1)
        source_NS = source_BS.index_select(0, sentences_N)
        attended_N = source_NS[:, 0] * 0
        if weights_N1S is not None:
            attended_N = (weights_N1S[:, 0] * ((source_NS != PAD) & (source_NS != END))).argmax(-1)
        return *self._likeliest(scores_NV, beam_K.shape[0]), scores_NV[:, END], attended_N, *state

    def _likeliest(self, scores_NV: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """A maximum is far cheaper than top-k, so only the best blocks are searched.

        A block has every 128th token. Each banned token may lead one, hence the further blocks.
        """
        maxima_NB = scores_NV.unflatten(1, (-1, _BLOCKS)).amax(1)
        enough = count + self.banned_count
        blocks_NK = maxima_NB.topk(torch.sym_min(enough, _BLOCKS))[1]
        tokens_NM = (blocks_NK[..., None] + torch.arange(0, len(self.bias_V), _BLOCKS)).flatten(1)
        scores_NM, places_NM = scores_NV.gather(1, tokens_NM).topk(enough)
        tokens_NM = tokens_NM.gather(1, places_NM)
        bans_NM = self.bans_V.index_select(0, tokens_NM.flatten()).view_as(tokens_NM)
        scores_NK, places_NK = (scores_NM + bans_NM).topk(count)
        return scores_NK, tokens_NM.gather(1, places_NK)


@torch.no_grad()
def write_graphs(model: Model, banned: Sequence[int], folder: Path, int8: bool) -> None:
    encoder = _Encoder(model).eval()
    step = _Step(encoder, banned).eval()
    # Whatever differs between two examples is dynamic.
    one, other = _example(encoder, step, 2, 5, 3, 2), _example(encoder, step, 3, 7, 4, 3)
    memory, state = (
        [f"{name}_{number}" for number in range(len(parts))]
        for name, parts in zip(("memory", "state"), one[-2:], strict=True)
    )
    _trace(encoder, one[5:6], other[5:6], ["source"], memory + state, folder / ENCODER)
    inputs = ["tokens", "step", "beam", "sentences", "parents", "source", *memory, *state]
    outputs = ["scores", "next_tokens", "end_scores", "attended", *(f"next_{n}" for n in state)]
    _trace(step, one, other, inputs, outputs, folder / DECODER)
    for name in (ENCODER, DECODER):
        _optimize(folder / name, int8)


_Inputs = tuple[Tensor | tuple[Tensor, ...], ...]


def _example(
    encoder: _Encoder, step: _Step, sentences: int, length: int, beam: int, steps: int
) -> _Inputs:
    """The inputs of a step, after so many. No two of its sizes are equal by chance."""
    source_BS, rows = torch.full((sentences, length), END), sentences * length + 1
    parts, count = encoder(source_BS), len(set(encoder.places))
    memory, state = parts[:count], parts[count:]
    for number in range(steps * sentences + 1):
        first_N = torch.zeros(rows + number, dtype=torch.long)
        inputs = (first_N + START, torch.tensor([number]), torch.zeros(beam), first_N, first_N + 0)
        given, state = state, step(*inputs, source_BS, memory, state)[4:]
    return *inputs, source_BS, memory, tuple(part.clone() for part in given)


def _trace(
    module: nn.Module,
    one: _Inputs,
    other: _Inputs,
    inputs: list[str],
    outputs: list[str],
    path: Path,
) -> None:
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
    program.save(path)


def _optimize(path: Path, int8: bool) -> None:
    """Constants are folded, so that each product has one weight. The operators stay standard."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath, options.log_severity_level = str(path), 3
    onnxruntime.InferenceSession(path.read_bytes(), options, providers=["CPUExecutionProvider"])
    if int8:
        from onnxruntime.quantization import quantize_dynamic

        with _quietly():
            # Without VNNI, sums of products of full 8-bit weights overflow.
            quantize_dynamic(path, path, ["MatMul", "LSTM"], per_channel=True, reduce_range=True)


@contextmanager
def _quietly() -> Iterator[None]:
    before = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
