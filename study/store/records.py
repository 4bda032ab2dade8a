"""What the store remembers of trials and studies."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field

from study.data.info import CorpusInfo
from study.data.mixture import Mixture, TextId
from study.data.tokens import LENGTH_RATIO
from study.metrics.user_metrics import UserMetric
from study.spec.defaults import Defaults
from study.spec.identity import digest_of
from study.spec.methods import Versions, versions_used
from study.spec.schema import StudySpec
from study.spec.settings import Settings
from study.store.migrations import FORMAT_VERSION

Status = Literal["completed", "diverged", "pruned", "failed"]
# A selection trial wins its config a place and is biased upward, so verdicts rest on other seeds.
Role = Literal["verdict", "selection", "confirm"]


class _Versioned(BaseModel):
    format_version: int = FORMAT_VERSION


class CurvePoint(BaseModel):
    checkpoint: int
    step: int
    epoch: float
    loss: float
    valid_perplexity: float
    valid_greedy_bleu: float | None  # None where it was scored with another tokenizer
    valid_accuracy: float | None = None  # of the next token. None from earlier releases
    valid_greedy_cut: float | None = None  # the share cut at the limit of length. Likewise None
    is_averaged: bool = False  # of a running mean of the weights


class TrainingRecord(_Versioned):
    """The history of one set of weights."""

    curve: list[CurvePoint] = []
    warmup_steps: int = 0  # of local-p or hard attention
    best_step: int | None = None
    converged: bool | None = None  # under `epochs: auto`
    tokens: int = 0
    step_seconds: float = 0.0
    seconds: float = 0.0  # with validation and checkpoints
    device: str | None = None
    bleu_tokenizer: str | None = None  # that of the curve, where it is known
    known_fault: str | None = None  # of the release that trained it. Then it is never reused

    @property
    def after_warmup(self) -> list[CurvePoint]:
        """The validations whose weights may be kept."""
        return [point for point in self.curve if point.step >= self.warmup_steps]

    @property
    def is_kept_despite_perplexity(self) -> bool:
        likeliest = min(self.after_warmup, key=lambda point: point.valid_perplexity, default=None)
        return likeliest is not None and self.best_step not in (None, likeliest.step)

    def scored_with(self, tokenizer: str) -> Self:
        """A copy without any BLEU of another tokenizer."""
        training = self.model_copy(update={"bleu_tokenizer": tokenizer}, deep=True)
        if self.bleu_tokenizer != tokenizer:
            for point in training.curve:
                point.valid_greedy_bleu = None
        return training


class Running(BaseModel):
    """Where a trial in progress stands."""

    share_done: float = 0.0
    step: int = 0
    resumed_step: int = 0  # that of the checkpoint which it started from
    epoch: float | None = None
    loss: float | None = None  # over its last few seconds
    valid_perplexity: float | None = None  # at its last validation
    valid_greedy_bleu: float | None = None
    is_reverse: bool = False  # its second training, under `symmetrize`


class Task(BaseModel):
    model_config = ConfigDict(frozen=True)

    trial_id: str
    config_id: str
    weights_id: str
    state_id: str | None = None  # of a resumable training, whatever its length
    reverse_ids: tuple[str, str | None] | None = None  # those two, for the opposite direction
    seed: int
    values: dict[str, Any]  # of each setting that applies
    data_digest: str
    length_ratio: int = LENGTH_RATIO
    runtime: str = "pytorch"  # in which its latency is measured
    sources: dict[str, str] = {}  # of the user's own files that its model uses
    # The study's, for its worker.
    user_metrics: list[UserMetric] = Field(default=[], exclude=True)
    requirements: list[str] = Field(default=[], exclude=True)

    @property
    def settings(self) -> Settings:
        return Settings.of(self.values)

    @property
    def training_id(self) -> str:
        """The same for trials of which one can save another some training."""
        return self.state_id or self.weights_id

    @property
    def directions(self) -> list["Task"]:
        """Itself, and under `symmetrize` a copy with the ids of its second training."""
        if not self.reverse_ids:
            return [self]
        ids = dict(zip(("weights_id", "state_id"), self.reverse_ids, strict=True))
        return [self, self.model_copy(update=ids | {"reverse_ids": None})]


class TrialRecord(_Versioned):
    task: Task
    status: Status
    error: str | None = None
    is_infrastructure_failure: bool = False  # of workers or GPUs, which a search does not score
    training: TrainingRecord = TrainingRecord()
    metrics: dict[str, float] = {}
    set_scores: dict[str, dict[str, float]] = {}  # BLEU and chrF on each further test set
    details: dict[str, str] = {}  # signatures, versions and the latency's device
    cut_lines: int | None = None  # translations of all sets that reached the limit of length
    evaluation_seconds: float = 0.0
    reused_weights: bool = False
    weights: str | None = None
    outputs: str | None = None
    reverse_training: TrainingRecord | None = None  # once its own has ended well

    @property
    def trainings(self) -> dict[str, TrainingRecord]:
        """By the id of their weights."""
        both = zip(self.task.directions, (self.training, self.reverse_training), strict=False)
        return {task.weights_id: training for task, training in both if training}

    @property
    def is_capped(self) -> bool:
        return any(training.converged is False for training in self.trainings.values())


class Progress(NamedTuple):
    """Of an attempt at a trial."""

    running: Running
    training: TrainingRecord
    record: TrialRecord | None = None  # once it is committed
    warnings: Sequence[str] = ()  # new ones: a worker's own log would not reach the user


def seconds_spent(records: Iterable[TrialRecord]) -> float:
    """Weights that several trials share are paid for once."""
    training, evaluation = dict[str, float](), 0.0
    for record in records:
        training |= {key: own.seconds for key, own in record.trainings.items()}
        evaluation += record.evaluation_seconds
    return sum(training.values()) + evaluation


class VocabularyKey(NamedTuple):
    text: TextId  # that it is learned from. For a parent's, its own digest and "export"
    tokenizer: str
    size: int


class ConfigData(BaseModel):
    """What a config is trained on, as references into the store."""

    model_config = ConfigDict(frozen=True)

    train: Mixture
    vocabulary: VocabularyKey
    length_ratio: int  # that its translations need, in that vocabulary
    parent: str | None = None  # the digest of the export that has its first weights
    reverse: "ConfigData | None" = None  # for the opposite direction, under `symmetrize`

    @property
    def forward(self) -> "ConfigData":
        return self.model_copy(update={"reverse": None})

    @property
    def directions(self) -> list["ConfigData"]:
        return [self, self.reverse] if self.reverse else [self]


class PlannedConfig(BaseModel):
    values: dict[str, Any]  # of each setting that applies
    data: ConfigData

    @property
    def settings(self) -> Settings:
        return Settings.of(self.values)


class Planned(BaseModel):
    config_id: str
    seed: int
    role: Role
    borrowed: bool = False

    @property
    def is_budgeted(self) -> bool:
        """Confirmations, and trials borrowed from the store, are outside `budget.trial_hours`."""
        return not self.borrowed and self.role != "confirm"


class Arm(BaseModel):
    """One answer to the study's question, and the configs that may stand for it."""

    name: str | None = None
    reference: str | None = None  # the arm that it is compared with
    configs: list[str]
    chosen: str | None = None  # None while it is being tuned
    point: dict[str, Any] = {}  # where it lies in a sampled space
    borrowed: bool = False  # found in the store, so free of the budget

    @property
    def representative(self) -> str:
        return self.chosen or self.configs[0]


class StudyRecord(_Versioned):
    spec: StudySpec
    text: str
    corpus: CorpusInfo
    defaults: Defaults
    versions: Versions  # of the methods that its trials use
    confirm_versions: Versions  # likewise for `pick --confirm`, which may come much later
    file_name: str  # to give commands that run it again; empty for a mapping
    overrides: list[str] = []
    sources: dict[str, str] = {}  # of the user's own files that it names
    configs: dict[str, PlannedConfig] = {}
    arms: list[Arm] = []
    trials: dict[str, Planned] = {}
    baselines: dict[str, list[str]] = {}  # the key of each of a system's outputs
    trials_to_come: int = 0  # those that depend on results not yet in
    is_one_training: bool = False  # written by `study train`, so that its model can be exported

    @property
    def contenders(self) -> list[str]:
        """The configs that have trials for verdicts."""
        return [*dict.fromkeys(t.config_id for t in self.trials.values() if t.role == "verdict")]

    def may_prune(self, role: Role) -> bool:
        """A pruned trial says nothing to a design that needs all of it."""
        return role == "selection" and self.spec.stops_early

    def methods_apart_from(self, versions: Versions) -> set[str]:
        """Those that its configs use in another version than these."""
        has_links = bool(self.corpus.links_kind)
        used = (versions_used(self.versions, c.settings, has_links) for c in self.configs.values())
        return {name for own in used for name in own if own[name] != versions.get(name)}

    @property
    def revision(self) -> str:
        """The same for two runs of a study that ask the same of the same data."""
        apart = {"data", "resources", "checkpoint_seconds", "track"}
        asked = self.spec.model_dump(mode="json", exclude=apart, exclude_defaults=True)
        return digest_of(asked, self.corpus.digest, *sorted(self.sources.items()))


class PickRequest(BaseModel):
    """The last `study pick`, so that `study export` makes the same choice."""

    requirements: list[str] = []
    margin: float | None = None
    runtime: str | None = None
    latencies: dict[str, float] = {}  # in that runtime, of the configs that were timed
