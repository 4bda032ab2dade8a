"""What training, decoding and export may know of a model.

A model encodes a batch once, and then decodes any number of steps from any state:

    memory, state = model.encode(source_BS)
    outputs_NTH, state, *_ = model.decode(previous_NT, steps_T, memory, state)
    logits_NTV = outputs_NTH @ model.output_weight.T + model.output_bias

The contract for `Memory` and `State`:

- Each is a flat tuple of plain tensors, whose meaning is the model's own. It holds all that
  passes from one call to the next: the modules keep nothing, and change no tensor in place.
- The first dimension of the memory is the sentence, and that of the state is the hypothesis.
  The other dimensions are free, and the state's may grow, as a cache of keys and values does.
- A caller may drop, repeat and reorder the rows of either with `select_rows`. A sentence's
  hypotheses stay together, in the order of the memory's sentences.
- Rows do not affect each other, and neither does padding.
- Decoding T steps in one call gives what T calls of one step give.
- No call reads a value from the device, and shapes follow from shapes alone. So a call can be
  captured as a CUDA graph, or traced.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn

from study.nmt.kernels.layout import BeamLayout
from study.nmt.models.attention import Hard, Local
from study.spec.settings import Settings

Memory = tuple[Tensor, ...]
State = tuple[Tensor, ...]


class Decoded(NamedTuple):
    outputs_NTH: Tensor  # the output layer's input
    state: State  # after the last step
    weights_NTS: Tensor | None = None  # of attention over the source, if asked for
    # With them, in training: the log-probability of hard attention's sample, or the error of
    # local-p's position. It is a sum over any layers and heads.
    training_term_NT: Tensor | None = None


class Step(NamedTuple):
    """One step that was decoded, with a row for each sentence."""

    previous_B1: Tensor
    number_1: Tensor
    memory: Memory
    before: State
    after: State


class Model(nn.Module, ABC):
    # The steps from the one that predicts a token to the first whose query has seen it.
    query_delay: int
    # Whether encoding takes memory that grows with the square of a sentence's length.
    has_self_attention: bool

    def __init__(self, settings: Settings, vocab_size: int) -> None:
        super().__init__()
        self.settings = settings
        self.has_attention = settings.attention != "none"
        self.samples_attention = settings.attention == "hard"  # in training
        self.has_training_term = self.samples_attention or bool(settings.position_loss)
        self.output_bias = nn.Parameter(torch.zeros(vocab_size))

    @property
    def device(self) -> torch.device:
        return self.output_bias.device

    def freeze(self, part: str | None) -> None:
        """An embedding that the encoder shares with the decoder is not the encoder's own."""
        modules = {
            "embeddings": ("source_embedding", "target_embedding"),
            "encoder": ("source_embedding", "encoder", "encoder_norm"),
        }.get(part or "", ())
        for name, module in self.named_children():
            if name in modules:
                module.requires_grad_(False)

    def widen_attention(self, width: Tensor | None) -> None:
        """Until it is given None, local attention reads D from this scalar, and hard is soft."""
        for module in self.modules():
            if isinstance(module, Local):
                module.wider = width
            elif isinstance(module, Hard):
                module.is_warming_up = width is not None

    @property
    @abstractmethod
    def output_weight(self) -> Tensor:
        """Of shape VH. Callers apply the output layer, so that they can join it to the loss."""

    @abstractmethod
    def initialize(self, seed: int) -> None:
        """Draw the first weights, without the global random state."""

    @abstractmethod
    def encode(self, source_BS: Tensor) -> tuple[Memory, State]:
        """From sentences padded on the right. The state has one row for each."""

    @abstractmethod
    def decode(
        self,
        previous_NT: Tensor,
        steps_T: Tensor,
        memory: Memory,
        state: State,
        *,
        layout: BeamLayout | None = None,
        need_weights: bool = False,
        attend_to_N: Tensor | None = None,
    ) -> Decoded:
        """One step after each of the previous tokens, at the target positions `steps_T`.

        Without a `layout`, each sentence has equally many rows. `attend_to_N` gives each row one
        source position that takes all of its attention.
        """

    def outputs_attending_to(self, step: Step, rows_R: Tensor, positions_RW: Tensor) -> Tensor:
        """Of shape RWH: the step's outputs, had all its attention been on each position in turn."""
        rows_N = rows_R.repeat_interleave(positions_RW.shape[1])
        memory, state = select_rows(step.memory, rows_R), select_rows(step.before, rows_N)
        outputs_N1H, *_ = self.decode(
            step.previous_B1[rows_N],
            step.number_1,
            memory,
            state,
            attend_to_N=positions_RW.flatten(),
        )
        return outputs_N1H.view(*positions_RW.shape, -1)


def select_rows(tensors: tuple[Tensor, ...], rows: Tensor) -> tuple[Tensor, ...]:
    """Of a memory or a state. A tensor that stands in it twice is copied once."""
    distinct = {id(tensor): tensor for tensor in tensors}
    selected = {key: tensor.index_select(0, rows) for key, tensor in distinct.items()}
    return tuple(selected[id(tensor)] for tensor in tensors)
