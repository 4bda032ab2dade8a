"""Every setting, declared once. Validation, names, columns and the docs' table come from here."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from pydantic import TypeAdapter, ValidationError

from study.errors import InputError, suggest
from study.user_code import Reference

Value = bool | int | float | str

SCORES = ("dot", "scaled_dot", "cosine", "general", "concat", "location")
LOCATION_SLOTS = 128
OWN_CODE = ("attention", "score")  # these also take a class of the user's
_ATTENDING = ("global", "local_m", "local_p", "hard")
_HALVING = {"optimizer": ("sgd",), "schedule": ("standard",)}
_RNN, _TRANSFORMER = {"architecture": ("rnn",)}, {"architecture": ("transformer",)}
_USING_ADAM = ("adam", "muon")
_SPELLINGS = {"additive": "concat", "float32": "fp32", "bfloat16": "bf16"}
_ADAPTERS: dict[type, TypeAdapter[Any]] = {kind: TypeAdapter(kind) for kind in (bool, int, float)}


@dataclass(frozen=True)
class Setting:
    kind: type
    meaning: str
    choices: tuple[str, ...] = ()
    words: tuple[str, ...] = ()  # that a numeric setting takes in place of a number
    low: float = 1
    high: float = math.inf
    # It applies only where each of these settings has one of these values.
    needs: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # False for a setting of the evaluation, which needs no new training.
    shapes_weights: bool = True
    # The value that turns its feature off. Ids leave it out, so a new feature renames no trial.
    off: Value | None = None

    @property
    def numeric(self) -> bool:
        return self.kind in (int, float)

    @property
    def allowed(self) -> str:
        if self.choices:
            return ", ".join(self.choices)
        if self.kind is bool:
            return "true or false"
        number = "a whole number" if self.kind is int else "a number"
        if self.high == math.inf:
            return f"{number} of {self.low:g} or more"
        return ", or ".join([f"{number} from {self.low:g} to {self.high:,g}", *self.words])

    @property
    def condition(self) -> str:
        return " and ".join(f"{name} is {' or '.join(on)}" for name, on in self.needs.items())

    def applies(self, values: Mapping[str, Any]) -> bool:
        if Reference.parse(values["attention"]):  # the user's own has a score, and no window
            values = {**values, "attention": "global"}
        return all(values[name] in on for name, on in self.needs.items())


def _declare(kind: type, meaning: str, **rules: Any) -> Any:
    return field(metadata={"setting": Setting(kind, meaning, **rules)})


def _choice(choices: tuple[str, ...], meaning: str, **rules: Any) -> Any:
    return _declare(str, meaning, choices=choices, **rules)


@dataclass(frozen=True)
class Settings:
    """One config. A setting that does not apply is None."""

    architecture: str = _choice(("rnn", "transformer"), "The kind of model.", off="rnn")
    attention: str = _choice(("none", *_ATTENDING), "How the decoder reads the source.")
    score: str | None = _choice(
        SCORES, "How a query rates a source state.", needs={"attention": _ATTENDING}
    )
    window: int | None = _declare(
        int,
        "D: a step sees 2D+1 source tokens.",
        high=100_000,
        needs={"attention": ("local_m", "local_p")},
    )
    encoder: str = _choice(("forward", "reversed", "bidirectional"), "The direction of reading.")
    decoder: str | None = _choice(("luong", "bahdanau"), "Whose decoder.", needs=_RNN)
    self_attention: str | None = _choice(
        ("none", *SCORES), "The score with which source states attend to each other.", needs=_RNN
    )
    input_feeding: bool | None = _declare(
        bool,
        "Feed each attentional state into the next step.",
        needs={**_RNN, "decoder": ("luong",), "attention": _ATTENDING},
    )
    cell: str | None = _choice(("lstm", "gru"), "The recurrent cell.", needs=_RNN)
    layers: int = _declare(int, "Layers, in the encoder and in the decoder.", high=64)
    decoder_layers: int | None = _declare(
        int, "The decoder's own depth.", high=64, needs=_TRANSFORMER
    )
    heads: int | None = _declare(
        int, "Attention heads, which share hidden_size equally.", high=1024, needs=_TRANSFORMER
    )
    feedforward_size: int | None = _declare(
        int, "Units in a feed-forward layer.", high=1_999_998, needs=_TRANSFORMER
    )
    embedding_size: int | None = _declare(
        int, "The width of a token's embedding.", high=999_999, needs=_RNN
    )
    hidden_size: int = _declare(
        int, "The width of a state. An RNN's two directions take half each.", low=2, high=999_999
    )
    maxout_size: int | None = _declare(
        int, "Maxout units.", high=999_999, needs={**_RNN, "decoder": ("bahdanau",)}
    )
    tie_embeddings: bool = _declare(
        bool, "Use the target embedding as the output layer, projected if sizes differ."
    )
    share_embeddings: bool = _declare(
        bool, "One embedding for the source and the target.", off=False
    )
    layer_norm: bool | None = _declare(
        bool, "Normalize the source states and the decoder's output.", needs=_RNN, off=False
    )
    dropout: float = _declare(
        float, "On embeddings, between layers and before the output layer.", low=0, high=0.99
    )
    tokenizer: str = _choice(("bpe", "unigram", "word"), "How text is cut into tokens.")
    vocab_size: int = _declare(int, "Tokens, for both languages together.", high=999_999)
    initialization: str | None = _choice(
        ("xavier", "sutskever", "bahdanau", "luong"), "Ours, or that of a paper.", needs=_RNN
    )
    optimizer: str = _choice((*_USING_ADAM, "sgd", "adadelta"), "The optimizer.")
    schedule: str = _choice(
        ("standard", "resumable"),
        "The optimizer's own, or one that a longer run can resume from.",
        off="standard",
    )
    learning_rate: float = _declare(float, "The peak rate.", low=1e-12)
    weight_decay: float | None = _declare(
        float,
        "Each step shrinks the matrices by this times the rate, as in AdamW.",
        low=0,
        high=10,
        needs={"optimizer": _USING_ADAM},
        off=0.0,
    )
    halve_after: float | None = _declare(
        float, "Epochs before the first halving.", low=0, needs=_HALVING
    )
    halve_every: float | None = _declare(
        float, "Epochs between halvings.", low=0.001, needs=_HALVING
    )
    clip_norm: float = _declare(float, "The gradient's largest norm.", low=0.001)
    batch_tokens: int = _declare(int, "Target tokens in a batch.", high=999_999)
    epochs: float | str = _declare(
        float,
        "Passes over the training set. auto trains to convergence, on the resumable schedule.",
        words=("auto",),
        low=0.001,
        high=999_999,
    )
    max_epochs: float | None = _declare(
        float, "The most that it trains.", low=0.001, high=999_999, needs={"epochs": ("auto",)}
    )
    label_smoothing: float = _declare(
        float, "Probability spread evenly over the vocabulary.", low=0, high=0.99
    )
    precision: str = _choice(("fp32", "bf16"), "bf16 trains under autocast.")
    beam_size: int = _declare(int, "1 is greedy search.", high=1000, shapes_weights=False)
    replace_unknown: bool | None = _declare(
        bool,
        "Replace an unknown word by the source word that was attended to most.",
        needs={"tokenizer": ("word",), "attention": _ATTENDING},
        shapes_weights=False,
    )
    code_digest: str | None = _declare(str, "Of the user's own files that the config uses.")

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """From a value for each setting that applies, as stored. No default is filled in."""
        return cls(**{**dict.fromkeys(SETTINGS), **values})

    @property
    def most_epochs(self) -> float:
        return self.max_epochs or float(self.epochs)

    @property
    def embedding_width(self) -> int:
        return self.embedding_size or self.hidden_size

    @property
    def uses_adam(self) -> bool:
        """Muon leaves some weights to Adam, and takes its rates and its schedule."""
        return self.optimizer in _USING_ADAM

    def as_dict(self) -> dict[str, Any]:
        return dict(vars(self))

    def applicable(self) -> dict[str, Value]:
        return {name: value for name, value in vars(self).items() if value is not None}


SETTINGS: dict[str, Setting] = {entry.name: entry.metadata["setting"] for entry in fields(Settings)}
SETTABLE = [name for name in SETTINGS if name != "code_digest"]


def setting_named(name: object) -> Setting:
    if not isinstance(name, str) or name not in SETTABLE:
        raise InputError(f"unknown setting '{name}'. {suggest(name, SETTABLE)}")
    return SETTINGS[name]


def parse_value(name: str, raw: object) -> Value:
    """Read a value as it was meant, or say what the setting takes."""
    setting = setting_named(name)
    if name in OWN_CODE and (reference := Reference.parse(raw)):
        return str(reference)
    if name in OWN_CODE and ("." in str(raw) or ":" in str(raw)):
        raise InputError(f"{name} cannot be {raw!r}. Write a class of your own as FILE.py:CLASS.")
    if setting.choices:
        word = str(raw).strip().lower().replace("-", "_").replace(" ", "_")
        word = _SPELLINGS.get(word, word)
        if "none" in setting.choices and word in ("false", "no", "off"):
            word = "none"
        if word not in setting.choices:
            raise InputError(f"{name} cannot be {raw!r}. {suggest(word, setting.choices)}")
        return word
    if (word := str(raw).strip().lower()) in setting.words:
        return word
    refusal = InputError(f"{name} cannot be {raw!r}. Give {setting.allowed}.")
    try:
        value: float = _ADAPTERS[setting.kind].validate_python(raw)
    except ValidationError:
        raise refusal from None
    in_range = setting.low <= value <= setting.high and value != math.inf
    if setting.numeric and (isinstance(raw, bool) or not in_range):
        raise refusal
    return value


def show_value(value: object) -> str:
    """A value as it would be written in a study file or a selector."""
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:g}" if isinstance(value, float) else str(value)
