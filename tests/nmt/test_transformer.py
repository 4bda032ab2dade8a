"""The Transformer against torch's own layers, and its use of the fused kernel and the cache."""

import pytest
import torch
from architectures import AWKWARD, ENCODERS, batch_of, random_model, random_pairs
from torch import nn

from study.data.tokenizer import PAD
from study.nmt.decoding.forced import decode_references

SHAPE = {"architecture": "transformer", "hidden_size": 12, "heads": 3, "feedforward_size": 20}


def copy_attention(ours, theirs, projection):
    theirs.in_proj_weight.copy_(projection)
    theirs.in_proj_bias.zero_()
    theirs.out_proj.load_state_dict(ours.w_o.state_dict())


def in_torchs_layers(model):
    options = {"batch_first": True, "norm_first": True, "dtype": torch.double}
    with pytest.warns(UserWarning, match="nested_tensor"):
        theirs = nn.Transformer(12, 3, 2, 3, 20, dropout=0.0, **options)
    theirs.encoder.norm, theirs.decoder.norm = model.encoder_norm, model.decoder_norm
    layers = [*theirs.encoder.layers, *theirs.decoder.layers]
    for own, layer in zip([*model.encoder, *model.decoder], layers, strict=True):
        copy_attention(own.self_attention, layer.self_attn, own.self_attention.w_qkv.weight)
        if source := getattr(own, "source_attention", None):
            projection = torch.cat([source.w_q.weight, source.w_kv.weight])
            copy_attention(source, layer.multihead_attn, projection)
        layer.linear1, layer.linear2 = own.feed_forward.w, own.feed_forward.w_o
        for number, sublayer in enumerate(own.children(), start=1):
            setattr(layer, f"norm{number}", sublayer.norm)
    return theirs


@pytest.mark.parametrize("encoder", ENCODERS)
@pytest.mark.parametrize("need_weights", [False, True])
@torch.no_grad()
def test_it_equals_torchs_transformer_with_the_same_weights(encoder, need_weights):
    model = random_model(SHAPE | {"layers": 2, "decoder_layers": 3, "encoder": encoder})
    theirs, pairs = in_torchs_layers(model), random_pairs(AWKWARD)
    padded = batch_of(pairs)
    outputs = decode_references(model, padded, need_weights).outputs_NTH

    def embed(tokens):
        rates = 10000 ** (-torch.arange(0, 12, 2, dtype=torch.double) / 12)
        angles = torch.arange(tokens.shape[1])[:, None] * rates
        waves = torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)
        return model.target_embedding(tokens) * 12**0.5 + 3 * waves

    def later(tokens):
        return torch.ones(tokens.shape[1], tokens.shape[1], dtype=torch.bool).triu(1)

    for row in range(len(AWKWARD)):
        source, previous, *_ = batch_of(pairs, [row])
        hidden = {"forward": later(source), "reversed": later(source).T}.get(encoder)
        expected = theirs(embed(source), embed(previous), hidden, later(previous))
        torch.testing.assert_close(outputs[row, padded.target_BT[row] != PAD], expected[0])


@pytest.mark.parametrize(("attention", "calls"), [("global", 6), ("local_m", 4)])
def test_plain_attention_runs_in_the_fused_kernel(attention, calls):
    model = random_model(SHAPE | {"attention": attention}).float().train()
    with torch.profiler.profile() as profile:
        decode_references(model, batch_of(random_pairs(AWKWARD)))
    assert sum("flash_attention" in event.name for event in profile.events()) == calls


@torch.no_grad()
def test_a_decoding_step_projects_only_its_own_token():
    model, batch, lengths = random_model(SHAPE), batch_of(random_pairs(AWKWARD)), set()
    memory, state = model.encode(batch.source_BS)
    for module in model.modules():
        if isinstance(module, nn.Linear):
            module.register_forward_hook(lambda _, given, __: lengths.add(given[0].shape[1]))
    for step in torch.arange(6).split(1):
        outputs, state, *_ = model.decode(batch.previous_BT[:, step], step, memory, state)
    assert lengths == {1}
    torch.testing.assert_close(outputs, decode_references(model, batch).outputs_NTH[:, step])
