"""The time to translate one sentence, measured the same way wherever a trial ran."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from statistics import fmean, median

from study.data.pairs import Pairs
from study.data.tokenizer import Vocabulary
from study.nmt import devices
from study.nmt.calibration import Calibration
from study.nmt.decoding.translation import Search, translate_chunk
from study.nmt.models.interface import Model
from study.prepare.inputs import TrainingData

SENTENCES = 12
REPEATS = 3
_CALIBRATION = Calibration()  # one for the process, so that every trial can lower its best time


# Makes a model ready in some runtime, and gives a function that takes one reading there.
Timer = Callable[[Model, TrainingData, Search], AbstractContextManager[Callable[[], float]]]


@contextmanager
def in_pytorch(model: Model, data: TrainingData, search: Search) -> Iterator[Callable[[], float]]:
    yield lambda: latency_ms(model, data.vocabulary, data.valid, search)


def latency_ms(model: Model, vocabulary: Vocabulary, valid: Pairs, search: Search) -> float:
    """On the CPU, since a shared GPU's time cannot be told from its other users'.

    A thread's own CPU time leaves out waiting for a busy node. Neighbours still slow the thread
    down, so each time is scaled by how slow a fixed piece of work was just before and after.
    """
    model = model.cpu()
    sentences = valid.select(row for row, line in enumerate(valid.source) if line).spread(SENTENCES)
    ratios: list[list[float]] = [[] for _ in sentences.source]
    with devices.threads(1):
        after = _CALIBRATION.seconds()
        for row, line in [*enumerate(sentences.source)] * REPEATS:
            started = time.thread_time()
            translate_chunk([model], vocabulary, [line], search)
            seconds = time.thread_time() - started
            before, after = after, _CALIBRATION.seconds()
            ratios[row].append(seconds / max(fmean((before, after)), 1e-9))
    return 1000 * _CALIBRATION.idle_seconds * fmean([*map(median, ratios)] or [0])
