"""What the store remembers of trials and studies."""

from collections.abc import Iterable
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from study.data.corpus import CorpusInfo
from study.spec.checks import stops_early
from study.spec.schema import StudySpec
from study.spec.settings import Settings, resolve

Status = Literal["completed", "diverged", "pruned", "failed"]
# A selection trial wins its config a place, which flatters it, so verdicts rest on other seeds.
Role = Literal["verdict", "selection", "confirm"]


class CurvePoint(BaseModel):
    checkpoint: int
    step: int
    epoch: float
    loss: float
    valid_perplexity: float
    valid_greedy_bleu: float


class Training(BaseModel):
    """The history of one set of weights."""

    curve: list[CurvePoint] = []
    best_step: int | None = None
    tokens: int = 0
    step_seconds: float = 0.0
    seconds: float = 0.0  # with validation and checkpoints
    device: str | None = None


class Task(BaseModel):
    model_config = ConfigDict(frozen=True)

    trial_id: str
    config_id: str
    weights_id: str
    seed: int
    values: dict[str, Any]
    data_digest: str

    @property
    def settings(self) -> Settings:
        return resolve(self.values)


class TrialRecord(BaseModel):
    task: Task
    status: Status
    error: str | None = None
    training: Training = Training()
    metrics: dict[str, float] = {}
    details: dict[str, str] = {}  # signatures, versions and the latency's device
    evaluation_seconds: float = 0.0
    reused_weights: bool = False
    weights: str | None = None
    outputs: str | None = None


def seconds_spent(records: Iterable[TrialRecord]) -> float:
    """Weights that several trials share are paid for once."""
    training, evaluation = {}, 0.0
    for record in records:
        training[record.task.weights_id] = record.training.seconds
        evaluation += record.evaluation_seconds
    return sum(training.values()) + evaluation


class Planned(BaseModel):
    config_id: str
    seed: int
    role: Role


class Arm(BaseModel):
    """One answer to the study's question, and the configs that may stand for it."""

    name: str | None = None
    reference: str | None = None  # the arm that it is compared with
    configs: list[str]
    chosen: str | None = None  # None while it is being tuned
    point: dict[str, Any] = {}  # where it lies in a sampled space
    borrowed: bool = False  # found in the store, so free of the budget


class StudyRecord(BaseModel):
    spec: StudySpec
    text: str
    corpus: CorpusInfo
    configs: dict[str, dict[str, Any]] = {}
    arms: list[Arm] = []
    trials: dict[str, Planned] = {}
    trials_to_come: int = 0  # those that depend on results not yet in
    is_one_training: bool = False  # written by `study train`, so that its model can be exported

    def accepts(self, record: TrialRecord) -> bool:
        """A trial that a search stopped says nothing to a design that needs all of it."""
        return record.status != "pruned" or self.may_prune(record.task.trial_id)

    def may_prune(self, trial_id: str) -> bool:
        return stops_early(self.spec) and self.trials[trial_id].role == "selection"


class PickRequest(BaseModel):
    """The last `study pick`, so that `study export` makes the same choice."""

    requirements: list[str] = []
    margin: float | None = None
