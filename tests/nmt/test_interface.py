"""Every model keeps the contract in `models/interface.py`, and any that keeps it can be used."""

import numpy as np
import pytest
import torch
from architectures import (
    AWKWARD,
    VOCABULARY,
    batch_of,
    every_architecture,
    force,
    random_model,
    random_pairs,
)
from helpers import resolve
from torch import nn
from torch.fx.experimental.proxy_tensor import make_fx

from study.data.tokenizer import PAD
from study.data.tokens import TokenPairs
from study.nmt.decoding.beam import beam_search
from study.nmt.decoding.forced import decode_references, teacher_force
from study.nmt.kernels.layout import BeamLayout
from study.nmt.kernels.scope import fast_kernels
from study.nmt.models import build
from study.nmt.models.attention import Attention
from study.nmt.models.interface import Decoded, Model, select_rows
from study.nmt.models.scores import Score
from study.nmt.training.trainer import Trainer


@every_architecture
@torch.no_grad()
def test_steps_can_be_split_and_rows_selected(values):
    model, batch = random_model(values), batch_of(random_pairs(AWKWARD))
    whole = decode_references(model, batch, need_weights=True)
    memory, state = model.encode(batch.source_BS)
    rows, layout = torch.arange(5), None
    with fast_kernels():
        for steps in torch.arange(8).split([1, 2, 1, 3, 1]):
            if steps[0] == 3:  # three sentences are left, with two, one and two hypotheses
                rows = torch.tensor([4, 4, 0, 1, 1])
                layout = BeamLayout(3, 2, torch.tensor([0, 1, 2, 4, 5]))
                memory, state = select_rows(memory, rows[1:4]), select_rows(state, rows)
            previous = batch.previous_BT[rows][:, steps]
            outputs, state, weights, _ = model.decode(
                previous, steps, memory, state, layout=layout, need_weights=True
            )
            torch.testing.assert_close(outputs, whole.outputs_NTH[rows][:, steps])
            if model.has_attention:
                torch.testing.assert_close(weights, whole.weights_NTS[rows][:, steps])


@pytest.mark.parametrize(
    "values",
    [{"attention": "local_m", "window": 1}, {"decoder": "bahdanau", "attention": "local_p"}],
)
@torch.no_grad()
def test_a_traced_step_serves_every_step(values):
    model, batch = random_model(values), batch_of(random_pairs(AWKWARD))
    memory, state = model.encode(batch.source_BS)
    steps = torch.arange(6).split(1)
    trace = make_fx(lambda *given: model.decode(*given)[:2])
    traced = trace(batch.previous_BT[:, steps[0]], steps[0], memory, state)
    for step in steps:
        outputs, state = traced(batch.previous_BT[:, step], step, memory, state)
    torch.testing.assert_close(outputs, decode_references(model, batch).outputs_NTH[:, step])


class Distance(Score):
    def forward(self, query, keys):
        return -(query[:, :, None] - keys[:, None]).square().sum(-1)


class Diagonal(Attention):
    def forward(self, scores, query, mask, steps):
        distances = (torch.arange(mask.shape[-1]) - steps[:, None]).abs()
        return (scores - distances).masked_fill(~mask, -torch.inf).softmax(-1)


@pytest.mark.parametrize("attention", ["global", "local_p", Diagonal])
def test_a_score_and_attention_in_plain_torch_work_with_the_fast_kernels(attention):
    model = random_model({"attention": "local_p", "window": 1} if attention == "local_p" else {})
    if attention is Diagonal:
        model.attention = Diagonal(7)
    model.attention.score = Distance(7)
    batch, weights = batch_of(random_pairs(AWKWARD)), [*model.parameters()]
    plain = force(model, batch)[0].gather(2, batch.target_BT[..., None])[batch.target_BT != PAD]
    torch.testing.assert_close(
        torch.autograd.grad(teacher_force(model, batch).loss, weights),
        torch.autograd.grad(-plain.sum(), weights),
    )


class Cached(Model):
    """No recurrence: a state that grows, as a cache of keys and values does."""

    query_delay, has_self_attention = 1, False

    def __init__(self, settings, vocab_size):
        super().__init__(settings, vocab_size)
        self.embedding, self.mix = nn.Embedding(vocab_size, 16), nn.Linear(48, 16)

    @property
    def output_weight(self):
        return self.embedding.weight

    def initialize(self, seed):
        generator = torch.Generator().manual_seed(seed)
        for weight in self.parameters():
            nn.init.normal_(weight, std=0.2, generator=generator)

    def encode(self, source_BS):
        return (self.embedding(source_BS[:, :1]),), (torch.zeros(len(source_BS), 0, 16),)

    def decode(self, previous_NT, steps_T, memory, state, *, layout=None, **_):
        layout = layout or BeamLayout(len(memory[0]), len(previous_NT) // len(memory[0]))
        embedded = self.embedding(previous_NT)
        cache = torch.cat([state[0], embedded], dim=1)
        first = layout.by_row(memory[0].expand(-1, layout.width, -1), 1, 16).expand_as(embedded)
        joined = torch.cat([first, embedded, cache.cumsum(1)[:, steps_T]], dim=-1)
        return Decoded(self.mix(joined).tanh(), (cache,))


def test_another_architecture_trains_and_translates(monkeypatch):
    monkeypatch.setattr(build, "_build", Cached)
    source = random_pairs([(2, 2)] * 200).source
    settings = resolve({"attention": "none", "learning_rate": 0.05, "epochs": 80})
    trainer = Trainer(settings, VOCABULARY, TokenPairs(source, source), 1, "cpu")
    while trainer.step < trainer.total_steps:
        trainer.train_step()
    words = torch.from_numpy(source.padded(np.arange(20)))
    best = beam_search([trainer.model.eval()], words, np.full(20, 5), 3)
    assert [hypothesis.tokens for hypothesis in best] == words[:, :1].tolist()
