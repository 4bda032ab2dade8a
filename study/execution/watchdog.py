"""Which trials have made no progress for long, against their own pace."""

import time
from collections import Counter, defaultdict
from typing import Literal

Phase = Literal["starting", "training", "evaluating"]
LEAST_SECONDS: dict[Phase, float] = {"starting": 600, "training": 120, "evaluating": 1200}
_TIMES_THE_LONGEST = 20
_GROWTH = 4  # with each restart, in case the trial was only slow
_LONGEST_TICK = 5.0


class Watchdog:
    def __init__(self) -> None:
        self._now, self._ticked = 0.0, time.monotonic()
        self._since: dict[str, tuple[Phase, float]] = {}
        self._longest: dict[str, float] = defaultdict(float)  # of each one's steps of training
        self._restarts: Counter[str] = Counter()

    def heard(self, trial_id: str, phase: Phase) -> None:
        """The trial has reported, and its next step is of this phase."""
        before, since = self._since.get(trial_id, (None, 0.0))
        if before == "training":
            self._longest[trial_id] = max(self._longest[trial_id], self._now - since)
        self._since[trial_id] = phase, self._now

    def forget(self, trial_id: str) -> None:
        self._since.pop(trial_id, None)

    def take_hung(self) -> dict[str, float]:
        """Each with the seconds of its silence. Called often."""
        # While the driver was busy or suspended, it could not have heard them.
        before, self._ticked = self._ticked, time.monotonic()
        self._now += min(self._ticked - before, _LONGEST_TICK)
        hung = {
            trial_id: self._now - since
            for trial_id, (phase, since) in self._since.items()
            if self._now - since > self._limit(trial_id, phase)
        }
        for trial_id in hung:
            self._restarts[trial_id] += 1
            self.forget(trial_id)
        return hung

    def _limit(self, trial_id: str, phase: Phase) -> float:
        pace = self._longest[trial_id]  # that step had a validation in it
        pace *= _TIMES_THE_LONGEST if phase == "evaluating" else 1  # with a beam, on every set
        usual = max(LEAST_SECONDS[phase], _TIMES_THE_LONGEST * pace)
        return float(usual * _GROWTH ** self._restarts[trial_id])
