"""The defaults of a new study. Nothing that reads a store or an export may use them."""

import math

from study.spec.defaults import Defaults, Derived
from study.spec.settings import Value

_ARCHITECTURE = "rnn"
_VOCAB_SIZE = 2000
_SHARED: dict[str, Value | Derived] = {
    "attention": "global",
    "score": "dot",
    "window": 10,
    "encoder": "bidirectional",
    "decoder": "luong",
    "self_attention": "none",
    "input_feeding": True,
    "cell": "lstm",
    "layers": 1,
    "decoder_layers": Derived(setting="layers"),
    "heads": 4,
    "feedforward_size": Derived(setting="hidden_size", times=2),
    "embedding_size": 128,
    "hidden_size": 128,
    "maxout_size": Derived(setting="hidden_size"),
    "tie_embeddings": True,
    "share_embeddings": False,
    "layer_norm": False,
    "dropout": 0.1,
    "tokenizer": "bpe",
    "initialization": "xavier",
    "optimizer": "adam",
    "schedule": "standard",
    "learning_rate": Derived(
        setting="optimizer", lookup={"adam": 5e-3, "muon": 5e-3, "sgd": 1.0, "adadelta": 1.0}
    ),
    "weight_decay": 0.0,
    "halve_after": 5.0,
    "halve_every": 1.0,
    "clip_norm": 5.0,
    "batch_tokens": 600,
    "epochs": 2.0,
    "max_epochs": 50.0,
    "label_smoothing": 0.1,
    "precision": "fp32",
    "beam_size": 5,
    "replace_unknown": False,
}
_TRANSFORMER: dict[str, Value | Derived] = {
    "score": "scaled_dot",
    "layers": 2,
    "share_embeddings": True,
    "dropout": 0.05,
    "optimizer": "muon",
    "weight_decay": 0.1,
    "batch_tokens": 1200,
}


def current_defaults(characters: int = 0) -> Defaults:
    """For training text with so many different characters, each of which takes a token."""
    # The same for every tokenizer, so that comparing them changes one thing.
    extra = 1000 * math.ceil(characters / 1000) if 2 * characters > _VOCAB_SIZE else 0
    rnn = _SHARED | {"vocab_size": _VOCAB_SIZE + extra}
    tables = {"rnn": rnn, "transformer": rnn | _TRANSFORMER}
    return Defaults(architecture=_ARCHITECTURE, by_architecture=tables)
