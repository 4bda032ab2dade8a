"""The time to translate one sentence, measured the same way wherever a trial ran."""

import time
from statistics import fmean, median

from study.data.pairs import Pairs
from study.data.vocabulary import Vocabulary
from study.nmt import devices
from study.nmt.model import Model
from study.nmt.pace import Pace
from study.nmt.translation import translate_chunk

SENTENCES = 12
REPEATS = 3
_PACE = Pace()  # one for the process, so that every trial adds to its knowledge of a quiet core


def latency_ms(model: Model, vocabulary: Vocabulary, valid: Pairs) -> float:
    """On the CPU, since a shared GPU's time cannot be told from its other users'.

    A thread's own CPU time leaves out waiting for a busy node. Neighbours still slow the thread
    down, so each time is scaled by how slow a fixed piece of work was just before and after.
    """
    settings, model = model.settings, model.cpu()
    options = settings.beam_size, bool(settings.replace_unknown)
    sentences = valid.select(row for row, line in enumerate(valid.source) if line).spread(SENTENCES)
    in_paces: list[list[float]] = [[] for _ in sentences.source]
    with devices.threads(1):
        after = _PACE.seconds()
        for row, line in [*enumerate(sentences.source)] * REPEATS:
            started = time.thread_time()
            translate_chunk([model], vocabulary, [line], *options)
            seconds, before, after = time.thread_time() - started, after, _PACE.seconds()
            in_paces[row].append(seconds / max(fmean((before, after)), 1e-9))
    return 1000 * _PACE.quiet_seconds * fmean([*map(median, in_paces)] or [0])
