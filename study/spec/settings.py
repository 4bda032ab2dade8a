"""Every setting, declared once. Validation, names, columns and the docs' table come from here."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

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
_LEARNING_RATES = {"adam": 5e-3, "muon": 5e-3, "sgd": 1.0, "adadelta": 1.0}
_ADAPTERS: dict[type, TypeAdapter[Any]] = {kind: TypeAdapter(kind) for kind in (bool, int, float)}


@dataclass(frozen=True)
class Setting:
    kind: type
    default: Value | None  # None where it follows another setting: see `resolve`
    meaning: str
    choices: tuple[str, ...] = ()
    words: tuple[str, ...] = ()  # that a numeric setting takes in place of a number
    low: float = 1
    high: float = math.inf
    # It applies only where each of these settings has one of these values.
    needs: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # False for a setting of the evaluation, which needs no new training.
    shapes_weights: bool = True
    # For a setting added after the first release: the value that trials had before it existed.
    old_value: Value | None = None
    transformer_default: Value | None = None  # where that has one of its own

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


def _declare(kind: type, default: Value | None, meaning: str, **rules: Any) -> Any:
    return field(metadata={"setting": Setting(kind, default, meaning, **rules)})


def _choice(choices: tuple[str, ...], default: str, meaning: str, **rules: Any) -> Any:
    return _declare(str, default, meaning, choices=choices, **rules)


@dataclass(frozen=True)
class Settings:
    """One config. A setting that does not apply is None."""

    architecture: str = _choice(
        ("rnn", "transformer"), "rnn", "The kind of model.", old_value="rnn"
    )
    attention: str = _choice(("none", *_ATTENDING), "global", "How the decoder reads the source.")
    score: str | None = _choice(
        SCORES,
        "dot",
        "How a query rates a source state.",
        needs={"attention": _ATTENDING},
        transformer_default="scaled_dot",
    )
    window: int | None = _declare(
        int,
        10,
        "D: a step sees 2D+1 source tokens.",
        high=100_000,
        needs={"attention": ("local_m", "local_p")},
    )
    encoder: str = _choice(
        ("forward", "reversed", "bidirectional"), "bidirectional", "The direction of reading."
    )
    decoder: str | None = _choice(("luong", "bahdanau"), "luong", "Whose decoder.", needs=_RNN)
    self_attention: str | None = _choice(
        ("none", *SCORES),
        "none",
        "The score with which source states attend to each other.",
        needs=_RNN,
    )
    input_feeding: bool | None = _declare(
        bool,
        True,
        "Feed each attentional state into the next step.",
        needs={**_RNN, "decoder": ("luong",), "attention": _ATTENDING},
    )
    cell: str | None = _choice(("lstm", "gru"), "lstm", "The recurrent cell.", needs=_RNN)
    layers: int = _declare(
        int, 1, "Layers, in the encoder and in the decoder.", high=64, transformer_default=2
    )
    decoder_layers: int | None = _declare(
        int, None, "The decoder's own depth. By default, layers.", high=64, needs=_TRANSFORMER
    )
    heads: int | None = _declare(
        int, 4, "Attention heads, which share hidden_size equally.", high=1024, needs=_TRANSFORMER
    )
    feedforward_size: int | None = _declare(
        int,
        None,
        "Units in a feed-forward layer. By default, twice hidden_size.",
        high=1_999_998,
        needs=_TRANSFORMER,
    )
    embedding_size: int | None = _declare(
        int, 128, "The width of a token's embedding.", high=999_999, needs=_RNN
    )
    hidden_size: int = _declare(
        int,
        128,
        "The width of a state. An RNN's two directions take half each.",
        low=2,
        high=999_999,
    )
    maxout_size: int | None = _declare(
        int,
        None,
        "Maxout units. By default, hidden_size.",
        high=999_999,
        needs={**_RNN, "decoder": ("bahdanau",)},
    )
    tie_embeddings: bool = _declare(
        bool, True, "Use the target embedding as the output layer, projected if sizes differ."
    )
    share_embeddings: bool = _declare(
        bool,
        False,
        "One embedding for the source and the target.",
        old_value=False,
        transformer_default=True,
    )
    layer_norm: bool | None = _declare(
        bool,
        False,
        "Normalize the source states and the decoder's output.",
        needs=_RNN,
        old_value=False,
    )
    dropout: float = _declare(
        float,
        0.1,
        "On embeddings, between layers and before the output layer.",
        low=0,
        high=0.99,
        transformer_default=0.05,
    )
    tokenizer: str = _choice(("bpe", "unigram", "word"), "bpe", "How text is cut into tokens.")
    vocab_size: int = _declare(int, 2000, "Tokens, for both languages together.", high=999_999)
    initialization: str | None = _choice(
        ("xavier", "sutskever", "bahdanau", "luong"),
        "xavier",
        "Ours, or that of a paper.",
        needs=_RNN,
    )
    optimizer: str = _choice(
        tuple(_LEARNING_RATES), "adam", "The optimizer.", transformer_default="muon"
    )
    schedule: str = _choice(
        ("standard", "resumable"),
        "standard",
        "The optimizer's own, or one that a longer run can go on from.",
        old_value="standard",
    )
    learning_rate: float = _declare(
        float, None, "The peak rate. By default, 0.005 for adam and muon, and else 1.", low=1e-12
    )
    weight_decay: float | None = _declare(
        float,
        0.0,
        "Each step shrinks the matrices by this times the rate, as in AdamW.",
        low=0,
        high=10,
        needs={"optimizer": _USING_ADAM},
        old_value=0.0,
        transformer_default=0.1,
    )
    halve_after: float | None = _declare(
        float, 5.0, "Epochs before the first halving.", low=0, needs=_HALVING
    )
    halve_every: float | None = _declare(
        float, 1.0, "Epochs between halvings.", low=0.001, needs=_HALVING
    )
    clip_norm: float = _declare(float, 5.0, "The gradient's largest norm.", low=0.001)
    batch_tokens: int = _declare(
        int, 600, "Target tokens in a batch.", high=999_999, transformer_default=1200
    )
    epochs: float | str = _declare(
        float,
        2.0,
        "Passes over the training set. auto trains to convergence, on the resumable schedule.",
        words=("auto",),
        low=0.001,
        high=999_999,
    )
    max_epochs: float | None = _declare(
        float,
        50.0,
        "The most that it trains.",
        low=0.001,
        high=999_999,
        needs={"epochs": ("auto",)},
    )
    label_smoothing: float = _declare(
        float, 0.1, "Probability spread evenly over the vocabulary.", low=0, high=0.99
    )
    precision: str = _choice(("fp32", "bf16"), "fp32", "bf16 trains under autocast.")
    beam_size: int = _declare(int, 5, "1 is greedy search.", high=1000, shapes_weights=False)
    replace_unknown: bool | None = _declare(
        bool,
        False,
        "Replace an unknown word by the source word that was attended to most.",
        needs={"tokenizer": ("word",), "attention": _ATTENDING},
        shapes_weights=False,
    )
    code_digest: str | None = _declare(str, None, "Of the user's own files that the config uses.")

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
DEFAULTS = {name: setting.default for name, setting in SETTINGS.items()}
_TRANSFORMER_DEFAULTS = DEFAULTS | {
    name: setting.transformer_default
    for name, setting in SETTINGS.items()
    if setting.transformer_default is not None
}
# Those that `why_no_config` looks at.
CONSTRAINED = ("architecture", "attention", "hidden_size", "heads")


def with_defaults(chosen: Mapping[str, Any]) -> dict[str, Any]:
    """A value for every setting, whether it applies or not."""
    defaults = _TRANSFORMER_DEFAULTS if chosen.get("architecture") == "transformer" else DEFAULTS
    values: dict[str, Any] = defaults | {
        name: value for name, value in chosen.items() if value is not None
    }
    following = {
        "learning_rate": _LEARNING_RATES[values["optimizer"]],
        "maxout_size": values["hidden_size"],
        "decoder_layers": values["layers"],
        "feedforward_size": 2 * values["hidden_size"],
    }
    values |= {name: values[name] or value for name, value in following.items()}
    return values | {"schedule": "resumable"} if values["epochs"] == "auto" else values


def resolve(chosen: Mapping[str, Any]) -> Settings:
    """Fill in the defaults around checked values, and clear what does not apply."""
    values = with_defaults(chosen)
    cleared: dict[str, Any] = {
        name: value if SETTINGS[name].applies(values) else None for name, value in values.items()
    }
    if not any(Reference.parse(cleared[name]) for name in OWN_CODE):
        cleared["code_digest"] = None
    return Settings(**cleared)


def why_no_config(chosen: Mapping[str, Any]) -> str | None:
    """Why these values together have no meaning, if they have none."""
    if chosen.get("architecture") != "transformer":
        return None
    values = with_defaults(chosen)
    if values["attention"] == "none":
        return "without attention, a Transformer's decoder would see nothing of the source"
    if values["hidden_size"] % values["heads"]:
        return "a Transformer's heads share hidden_size equally, so it must be a multiple of heads"
    return None


def with_old_values(stored: dict[str, Any]) -> dict[str, Any]:
    """A stored config's values, with those of the settings that were added since."""
    added = {
        name: setting.old_value
        for name, setting in SETTINGS.items()
        if setting.old_value is not None and name not in stored
    }
    return resolve(stored | added).applicable() if added else stored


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
