"""The defaults of a new study. Nothing that reads a store or an export may use them."""

import math
from typing import Any

from study.spec.defaults import Defaults, Derived
from study.spec.settings import Value

_ARCHITECTURE = "rnn"
_RATES: dict[str, Value] = {"adam": 5e-3, "muon": 5e-3, "sgd": 1.0, "adadelta": 1.0}
# A pair gives the RNN's default, and the Transformer's.
_TABLE: dict[str, Any] = {
    "attention": "global",
    "score": ("dot", "scaled_dot"),
    "window": 10,
    "position_warmup": 1000,
    "encoder": "bidirectional",
    "decoder": "luong",
    "self_attention": "none",
    "input_feeding": True,
    "cell": "lstm",
    "layers": (1, 2),
    "decoder_layers": Derived(setting="layers"),
    "heads": 4,
    "feedforward_size": Derived(setting="hidden_size", times=2),
    "embedding_size": 128,
    "hidden_size": 128,
    "maxout_size": Derived(setting="hidden_size"),
    "tie_embeddings": True,
    "share_embeddings": (False, True),
    "layer_norm": False,
    "dropout": (0.1, 0.05),
    "tokenizer": "bpe",
    "vocab_size": 2000,
    "initialization": "xavier",
    "optimizer": ("adam", "muon"),
    "schedule": "standard",
    "learning_rate": Derived(setting="optimizer", lookup=_RATES),
    "weight_decay": (0.0, 0.1),
    "halve_after": 5.0,
    "halve_every": 1.0,
    "clip_norm": 5.0,
    "batch_tokens": (600, 1200),
    "epochs": 2.0,
    "max_epochs": 50.0,
    "label_smoothing": 0.1,
    "precision": "fp32",
    "beam_size": 5,
    "length_penalty": 1.0,
    "replace_unknown": False,
}


def current_defaults(characters: int = 0, bleu_tokenizer: str | None = None) -> Defaults:
    """For training text with so many different characters, each of which takes a token."""
    table, size = dict(_TABLE), _TABLE["vocab_size"]
    if 2 * characters > size:  # for every tokenizer, so that comparing them changes one thing
        table["vocab_size"] = size + 1000 * math.ceil(characters / 1000)
    tables = {
        architecture: {name: v[n] if isinstance(v, tuple) else v for name, v in table.items()}
        for n, architecture in enumerate(("rnn", "transformer"))
    }
    return Defaults(
        architecture=_ARCHITECTURE, by_architecture=tables, bleu_tokenizer=bleu_tokenizer
    )
