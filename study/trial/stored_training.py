"""One training in slices, which resumes from the store and leaves its weights there."""

import time
from collections.abc import Callable

from study.nmt import tensors
from study.store.files import StoreError
from study.store.records import Running, Task, TrainingRecord
from study.store.trials import Snapshot, Trials, Warn
from study.trial.training_loop import TrainingLoop

_SLICE_SECONDS = 3.0


class StoredTraining:
    def __init__(
        self,
        task: Task,
        trials: Trials,
        record: TrainingRecord,
        new_loop: Callable[[], TrainingLoop],
        checkpoint_seconds: float,
        warn: Warn,
    ) -> None:
        self._task, self._trials, self._new_loop, self._warn = task, trials, new_loop, warn
        self._checkpoint_seconds = checkpoint_seconds
        self._checkpointed, self._missed_checkpoint = time.monotonic(), False
        self._loop: TrainingLoop | None = None
        self._resumed_step = 0
        self.record, self.is_reused = record, False
        self.weights: Snapshot | None = None  # once it has ended

    def advance(self) -> Running:
        task, started = self._task, time.perf_counter()
        if self._loop is None:
            if stored := self._trials.find_weights(task, self._warn):
                self.weights, self.is_reused = stored, True
                self.record = stored.training.scored_with(self.record.bleu_tokenizer or "")
                return Running(share_done=1)
            self._loop, self._checkpointed = self._start_loop(), time.monotonic()
        loop = self._loop
        try:
            if loop.share_done < 1:
                loop.advance(min(_SLICE_SECONDS, self._checkpoint_seconds))
        finally:
            self.record.seconds += time.perf_counter() - started
        if task.state_id and loop.shares_states and loop.trainer.step == loop.decay_start:
            self._keep_state(task.state_id, loop)
        if loop.share_done >= 1:
            content = tensors.to_bytes(loop.best_weights, self.record.model_dump_json())
            path = self._trials.save_weights(task.weights_id, content)
            self._loop, self.weights = None, Snapshot(path, content, self.record)
        elif time.monotonic() - self._checkpointed >= self._checkpoint_seconds:
            self._save_periodic_checkpoint()
        return loop.running.model_copy(update={"resumed_step": self._resumed_step})

    def drop(self) -> None:
        """Frees its memory."""
        self._loop = None

    def save_checkpoint(self) -> None:
        if self._loop:
            step, content = self._loop.trainer.step, self._loop.checkpoint()
            self._trials.save_checkpoint(self._task.weights_id, step, content)

    def _start_loop(self) -> TrainingLoop:
        loop = self._new_loop()
        if own := self._trials.find_checkpoint(self._task, self._warn):
            loop.restore(own.content, own.training)
            self._resumed_step = loop.trainer.step
        if state := self._kept_state(loop):
            loop.restore(state.content, state.training)
        loop.training.device, self.record = self.record.device, loop.training
        return loop

    def _kept_state(self, loop: TrainingLoop) -> Snapshot | None:
        """The latest that a shorter training has left on what remains of this one's way."""
        if (state_id := self._task.state_id) and loop.shares_states:
            ahead = range(loop.trainer.step + 1, loop.decay_start + 1)
            for step in (s for s in self._trials.kept_steps(state_id) if s in ahead):
                state = self._trials.find_state(self._task, step, self._warn)
                if state and loop.can_resume_from(state.training, step):
                    return state
        return None

    def _keep_state(self, state_id: str, loop: TrainingLoop) -> None:
        try:
            self._trials.keep_state(state_id, loop.decay_start, loop.checkpoint())
        except StoreError as error:
            self._warn(
                f"Trial {self._task.trial_id} could not keep its state, so a longer training "
                f"cannot resume from it. {error.cause}"
            )

    def _save_periodic_checkpoint(self) -> None:
        try:
            self.save_checkpoint()
        except StoreError as error:
            if not self._missed_checkpoint:
                self._warn(
                    f"Trial {self._task.trial_id} missed a checkpoint, and trains on. {error.cause}"
                )
            self._missed_checkpoint = True
        else:
            self._missed_checkpoint = False
        self._checkpointed = time.monotonic()
