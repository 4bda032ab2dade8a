"""What one trial needs of a card, and how fast it is there. It runs in a process of its own."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from study.data.tokenizer import END, Vocabulary
from study.data.tokens import TokenPairs
from study.nmt import devices
from study.nmt.batches import Batch, to_batch
from study.nmt.checks import speed
from study.nmt.checks.suite import LIMITS
from study.nmt.checks.updates import capture_error
from study.nmt.decoding.translation import Search, translate_chunk
from study.nmt.models.build import allow, new_model
from study.nmt.training.buckets import bucketed_shape
from study.nmt.training.graphs import CapturedStep
from study.nmt.training.step import TrainingStep
from study.nmt.training.trainer import Trainer
from study.spec.settings import Settings
from study.user_code import Sources

_CHECKED_TOKENS = 600  # few, so that the check needs less memory than the training
_BATCHES = 8  # that are timed, again and again
Shape = tuple[int, int, int]  # a batch's rows, and the lengths of its source and its target


class Workload(NamedTuple):
    settings: Settings
    sources: Sources
    vocabulary: tuple[type[Vocabulary], bytes]
    sample: TokenPairs  # of the training text
    largest_batches: list[Shape]
    longest_sources: list[str]  # that it will translate
    search: Search
    device: str


def disagreement(settings: Settings, device: str) -> str | None:
    """How a captured step differs from the eager one, if it does by more than rounding."""
    error = capture_error(replace(settings, precision="fp32", batch_tokens=_CHECKED_TOKENS), device)
    return None if error <= LIMITS["capture"] else f"a captured step is off by {error:.2g}"


class Card:
    def __init__(self, workload: Workload) -> None:
        allow(workload.sources)
        torch.set_num_threads(1)
        self._load, self._device, self._settings = workload, workload.device, workload.settings
        self._trainer: Trainer | None = None

    def disagreement(self) -> str | None:
        return disagreement(self._settings, self._device)

    def memory(self, cuda_graphs: bool) -> tuple[float, float]:
        """The bytes that a trial's process needs at its peak, and those that the card has."""
        load, settings, device = self._load, self._settings, torch.device(self._device)
        speed.reset_peak_memory(self._device)
        model = new_model(settings, settings.vocab_size, 1).to(device)
        step: Callable[[Batch], None] = TrainingStep(model, capturable=cuda_graphs)
        if cuda_graphs and device.type == "cuda":  # whose memory stays reserved beside all else
            step = CapturedStep(step, device)
        # The first time makes the optimizer's state, and the second any graph.
        for shape in load.largest_batches * 2:
            rows, *lengths = bucketed_shape(shape) if cuda_graphs else shape
            source, target = (np.full((rows, length), END + 1, np.int64) for length in lengths)
            step(to_batch(source, target, device, masked=cuda_graphs))
        # A trial also holds a running mean of its weights.
        mean = sum(weight.nbytes for weight in model.parameters())
        model.output_bias.data[: END + 1] = -1e4  # so that every hypothesis runs to its limit
        kind, pieces = load.vocabulary
        translate_chunk([model], kind(pieces), load.longest_sources, load.search)  # type: ignore[call-arg]
        peak = speed.peak_memory_mb(self._device) * 2**20 + mean
        if device.type == "cpu":
            return peak, float("inf")
        # What is in use beyond torch's own is CUDA's context, which each process has.
        free, total = torch.cuda.mem_get_info(device)
        context = total - free - torch.cuda.memory_reserved(device)
        del model, step
        devices.release_memory(thoroughly=True)
        return peak + context, total

    def warm_up(self, cuda_graphs: bool) -> float:
        """The seconds that the first two batches of a shape take, which with graphs capture it."""
        # A long run spends little time in a warm-up of its attention.
        settings = replace(self._settings, position_warmup=None, sampling_warmup=None)
        settings = replace(settings, updates=10**6)
        trainer = Trainer(
            settings, settings.vocab_size, self._load.sample, 1, self._device, cuda_graphs
        )
        self._trainer, started = trainer, time.perf_counter()
        for _ in range(2):
            self._repeat(trainer)
        return (time.perf_counter() - started) / min(_BATCHES, trainer.order.steps_per_epoch)

    def updates_per_second(self, seconds: float) -> float:
        assert self._trainer is not None
        updates, started = 0, time.perf_counter()
        while not updates or time.perf_counter() - started < seconds:
            updates += self._repeat(self._trainer)
        return updates / (time.perf_counter() - started)

    def _repeat(self, trainer: Trainer) -> int:
        trainer.step = 0
        while trainer.step < min(_BATCHES, trainer.order.steps_per_epoch):
            trainer.train_step()
        trainer.loss_sum()  # waits for the device
        return trainer.step
