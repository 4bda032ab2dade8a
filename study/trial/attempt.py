"""One attempt at a trial, in slices short enough to report on and to stop between."""

import time
from functools import partial
from typing import Any, Literal, NamedTuple

from study import user_code
from study.errors import StudyError
from study.nmt import devices, tensors
from study.nmt.checks.card import disagreement
from study.nmt.decoding.translation import Search
from study.nmt.models.build import allow, load_model
from study.nmt.training.graphs import CaptureFailed
from study.prepare.inputs import TrainingData, TrialData
from study.spec.requirements import timed_against
from study.store.files import StoreError
from study.store.records import Progress, Running, Status, Task, TrainingRecord, TrialRecord
from study.store.trials import Trials
from study.store.user_scores import UserScores
from study.trial.evaluation import Evaluation
from study.trial.latency import Timer
from study.trial.stored_training import StoredTraining
from study.trial.training_loop import Diverged, TrainingLoop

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
        self._device_note, self._cuda_graphs = device_note, cuda_graphs
        self._timer, self._guesses, self._is_started = timer, guesses, False
        self._warnings: list[str] = []
        self._trainings = [
            StoredTraining(
                own,
                trials,
                TrainingRecord(bleu_tokenizer=text.bleu_tokenizer),
                partial(self._new_loop, text),
                checkpoint_seconds,
                self._warnings.append,
            )
            for own, text in zip(task.directions, (data.training, data.reverse), strict=False)
            if text
        ]
        allow(task.sources)

    def advance(self) -> Progress:
        progress = self._advance_or_record_failure()._replace(warnings=self._warnings.copy())
        self._warnings.clear()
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
        if self._trainings[0].weights and not self._trainings[-1].weights:
            cause = f"In the opposite direction: {cause}"
        for training in self._trainings:
            training.drop()
        devices.release_memory(thoroughly=True)
        record = self._record(status, error=cause)
        self._trials.commit(record)
        return Progress(_TRAINED, record.training, record)

    def _record(self, status: Status, **fields: Any) -> TrialRecord:
        own, *others = self._trainings
        reverse = others[0].record if others and own.weights else None
        return TrialRecord(
            task=self._task, status=status, training=own.record, reverse_training=reverse, **fields
        )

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
        for training in self._trainings:
            training.save_checkpoint()

    def _new_loop(self, data: TrainingData) -> TrainingLoop:
        if self._guesses.cuda_graphs:
            self._check_graphs()
        task = self._task
        return TrainingLoop(task.settings, task.seed, data, self._device, self._cuda_graphs)

    def _advance(self) -> Progress:
        """The evaluation is a step of its own, as it is long."""
        own = self._trainings[0]
        if not self._is_started:
            self._is_started = True
            for training in self._trainings:
                training.record.device = devices.describe(self._device) + self._device_note
            # A worker that was presumed dead may have finished after all.
            if (record := self._trials.find(self._task.trial_id)) and record.status == "completed":
                record.reused_weights |= bool(self._task.user_metrics)  # or it lacks their scores
                return Progress(_TRAINED, record.training, record)
        unfinished = next((each for each in self._trainings if not each.weights), None)
        if unfinished is None:
            return self._evaluate()
        running = unfinished.advance().model_copy(update={"is_reverse": unfinished is not own})
        return Progress(running, own.record)

    def _evaluate(self) -> Progress:
        started, settings, data = time.perf_counter(), self._task.settings, self._data
        weights = [training.weights for training in self._trainings if training.weights]
        model, *others = (
            load_model(settings, tensors.from_bytes(each.content), self._device) for each in weights
        )
        reverse = (others[0], data.reverse.vocabulary) if others and data.reverse else None
        replaces, ratio = bool(settings.replace_unknown), self._task.length_ratio
        search = Search(settings.beam_size, replaces, ratio, settings.length_penalty)
        evaluation = Evaluation(model, data.training.vocabulary, search, data.evaluation, reverse)
        with self._timer(model, data.training, search) as measure:
            evaluation.metrics["latency_ms"] = timed_against(measure, self._task.requirements)
        evaluation.details["latency_device"] = devices.describe("cpu")
        devices.release_memory(thoroughly=False)
        training = self._trainings[0].record
        costs = {"train_tokens": training.tokens, "train_seconds": training.step_seconds}
        record = self._record(
            "completed",
            metrics=evaluation.metrics | costs,
            set_scores=evaluation.set_scores,
            details=evaluation.details,
            cut_lines=evaluation.cut_lines,
            evaluation_seconds=time.perf_counter() - started,
            reused_weights=all(training.is_reused for training in self._trainings),
            weights=weights[0].path,
        )
        self._trials.commit(record, evaluation.outputs)
        return Progress(_TRAINED, training, record)


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:300].rstrip(".")
