"""A Transformer's weights in CTranslate2's own layers."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from study.data.tokenizer import END, START, UNKNOWN
from study.errors import InputError
from study.nmt.models.interface import Model
from study.nmt.models.transformer.model import sinusoids
from study.spec.settings import Settings, show_value

EXPRESSIBLE = {
    "architecture": "transformer",
    "attention": "global",
    "score": "scaled_dot",
    "encoder": "bidirectional",
    "replace_unknown": False,
}


def check_expressible(settings: Settings) -> None:
    for name, needed in EXPRESSIBLE.items():
        if (value := getattr(settings, name)) not in (needed, None):
            raise InputError(
                f"CTranslate2 cannot express {name}={show_value(value)}, only "
                f"{name}={show_value(needed)}. Use onnx, which takes every built-in model."
            )


def write_model(model: Model, pieces: list[str], positions: int, folder: Path, int8: bool) -> None:
    from ctranslate2.specs import TransformerSpec

    settings, weights = model.settings, model.state_dict()
    spec = TransformerSpec.from_config((settings.layers, settings.decoder_layers), settings.heads)

    def linear(theirs: Any, name: str) -> None:
        theirs.weight = weights[f"{name}.weight"]
        if f"{name}.bias" in weights:
            theirs.bias = weights[f"{name}.bias"]

    def norm(theirs: Any, name: str) -> None:
        theirs.gamma, theirs.beta = weights[f"{name}.weight"], weights[f"{name}.bias"]

    def sublayer(theirs: Any, name: str, linears: list[Any], names: tuple[str, ...]) -> None:
        norm(theirs.layer_norm, f"{name}.norm")
        for each, own in zip(linears, names, strict=True):
            linear(each, f"{name}.{own}")

    table: Tensor = sinusoids(torch.arange(positions), model.output_weight)
    for side, stack in (("encoder", spec.encoder), ("decoder", spec.decoder)):
        stack.position_encodings.encodings = table
        norm(stack.layer_norm, f"{side}_norm")
        for number, layer in enumerate(stack.layer):
            own, ffn, name = layer.self_attention, layer.ffn, f"{side}.{number}"
            sublayer(own, f"{name}.self_attention", own.linear, ("w_qkv", "w_o"))
            sublayer(ffn, f"{name}.feed_forward", [ffn.linear_0, ffn.linear_1], ("w", "w_o"))
            if side == "decoder":
                source = layer.attention
                sublayer(source, f"{name}.source_attention", source.linear, ("w_q", "w_kv", "w_o"))
    target = spec.decoder.embeddings.weight = weights["target_embedding.weight"]
    spec.encoder.embeddings[0].weight = weights.get("source_embedding.weight", target)
    spec.decoder.projection.weight = model.output_weight.detach()
    spec.decoder.projection.bias = weights["output_bias"]
    spec.register_source_vocabulary(pieces)
    spec.register_target_vocabulary(pieces)
    config = spec.config
    config.unk_token, config.eos_token = pieces[UNKNOWN], pieces[END]
    config.bos_token = config.decoder_start_token = pieces[START]
    config.layer_norm_epsilon = 1e-5
    spec.validate()
    spec.optimize("int8" if int8 else None)
    spec.save(str(folder))
