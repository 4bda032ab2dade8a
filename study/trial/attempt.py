"""One attempt at a trial, in slices short enough to report on and to stop between."""

import time
from dataclasses import dataclass

from study.nmt import devices, tensors
from study.nmt.models.build import load_model
from study.store.datasets import TrialData
from study.store.files import StoreError
from study.store.records import Status, Task, Training, TrialRecord
from study.store.trials import Trials
from study.trial.evaluation import Evaluation
from study.trial.fitting import Diverged, Fitting

_SLICE_SECONDS = 3.0
_MEMORY_ADVICE = (
    "Out of memory. Lower batch_tokens, hidden_size or vocab_size, use precision: bf16, "
    "or give each trial a larger share under resources."
)


@dataclass(frozen=True)
class Progress:
    share_done: float
    training: Training
    record: TrialRecord | None = None  # once it is committed


class Attempt:
    """Whatever goes wrong in a trial is recorded. Only a failure of the store is raised."""

    def __init__(
        self,
        task: Task,
        data: TrialData,
        trials: Trials,
        device: str,
        checkpoint_seconds: float,
        device_note: str = "",
    ) -> None:
        self._task, self._data, self._trials, self._device = task, data, trials, device
        self._checkpoint_seconds = checkpoint_seconds
        self._fitting: Fitting | None = None
        self._training = Training(
            device=devices.describe(device) + device_note, bleu_tokenizer=data.bleu_tokenizer
        )
        self._checkpointed = time.monotonic()

    def advance(self) -> Progress:
        status: Status
        try:
            return self._advance()
        except StoreError:
            raise
        except Diverged as error:
            status, cause = "diverged", str(error)
        except Exception as error:
            status, cause = "failed", f"{type(error).__name__}: {str(error)[:1000]}"
            cause = f"{_MEMORY_ADVICE} ({cause})" if devices.is_out_of_memory(error) else cause
        self._fitting = None
        devices.release_memory(thoroughly=True)
        record = TrialRecord(task=self._task, status=status, error=cause, training=self._training)
        self._trials.commit(record)
        return Progress(1.0, self._training, record)

    def save_checkpoint(self) -> None:
        if self._fitting:
            self._trials.save_checkpoint(self._task.weights_id, self._fitting.checkpoint())
            self._checkpointed = time.monotonic()

    def _advance(self) -> Progress:
        task, started = self._task, time.perf_counter()
        if self._fitting is None:
            # A worker that was presumed dead may have finished after all.
            if (record := self._trials.find(task.trial_id)) and record.status == "completed":
                return Progress(1.0, record.training, record)
            if stored := self._trials.find_weights(task.weights_id):
                return self._evaluate(*stored, reused=True)
            self._fitting = Fitting(task.settings, task.seed, self._data, self._device)
            if checkpoint := self._trials.find_checkpoint(task.weights_id):
                self._fitting.restore(checkpoint)
            tokenizer = self._data.bleu_tokenizer
            training = self._fitting.training.scored_with(tokenizer, assumed=tokenizer)
            training.device = self._training.device
            self._training = self._fitting.training = training
        try:
            if self._fitting.share_done < 1:
                self._fitting.advance(min(_SLICE_SECONDS, self._checkpoint_seconds))
        finally:
            self._training.seconds += time.perf_counter() - started
        if self._fitting.share_done < 1:
            if time.monotonic() - self._checkpointed >= self._checkpoint_seconds:
                self.save_checkpoint()
            return Progress(self._fitting.share_done, self._training)
        weights = tensors.to_bytes(self._fitting.best_weights, self._training.model_dump_json())
        path = self._trials.save_weights(task.weights_id, weights)
        self._fitting = None
        return self._evaluate(path, weights, reused=False)

    def _evaluate(self, path: str, content: bytes, reused: bool) -> Progress:
        started = time.perf_counter()
        weights, note = tensors.from_bytes(content)
        training = Training.model_validate_json(note)
        if training.bleu_tokenizer:  # else the store works it out, as it loads the record
            training = training.scored_with(self._data.bleu_tokenizer, training.bleu_tokenizer)
        self._training = training
        evaluation = Evaluation(load_model(self._task.settings, weights, self._device), self._data)
        devices.release_memory(thoroughly=False)
        costs = {"train_tokens": training.tokens, "train_seconds": training.step_seconds}
        record = TrialRecord(
            task=self._task,
            status="completed",
            training=training,
            metrics=evaluation.metrics | costs,
            set_scores=evaluation.set_scores,
            details=evaluation.details,
            evaluation_seconds=time.perf_counter() - started,
            reused_weights=reused,
            weights=path,
        )
        self._trials.commit(record, evaluation.outputs)
        return Progress(1.0, training, record)
