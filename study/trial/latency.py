"""The time to translate one sentence, measured the same way wherever a trial ran."""

import time

from study.data.pairs import Pairs
from study.data.vocabulary import Vocabulary
from study.nmt import devices
from study.nmt.model import Model
from study.nmt.translation import translate_chunk

SENTENCES = 12
REPEATS = 3


def latency_ms(model: Model, vocabulary: Vocabulary, valid: Pairs) -> float:
    """On the CPU, since a shared GPU's time cannot be told from its other users'.

    A thread's own CPU time leaves out waiting for a busy node, and the fastest of several
    repeats leaves out passing contention for caches.
    """
    settings, model = model.settings, model.cpu()
    sentences = valid.select(row for row, line in enumerate(valid.source) if line).spread(SENTENCES)
    fastest = [float("inf")] * len(sentences)
    with devices.threads(1):
        for _ in range(REPEATS):
            for row, line in enumerate(sentences.source):
                started = time.thread_time()
                replace = bool(settings.replace_unknown)
                translate_chunk([model], vocabulary, [line], settings.beam_size, replace)
                fastest[row] = min(fastest[row], time.thread_time() - started)
    return 1000 * sum(fastest) / max(1, len(fastest))
