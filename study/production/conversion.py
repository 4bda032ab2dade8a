"""A trial's model in another runtime's format, checked against its own translations and timed."""

import io
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from statistics import fmean

import numpy as np

from study.data.pairs import Pairs
from study.errors import StudyError
from study.metrics import aggregate
from study.metrics.translation import score_set
from study.nmt import tensors
from study.nmt.models.build import allow, load_model
from study.production.model_card import Checked
from study.production.runtimes import Runtime, served_from
from study.production.served.text import TextTranslator
from study.production.trained import TrainedModel
from study.stats.samples import jackknife
from study.user_code import require_trust, sources_for

_TIMED_SENTENCES, _REPEATS = 50, 3
_LEAST_IDENTICAL = 0.95
_MOST_LOSS, _STANDARD_ERRORS = 1.0, 3


@contextmanager
def converted(
    trained: TrainedModel, runtime: Runtime, int8: bool, trust_code: bool
) -> Iterator[Path]:
    """A temporary folder that holds it."""
    record, settings = trained.record, trained.record.task.settings
    runtime.check(settings)
    sources = sources_for(record.task.values.values(), record.task.sources)
    require_trust(sources, "the store", trust_code)
    allow(sources)
    model = load_model(settings, tensors.from_bytes(trained.weights), "cpu")
    # A fine-tuned model also writes tokens that only its parent has seen.
    may_prune = int8 and not trained.data.parent
    targets = trained.corpus.tokens(trained.data).load().target if may_prune else None
    with tempfile.TemporaryDirectory() as folder:
        runtime.write(
            model, trained.vocabulary, int8, Path(folder), trained.data.length_ratio, targets
        )
        yield Path(folder)


def latency_ms(translator: TextTranslator, valid: Pairs) -> float:
    """The mean CPU time for one sentence at a time, each at its fastest of a few tries."""
    lines = valid.spread(_TIMED_SENTENCES).source
    with redirect_stderr(io.StringIO()):  # each try would repeat a line's warning
        seconds = [[_timed(translator, [line])[1] for line in lines] for _ in range(_REPEATS)]
    return 1000 * float(np.min(seconds, axis=0).mean())


def check(trained: TrainedModel, folder: Path, is_exact: bool) -> Checked:
    """`is_exact` is for a form that should give the same lines, apart from near ties."""
    reader, valid = trained.results.reader, trained.corpus.pairs("valid")
    own, statistics = reader.translations(trained.record), reader.statistics(trained.record)
    try:
        translator = served_from(folder)
        lines, seconds = _timed(translator, valid.source)
    except Exception as error:
        raise _failure(f"it raised {type(error).__name__}: {error!s:.300}") from None
    identical = fmean(a == b for a, b in zip(lines, own.hypotheses["valid"], strict=True))
    if is_exact and identical < _LEAST_IDENTICAL:
        raise _failure(f"only {identical:.0%} of its validation lines are the trial's")
    scores, changes = score_set(lines, valid, trained.corpus.info.bleu_tokenizer), {}
    for name, score in (("bleu", aggregate.bleu), ("chrf", aggregate.chrf)):
        after, influences = jackknife(np.array(scores[name].statistics, float), score)
        before, own_influences = jackknife(statistics[f"valid_{name}"], score)
        changes[name], error_of_change = after - before, np.linalg.norm(influences - own_influences)
        if before - after > _MOST_LOSS + _STANDARD_ERRORS * error_of_change:
            raise _failure(f"its valid_{name} is {after:.2f}, against the trial's {before:.2f}")
    size = sum(path.stat().st_size for path in folder.iterdir()) / 1e6
    rate = len(lines) / max(seconds, 1e-9)
    return Checked(identical, changes["bleu"], latency_ms(translator, valid), rate, size)


def _timed(translator: TextTranslator, lines: Sequence[str]) -> tuple[list[str], float]:
    started = time.process_time()
    return [*translator.translate(lines)], time.process_time() - started


def _failure(cause: str) -> StudyError:
    return StudyError(
        f"The export failed its check, and nothing was written: {cause}. "
        "Leave out --int8 if you gave it, or else --format."
    )
