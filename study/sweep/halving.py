"""Asynchronous successive halving (Li et al. 2020), as a rule for stopping."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence

GRACE_CHECKPOINTS = 2
_KEPT_SHARE = 1 / 3
_FEWEST_PEERS = 3


class Halving:
    """Rungs stand at checkpoints 2, 4, 8 and so on. At each, the best third so far go on."""

    def __init__(self) -> None:
        self._rungs: dict[tuple[Hashable, int], dict[Hashable, float]] = defaultdict(dict)

    def note(self, trial: Hashable, scores: Sequence[float], group: Hashable = None) -> None:
        """`scores` is the curve so far, higher being better. Noting it twice is harmless."""
        rung = GRACE_CHECKPOINTS
        while rung <= len(scores):
            self._rungs[group, rung][trial] = max(scores[:rung])
            rung *= 2

    def should_stop(self, trial: Hashable, scores: Sequence[float], group: Hashable = None) -> bool:
        """Trials meet only those of their own group."""
        self.note(trial, scores, group)
        peers = self._rungs.get((group, len(scores)), {})
        ahead = sum(score > peers[trial] for score in peers.values())
        return len(peers) >= _FEWEST_PEERS and ahead >= math.ceil(len(peers) * _KEPT_SHARE)
