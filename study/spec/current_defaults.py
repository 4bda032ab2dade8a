"""The defaults of a new study. Nothing that reads a store or an export may use them."""

import math
from functools import partial
from typing import Any, NamedTuple

from study.spec.defaults import Defaults, Derived
from study.spec.settings import Value


class Size(NamedTuple):
    least_words: int  # of training text, as the mean of its two sides
    table: dict[str, Any]


def _by_optimizer(**lookup: Value) -> Derived:
    return Derived(setting="optimizer", lookup=lookup)


_rates = partial(_by_optimizer, sgd=1.0, adadelta=1.0)


_ARCHITECTURE = "rnn"
# A pair gives the RNN's default, and the Transformer's. These are for a small corpus.
_TABLE: dict[str, Any] = {
    "attention": "global",
    "score": ("dot", "scaled_dot"),
    "window": 10,
    # So that `position_warmup: 0` alone gives the paper's training.
    "position_loss": (Derived(setting="position_warmup", lookup={"0": 0.0}, otherwise=0.3), 0.0),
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
    "share_embeddings": True,
    # At the papers' rates, SGD does not learn with it.
    "layer_norm": _by_optimizer(adam=True, muon=True, sgd=False, adadelta=False),
    "dropout": 0.3,
    "tokenizer": "bpe",
    "vocab_size": 2000,
    "train_on": "train",
    "train_pairs": "all",
    "start_from": "none",
    "freeze": "none",
    "initialization": "xavier",
    "optimizer": "muon",
    "schedule": "standard",
    "learning_rate": _rates(adam=5e-3, muon=7e-3),
    "weight_decay": 0.2,
    "halve_after": 5.0,
    "halve_every": 1.0,
    "clip_norm": 5.0,
    "batch_tokens": 1500,
    "epochs": "auto",
    "label_smoothing": 0.1,
    "precision": "fp32",
    "beam_size": 5,
    "length_penalty": 1.0,
    "replace_unknown": False,
}
_MEDIUM = {
    "vocab_size": 4000,
    "hidden_size": (256, 128),
    "layers": (1, 4),
    "dropout": (0.3, 0.2),
    "batch_tokens": (1500, 1800),
}
# The shapes of Britz et al. 2017, and of the base model of Vaswani et al. 2017.
_LARGE = {
    "vocab_size": 32_000,
    "embedding_size": 512,
    "hidden_size": 512,
    "layers": (2, 6),
    "heads": 8,
    "feedforward_size": Derived(setting="hidden_size", times=4),
    "dropout": (0.2, 0.1),
    "batch_tokens": 8000,
    "learning_rate": _rates(adam=7e-4, muon=1e-3),
    "weight_decay": 0.1,
}
_FINE_TUNING: dict[str, Value | Derived] = {"position_warmup": 0, "sampling_warmup": 0}
_WEIGHT_DECAY_TIMES_WORDS = 70_000
_LONGEST_WARMUP, _WORDS_FOR_100_UPDATES = 1000, 6000
SIZES = {"small": Size(0, {}), "medium": Size(120_000, _MEDIUM), "large": Size(5_000_000, _LARGE)}


def current_defaults(
    words: int = 100_000,
    characters: int = 0,
    bleu_tokenizer: str | None = None,
    has_short_references: bool = False,
) -> Defaults:
    """For training text of so many words, and so many characters that each take a token."""
    size = [name for name, each in SIZES.items() if words >= each.least_words][-1]
    table = _TABLE | SIZES[size].table
    if size == "medium":
        # Weight decay sets how many updates the weights remember, which should span a few epochs.
        weight_decay = float(f"{_WEIGHT_DECAY_TIMES_WORDS / words:.1g}")
        table["weight_decay"] = min(table["weight_decay"], weight_decay)
    # A warm-up must end before the model overfits.
    warmup = min(_LONGEST_WARMUP, 100 * math.ceil(words / _WORDS_FOR_100_UPDATES))
    table = {"position_warmup": warmup, "sampling_warmup": warmup} | table
    # For every tokenizer, so that comparing them changes one thing.
    if 2 * characters > table["vocab_size"]:
        table["vocab_size"] += 1000 * math.ceil(characters / 1000)
    tables = {
        architecture: {name: v[n] if isinstance(v, tuple) else v for name, v in table.items()}
        for n, architecture in enumerate(("rnn", "transformer"))
    }
    return Defaults(
        seeds_under_tune=4,  # one selects, and two would be too few to show a noisy config
        # BLEU counts runs of four words, so it can be 0 for perfect translations of short ones.
        verdict_metric="test_chrf" if has_short_references else "test_bleu",
        architecture=_ARCHITECTURE,
        by_architecture=tables,
        fine_tuning=_FINE_TUNING,
        bleu_tokenizer=bleu_tokenizer,
        corpus_size=size,
    )
