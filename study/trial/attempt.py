"""One attempt at a trial, in slices short enough to report on and to stop between."""

import time
from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

from study import user_code
from study.errors import StudyError
from study.nmt import devices, tensors
from study.nmt.checks.card import disagreement
from study.nmt.decoding.translation import Search
from study.nmt.models.build import allow, load_model
from study.nmt.training.graphs import CaptureFailed
from study.prepare.inputs import TrialData
from study.spec.requirements import timed_against
from study.store.files import StoreError
from study.store.records import Progress, Running, Status, Task, TrainingRecord, TrialRecord
from study.store.trials import Snapshot, Trials
from study.store.user_scores import UserScores
from study.trial.evaluation import Evaluation
from study.trial.latency import Timer
from study.trial.training_loop import Diverged, TrainingLoop

_SLICE_SECONDS = 3.0
_MEMORY_ADVICE = (
    "Out of memory. Lower batch_tokens, hidden_size or vocab_size, use precision: bf16, "
    "or give each trial a larger share under resources."
)


class DeviceFault(StudyError):
    """The GPU or its driver failed. The trial may resume from its checkpoint in another process."""


class Guesses(NamedTuple):
    """What `auto` chose for a trial. A failure that may be due to that is not the config's."""

    share: bool = False
    cuda_graphs: bool = False


class WrongGuess(Exception):
    """The trial may resume from its checkpoint in another process, with another choice of this."""

    def __init__(self, key: Literal["gpus", "cuda_graphs"], cause: str) -> None:
        self.key, self.cause = key, cause


_TRAINED = Running(share_done=1)


class Attempt:
    """Whatever goes wrong in a trial is recorded. Failures of the store or GPU are raised,
    and so are those of the user's metrics, and any that a choice of ours may have caused.
    """

    def __init__(
        self,
        task: Task,
        data: TrialData,
        trials: Trials,
        device: str,
        timer: Timer,
        checkpoint_seconds: float,
        cuda_graphs: bool = False,
        device_note: str = "",
        guesses: Guesses = Guesses(),  # noqa: B008
    ) -> None:
        self._task, self._data, self._trials, self._device = task, data, trials, device
        self._checkpoint_seconds, self._device_note = checkpoint_seconds, device_note
        self._cuda_graphs, self._timer, self._guesses = cuda_graphs, timer, guesses
        self._loop: TrainingLoop | None = None
        self._evaluation: Callable[[], Progress] | None = None  # a step of its own, as it is long
        self._training = TrainingRecord(bleu_tokenizer=data.training.bleu_tokenizer)
        self._checkpointed, self._missed_checkpoint = time.monotonic(), False
        self._warnings: list[str] = []
        allow(task.sources)

    def advance(self) -> Progress:
        progress = self._advance_or_record_failure()._replace(warnings=self._warnings)
        self._warnings = []
        if not (record := progress.record) or not record.outputs:
            return progress
        # After the commit, so that an error in the user's metric costs no training.
        scores = UserScores(self._trials.files, self._task.user_metrics)
        scores.add(
            record.outputs,
            lambda: self._trials.outputs(record, numbers=False).hypotheses,
            self._data.evaluation.sets.__getitem__,
        )
        return progress._replace(record=scores.with_means(record))

    def _advance_or_record_failure(self) -> Progress:
        status: Status
        try:
            return self._advance()
        except (StoreError, WrongGuess):
            raise
        except Diverged as error:
            status, cause = "diverged", str(error)
        except Exception as error:
            self._raise_if_not_the_configs(error)
            status, cause = (
                "failed",
                user_code.describe(error) or f"{type(error).__name__}: {str(error)[:1000]}",
            )
            cause = f"{_MEMORY_ADVICE} ({cause})" if devices.is_out_of_memory(error) else cause
        self._loop = None
        devices.release_memory(thoroughly=True)
        record = TrialRecord(task=self._task, status=status, error=cause, training=self._training)
        self._trials.commit(record)
        return Progress(_TRAINED, self._training, record)

    def _raise_if_not_the_configs(self, error: Exception) -> None:
        cause, is_memory = _first_line(error), devices.is_out_of_memory(error)
        if self._guesses.share and devices.lacks_memory(error):
            raise WrongGuess("gpus", cause) from None
        if self._guesses.cuda_graphs and (is_memory or isinstance(error, CaptureFailed)):
            raise WrongGuess("cuda_graphs", cause) from None
        if devices.is_device_fault(error):
            raise DeviceFault(cause) from None

    def _check_graphs(self) -> None:
        """The probe has compared only one config's captured step with its eager one."""
        try:
            problem = disagreement(self._task.settings, self._device)
        except Exception as error:
            self._raise_if_not_the_configs(error)
            problem = _first_line(error)
        if problem:
            raise WrongGuess("cuda_graphs", problem)

    def save_checkpoint(self) -> None:
        if self._loop:
            step, content = self._loop.trainer.step, self._loop.checkpoint()
            self._trials.save_checkpoint(self._task.weights_id, step, content)

    def _advance(self) -> Progress:
        task, started = self._task, time.perf_counter()
        if self._evaluation:
            return self._evaluation()
        if self._loop is None:
            self._training.device = devices.describe(self._device) + self._device_note
            # A worker that was presumed dead may have finished after all.
            if (record := self._trials.find(task.trial_id)) and record.status == "completed":
                record.reused_weights |= bool(task.user_metrics)  # or it lacks only their scores
                return Progress(_TRAINED, record.training, record)
            if stored := self._trials.find_weights(task, self._warnings.append):
                self._evaluation = partial(self._evaluate, stored, reused=True)
                return Progress(_TRAINED, self._training)
            self._loop = self._start_loop()
        try:
            if self._loop.share_done < 1:
                self._loop.advance(min(_SLICE_SECONDS, self._checkpoint_seconds))
        finally:
            self._training.seconds += time.perf_counter() - started
        is_at_decay = self._loop.trainer.step == self._loop.decay_start
        if task.state_id and self._loop.shares_states and is_at_decay:
            self._keep_state(task.state_id, self._loop)
        if self._loop.share_done < 1:
            if time.monotonic() - self._checkpointed >= self._checkpoint_seconds:
                self._save_periodic_checkpoint()
            return Progress(self._loop.running, self._training)
        weights = tensors.to_bytes(self._loop.best_weights, self._training.model_dump_json())
        path = self._trials.save_weights(task.weights_id, weights)
        running, trained = self._loop.running, Snapshot(path, weights, self._training)
        self._loop, self._evaluation = None, partial(self._evaluate, trained, reused=False)
        return Progress(running, self._training)

    def _start_loop(self) -> TrainingLoop:
        task, data = self._task, self._data.training
        if self._guesses.cuda_graphs:
            self._check_graphs()
        loop = TrainingLoop(task.settings, task.seed, data, self._device, self._cuda_graphs)
        own = self._trials.find_checkpoint(task, self._warnings.append)
        if checkpoint := own or self._kept_state(loop):
            loop.restore(checkpoint.content, checkpoint.training)
        loop.training.device, self._training = self._training.device, loop.training
        return loop

    def _kept_state(self, loop: TrainingLoop) -> Snapshot | None:
        """The latest that a shorter training has left on this one's way."""
        if (state_id := self._task.state_id) and loop.shares_states:
            for step in (s for s in self._trials.kept_steps(state_id) if s <= loop.decay_start):
                state = self._trials.find_state(self._task, step, self._warnings.append)
                if state and loop.can_resume_from(state.training, step):
                    return state
        return None

    def _keep_state(self, state_id: str, loop: TrainingLoop) -> None:
        try:
            self._trials.keep_state(state_id, loop.decay_start, loop.checkpoint())
        except StoreError as error:
            self._warnings.append(
                f"Trial {self._task.trial_id} could not keep its state, so a longer training "
                f"cannot resume from it. {error.cause}"
            )

    def _save_periodic_checkpoint(self) -> None:
        try:
            self.save_checkpoint()
        except StoreError as error:
            if not self._missed_checkpoint:
                self._warnings.append(
                    f"Trial {self._task.trial_id} missed a checkpoint, and trains on. {error.cause}"
                )
            self._missed_checkpoint = True
        else:
            self._missed_checkpoint = False
        self._checkpointed = time.monotonic()

    def _evaluate(self, weights: Snapshot, reused: bool) -> Progress:
        started, self._evaluation = time.perf_counter(), None
        settings, data = self._task.settings, self._data.evaluation
        training = self._training = weights.training.scored_with(data.bleu_tokenizer)
        model = load_model(settings, tensors.from_bytes(weights.content), self._device)
        replaces, ratio = bool(settings.replace_unknown), self._task.length_ratio
        search = Search(settings.beam_size, replaces, ratio, settings.length_penalty)
        evaluation = Evaluation(model, self._data.training.vocabulary, search, data)
        with self._timer(model, self._data.training, search) as measure:
            evaluation.metrics["latency_ms"] = timed_against(measure, self._task.requirements)
        evaluation.details["latency_device"] = devices.describe("cpu")
        devices.release_memory(thoroughly=False)
        costs = {"train_tokens": training.tokens, "train_seconds": training.step_seconds}
        record = TrialRecord(
            task=self._task,
            status="completed",
            training=training,
            metrics=evaluation.metrics | costs,
            set_scores=evaluation.set_scores,
            details=evaluation.details,
            cut_lines=evaluation.cut_lines,
            evaluation_seconds=time.perf_counter() - started,
            reused_weights=reused,
            weights=weights.path,
        )
        self._trials.commit(record, evaluation.outputs)
        return Progress(_TRAINED, training, record)


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:300].rstrip(".")
