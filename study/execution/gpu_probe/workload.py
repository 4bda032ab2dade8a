"""The work that a probe measures: a config, on the corpus' own batches."""

from typing import NamedTuple

import numpy as np

from study.data.pairs import Pairs
from study.data.tokens import TokenPairs
from study.lines import LINES_AT_ONCE
from study.nmt.batches import Rows
from study.nmt.checks.card import Shape, Workload
from study.nmt.decoding.translation import Search
from study.nmt.training.buckets import bucketed_shape
from study.nmt.training.order import TrainingOrder
from study.planning.estimate import USUAL_EPOCHS
from study.prepare.inputs import TrialData
from study.spec.settings import Settings
from study.store.texts import SAMPLE_PAIRS
from study.trial.convergence import FEWEST_UPDATES
from study.user_code import Sources

_MOST_BATCHES = 5000  # that are looked at
_LONGEST_SOURCES = LINES_AT_ONCE // 4  # which fill a batch of beam search


class Training(NamedTuple):
    workload: Workload
    updates: int  # the fewest that it is likely to take
    captures: int  # that it would need


def training_of(
    settings: Settings, sources: Sources, data: TrialData, device: str, scale: float = 1
) -> Training:
    """An epoch is `scale` times as long as the data's, if that is only a sample."""
    vocabulary, train = data.training.vocabulary, data.training.train
    order = TrainingOrder(train, settings.batch_tokens, 1)
    batches = map(order.rows, range(min(order.steps_per_epoch, _MOST_BATCHES)))
    shapes = {_shape_of(train, rows) for rows in batches}
    # The longest sentences may lie in batches that were not looked at.
    source, target = (int(side.lengths.max()) for side in (train.source, train.target))
    longest = max(1, settings.batch_tokens // target), source, target
    largest = max(shapes, key=lambda s: s[0] * (s[1] + s[2])), max(shapes, key=np.prod)
    lines = Pairs.joined(data.evaluation.sets.values()).source
    replaces, ratio = bool(settings.replace_unknown), data.training.length_ratio
    workload = Workload(
        settings=settings,
        sources=sources,
        vocabulary=(type(vocabulary), vocabulary.model),
        sample=train.spread(SAMPLE_PAIRS),
        largest_batches=[*{longest, *largest}],
        longest_sources=sorted(lines, key=len)[-_LONGEST_SOURCES:],
        search=Search(settings.beam_size, replaces, ratio, settings.length_penalty),
        device=device,
    )
    updates = settings.most_updates(epoch := round(order.steps_per_epoch * scale))
    if settings.epochs == "auto":
        updates = min(updates, max(FEWEST_UPDATES, USUAL_EPOCHS[0] * epoch))
    # The end of a warm-up changes the step, which is then captured anew.
    captures = len({*map(bucketed_shape, shapes)}) * (2 if settings.warmup_updates else 1)
    return Training(workload, updates, captures)


def _shape_of(pairs: TokenPairs, rows: Rows) -> Shape:
    source, target = (int(side.lengths_of(rows).max()) for side in (pairs.source, pairs.target))
    return len(rows), source, target
