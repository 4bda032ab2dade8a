"""Local-p's window, which starts as wide as most sources and shrinks to D.

Its position gets a gradient only from inside the window. On a long source, a narrow one seldom
holds the word that is needed, and the position never leaves the middle.
"""

import numpy as np
import torch

from study.data.tokens import Sentences
from study.nmt.models.interface import Model

_SPANNED_SHARE = 0.9


class PositionWarmup:
    def __init__(self, model: Model, sources: Sentences, total_steps: int) -> None:
        self._model, self._window = model, model.settings.window or 0
        asked = model.settings.position_warmup or 0
        self._first = float(np.quantile(sources.lengths, _SPANNED_SHARE)) if asked else 0
        if self._first <= self._window:
            asked = 0
        self.steps = min(asked, total_steps // 2)
        self.is_cut = self.steps < asked  # then a longer training would not pass through this one
        self._width = torch.zeros((), device=model.device)  # which a CUDA graph reads anew
        self._is_on = False

    def set_step(self, step: int) -> bool:
        """Whether the warm-up has just begun or ended, which changes the step's operations."""
        was_on, self._is_on = self._is_on, step < self.steps
        if self._is_on:
            self._width.fill_(self._first * (self._window / self._first) ** (step / self.steps))
        if self._is_on != was_on:
            self._model.widen_windows(self._width if self._is_on else None)
        return self._is_on != was_on
