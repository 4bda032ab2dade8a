"""Asynchronous successive halving (Li et al. 2020), as a rule for stopping."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence

from study.store.records import Task, TrainingRecord

GRACE_CHECKPOINTS = 2
_KEPT_SHARE = 1 / 3
_FEWEST_PEERS = 3
_CHECKPOINTS = 8  # of a training whose length is known
_UNSCORED = -math.inf  # during the warm-up of local-p or hard attention
# These must first learn where to look, so at a rung they meet only their own kind.
_SLOW_STARTERS = ("local_p", "hard")


class Halving:
    """Rungs stand at checkpoints 2, 4, 8 and so on. At each, the best third so far go on."""

    def __init__(self) -> None:
        self._rungs: dict[tuple[Hashable, int], dict[Hashable, float]] = defaultdict(dict)

    def note(self, trial: Hashable, scores: Sequence[float], group: Hashable = None) -> None:
        """`scores` is the curve so far, higher being better. Noting it twice is harmless."""
        rung = GRACE_CHECKPOINTS
        while rung <= len(scores):
            if (best := max(scores[:rung])) > _UNSCORED:
                self._rungs[group, rung][trial] = best
            rung *= 2

    def should_stop(self, trial: Hashable, scores: Sequence[float], group: Hashable = None) -> bool:
        """Trials meet only those of their own group."""
        self.note(trial, scores, group)
        peers = self._rungs.get((group, len(scores)), {})
        if trial not in peers:
            return False
        ahead = sum(score > peers[trial] for score in peers.values())
        return len(peers) >= _FEWEST_PEERS and ahead >= math.ceil(len(peers) * _KEPT_SHARE)


def on_rungs(task: Task, training: TrainingRecord) -> tuple[list[float], Hashable]:
    """A trial's scores and group. Greedy BLEU, as perplexity depends on the vocabulary."""
    settings, curve = task.settings, training.curve
    # An epoch of other data is another length, and a parent is a head start.
    inputs = settings.train_on, settings.train_pairs, settings.start_from
    group = settings.attention if settings.attention in _SLOW_STARTERS else None, *inputs
    bleu = {p.step: p.valid_greedy_bleu for p in curve if p.valid_greedy_bleu is not None}
    # A curve that was begun with another tokenizer can neither be judged nor judge others.
    if len(bleu) < len(curve):
        return [], group
    bleu |= {step: _UNSCORED for step in bleu if step < training.warmup_steps}
    if settings.schedule == "standard":
        return [*bleu.values()], group
    # Its validations are not evenly spaced. Each even mark takes the first one that reaches it.
    is_auto = settings.epochs == "auto"
    if is_auto:
        spacing = min(1, (settings.max_epochs or math.inf) / _CHECKPOINTS)
    else:
        spacing = (settings.updates or float(settings.epochs or 0)) / _CHECKPOINTS
    scores: list[float] = []
    for point in curve:
        length = point.step if settings.updates else point.epoch
        scores += [bleu[point.step]] * (int(length / spacing + 1e-6) - len(scores))
    last_rung = 1 << len(scores).bit_length() >> 1
    return scores[:last_rung], (group, settings.schedule, is_auto and spacing)
