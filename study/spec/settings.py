"""Every setting, declared once. Validation, names, columns and the docs' table come from here."""

import math
import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self, get_args

from pydantic import TypeAdapter, ValidationError

from study.errors import InputError, suggest
from study.spec.mixtures import parse_train_on
from study.user_code import Reference

Value = bool | int | float | str

SCORES = ("dot", "scaled_dot", "cosine", "general", "concat", "location")
LOCATION_SLOTS = 128
LENGTHS = ("epochs", "max_epochs", "updates")
OWN_CODE = ("attention", "score")  # these also take a class of the user's
_ATTENDING = ("global", "local_m", "local_p", "hard")
_HALVING = {"optimizer": ("sgd",), "schedule": ("standard",)}
_RNN, _TRANSFORMER = {"architecture": ("rnn",)}, {"architecture": ("transformer",)}
_IN_EPOCHS = {"updates": (None,)}
_AN_EXPORT = "an export"
USING_ADAM = ("adam", "muon")
_ENDLESS = 10**15
_SPELLINGS = {"additive": "concat", "float32": "fp32", "bfloat16": "bf16"}
_ADAPTERS: dict[type, TypeAdapter[Any]] = {kind: TypeAdapter(kind) for kind in (bool, int, float)}


@dataclass(frozen=True)
class Setting:
    kind: type
    meaning: str
    choices: tuple[str, ...] = ()
    words: tuple[str, ...] = ()  # that a numeric setting takes in place of a number
    form: str = ""  # of a setting that takes other text than choices
    low: float = 1
    high: float = math.inf
    # It applies only where each of these settings has one of these values.
    needs: Mapping[str, tuple[str | None, ...]] = field(default_factory=dict)
    # False for a setting of the evaluation, which needs no new training.
    shapes_weights: bool = True
    # True where it only chooses data or first weights, whose own digests name a training.
    chooses_inputs: bool = False
    # The value that turns its feature off. Ids leave it out, so a new feature renames no trial.
    off: Value | None = None

    @property
    def numeric(self) -> bool:
        return self.kind in (int, float)

    @property
    def allowed(self) -> str:
        if self.choices or self.form:
            return self.form or ", ".join(self.choices)
        if self.kind is bool:
            return "true or false"
        number = "a whole number" if self.kind is int else "a number"
        span = f"from {self.low:g} to {self.high:,g}"
        span = f"of {self.low:g} or more" if self.high == math.inf else span
        return ", or ".join([f"{number} {span}", *self.words])

    @property
    def condition(self) -> str:
        words = {name: " or ".join(v or "not set" for v in on) for name, on in self.needs.items()}
        return " and ".join(f"{name} is {on}" for name, on in words.items())

    def applies(self, values: Mapping[str, Any]) -> bool:
        if Reference.parse(values["attention"]):  # the user's own has a score, and no window
            values = {**values, "attention": "global"}
        if values.get("start_from", "none") != "none":
            values = {**values, "start_from": _AN_EXPORT}
        return all(values.get(name) in on for name, on in self.needs.items())


def _declare(meaning: str, choices: tuple[str, ...] = (), **rules: Any) -> Any:
    return field(metadata={"meaning": meaning, "choices": choices, **rules})


@dataclass(frozen=True)
class Settings:
    """One config. A setting that does not apply is None."""

    architecture: str = _declare("The kind of model.", ("rnn", "transformer"), off="rnn")
    attention: str = _declare("How the decoder reads the source.", ("none", *_ATTENDING))
    score: str | None = _declare(
        "How a query rates a source state.", SCORES, needs={"attention": _ATTENDING}
    )
    window: int | None = _declare(
        "D: a step sees 2D+1 source tokens.",
        high=100_000,
        needs={"attention": ("local_m", "local_p")},
    )
    position_warmup: int | None = _declare(
        "Updates over which a wide window shrinks to D. 0 is the paper's training.",
        low=0,
        needs={"attention": ("local_p",)},
        off=0,
    )
    position_loss: float | None = _declare(
        "The weight of a loss that draws the position to where the scores point.",
        low=0,
        high=100,
        needs={"attention": ("local_p",)},
        off=0.0,
    )
    sampling_warmup: int | None = _declare(
        "Updates with soft attention, before it begins to sample.",
        low=0,
        needs={"attention": ("hard",)},
        off=0,
    )
    encoder: str = _declare("The direction of reading.", ("forward", "reversed", "bidirectional"))
    decoder: str | None = _declare("Whose decoder.", ("luong", "bahdanau"), needs=_RNN)
    self_attention: str | None = _declare(
        "The score with which source states attend to each other.", ("none", *SCORES), needs=_RNN
    )
    input_feeding: bool | None = _declare(
        "Feed each attentional state into the next step.",
        needs={**_RNN, "decoder": ("luong",), "attention": _ATTENDING},
    )
    cell: str | None = _declare("The recurrent cell.", ("lstm", "gru"), needs=_RNN)
    layers: int = _declare("Layers, in the encoder and in the decoder.", high=64)
    decoder_layers: int | None = _declare("The decoder's own depth.", high=64, needs=_TRANSFORMER)
    heads: int | None = _declare(
        "Attention heads, which share hidden_size equally.", high=1024, needs=_TRANSFORMER
    )
    feedforward_size: int | None = _declare(
        "Units in a feed-forward layer.", high=1_999_998, needs=_TRANSFORMER
    )
    embedding_size: int | None = _declare(
        "The width of a token's embedding.", high=999_999, needs=_RNN
    )
    hidden_size: int = _declare(
        "The width of a state. An RNN's two directions take half each.", low=2, high=999_999
    )
    maxout_size: int | None = _declare(
        "Maxout units.", high=999_999, needs={**_RNN, "decoder": ("bahdanau",)}
    )
    tie_embeddings: bool = _declare(
        "Use the target embedding as the output layer, projected if sizes differ."
    )
    share_embeddings: bool = _declare("One embedding for the source and the target.", off=False)
    layer_norm: bool | None = _declare(
        "Normalize the source states and the decoder's output.", needs=_RNN, off=False
    )
    dropout: float = _declare(
        "On embeddings, between layers and before the output layer.", low=0, high=0.99
    )
    tokenizer: str = _declare("How text is cut into tokens.", ("bpe", "unigram", "word"))
    vocab_size: int = _declare("Tokens, for both languages together.", high=999_999)
    train_on: str = _declare(
        "The corpora to train on. An epoch sees `3 * NAME` three times.",
        form="names of corpora, joined by +",
        chooses_inputs=True,
        off="train",
    )
    train_pairs: int | str = _declare(
        "The size of a sample of train_on. A smaller sample is part of each larger one.",
        words=("all",),
        chooses_inputs=True,
        off="all",
    )
    start_from: str = _declare(
        "The model to fine-tune. Its weights, vocabulary and shape are taken over.",
        form="none, or an export's folder",
        chooses_inputs=True,
        off="none",
    )
    freeze: str | None = _declare(
        "The weights that fine-tuning leaves as they are.",
        ("none", "embeddings", "encoder"),
        needs={"start_from": (_AN_EXPORT,)},
        off="none",
    )
    initialization: str | None = _declare(
        "Ours, or that of a paper.", ("xavier", "sutskever", "bahdanau", "luong"), needs=_RNN
    )
    optimizer: str = _declare("The optimizer.", (*USING_ADAM, "sgd", "adadelta"))
    schedule: str = _declare(
        "Of the learning rate: the optimizer's usual one, or one that a longer run can resume.",
        ("standard", "resumable"),
        off="standard",
    )
    learning_rate: float = _declare("The peak rate.", low=1e-12)
    weight_decay: float | None = _declare(
        "Each step shrinks the matrices by this times the rate, as in AdamW.",
        low=0,
        high=10,
        needs={"optimizer": USING_ADAM},
        off=0.0,
    )
    halve_after: float | None = _declare("Epochs before the first halving.", low=0, needs=_HALVING)
    halve_every: float | None = _declare("Epochs between halvings.", low=0.001, needs=_HALVING)
    clip_norm: float = _declare("The gradient's largest norm.", low=0.001)
    batch_tokens: int = _declare("Target tokens in a batch.", high=999_999)
    epochs: float | str | None = _declare(
        "Passes over the training set. auto trains to convergence, on the resumable schedule.",
        words=("auto",),
        low=0.001,
        high=999_999,
        needs=_IN_EPOCHS,
    )
    max_epochs: float | None = _declare(
        "A limit on the training of a trial that has not converged.",
        low=0.001,
        high=999_999,
        needs={"epochs": ("auto",), **_IN_EPOCHS},
    )
    updates: int | None = _declare("The length of training in updates, in place of epochs.")
    label_smoothing: float = _declare(
        "Probability spread evenly over the vocabulary.", low=0, high=0.99
    )
    precision: str = _declare("bf16 trains under autocast.", ("fp32", "bf16"))
    beam_size: int = _declare("1 is greedy search.", high=1000, shapes_weights=False)
    length_penalty: float = _declare(
        "The winner has the best log-probability over its length to this power.",
        low=0,
        high=10,
        shapes_weights=False,
        off=1.0,
    )
    replace_unknown: bool | None = _declare(
        "Replace an unknown word by a copy of the source word that it attends to.",
        needs={"tokenizer": ("word",), "attention": _ATTENDING},
        shapes_weights=False,
    )
    code_digest: str | None = _declare("Of the user's own files that the config uses.")

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """From a value for each setting that applies, as stored. No default is filled in."""
        return cls(**{**dict.fromkeys(SETTINGS), **values})

    @property
    def warmup_updates(self) -> int:
        """Of its attention."""
        return self.position_warmup or self.sampling_warmup or 0

    @property
    def has_parent(self) -> bool:
        return self.start_from not in (None, "none")

    @property
    def is_open_ended(self) -> bool:
        return self.epochs == "auto" and not self.max_epochs

    def most_updates(self, in_an_epoch: int) -> int:
        if self.is_open_ended:
            return _ENDLESS
        epochs = self.max_epochs or float(self.epochs or 0)
        return self.updates or max(1, round(epochs * in_an_epoch))

    @property
    def starts_with_large_states(self) -> bool:
        """An RNN's small states would leave the softmax of scaled_dot flat."""
        is_ours = self.initialization == "xavier"
        return self.score == "scaled_dot" and is_ours and bool(self.layer_norm)

    @property
    def embedding_width(self) -> int:
        return self.embedding_size or self.hidden_size

    @property
    def uses_adam(self) -> bool:
        """Muon leaves some weights to Adam, and takes its rates and its schedule."""
        return self.optimizer in USING_ADAM

    def applicable(self) -> dict[str, Value]:
        return {name: value for name, value in vars(self).items() if value is not None}


_KINDS = {name: (*get_args(hint), hint)[0] for name, hint in Settings.__annotations__.items()}
SETTINGS = {each.name: Setting(_KINDS[each.name], **each.metadata) for each in fields(Settings)}
SETTABLE = [name for name in SETTINGS if name != "code_digest"]
# What a model's weights fix. `initialization` also sets the scale of an RNN's embeddings.
SHAPE = {"architecture", "attention", "score", "encoder", "decoder", "self_attention", "cell"}
SHAPE |= {"input_feeding", "layers", "decoder_layers", "heads", "feedforward_size", "layer_norm"}
SHAPE |= {"embedding_size", "hidden_size", "maxout_size", "tie_embeddings", "share_embeddings"}
SHAPE |= {"tokenizer", "vocab_size", "initialization"}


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
    if name == "train_on":
        return parse_train_on(raw)
    if name == "start_from":
        return _parse_start_from(raw)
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


def _parse_start_from(raw: object) -> str:
    if (text := str(raw).strip()).lower() in ("none", "false", "no", "off"):
        return "none"
    if not text or not isinstance(raw, str | int | float) or raw is True:
        raise InputError(f"start_from cannot be {raw!r}. Give none, or an export's folder.")
    return posixpath.normpath(text)


def show_value(value: object) -> str:
    """A value as it would be written in a study file or a selector."""
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:g}" if isinstance(value, float) else str(value)
