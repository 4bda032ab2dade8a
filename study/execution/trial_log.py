"""What a trial in this process prints as it trains."""

import logging
import time

from study.spec.measures import show_measure
from study.store.records import Progress

log = logging.getLogger(__name__)
QUIET_SECONDS = 60.0


class TrialLog:
    def __init__(self) -> None:
        self._validations, self._is_reverse, self._printed = 0, False, time.monotonic()

    def show(self, progress: Progress) -> None:
        running, training = progress.running, progress.training
        for warning in progress.warnings:
            log.warning("%s", warning)
        for point in training.curve[self._validations :]:
            bleu = show_measure("valid_bleu", point.valid_greedy_bleu)
            self._print(
                f"Epoch {point.epoch:.2f}: loss {point.loss:.3f}, "
                f"validation perplexity {point.valid_perplexity:.2f}, greedy BLEU {bleu}"
            )
        self._validations = len(training.curve)
        if running.is_reverse and not self._is_reverse:
            self._print("Training in the opposite direction.")
        self._is_reverse = running.is_reverse
        # Validations can be hours apart, and a decay has none.
        if running.loss is not None and time.monotonic() - self._printed >= QUIET_SECONDS:
            line = f"Epoch {running.epoch:.2f}: loss {running.loss:.3f}"
            if training.converged and not running.is_reverse:
                line += f", decaying the learning rate, {running.share_done:.0%} done"
            self._print(line)

    def _print(self, line: str) -> None:
        log.info("%s", line)
        self._printed = time.monotonic()
