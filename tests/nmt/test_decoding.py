from contextlib import nullcontext
from itertools import product

import numpy as np
import pytest
import torch
from architectures import (
    AWKWARD,
    batch_of,
    every_architecture,
    force,
    random_model,
    random_pairs,
    sentences,
)
from stand_in import gpu_path

from study.data.tokenizer import END, PAD, START, UNKNOWN
from study.data.tokens import TokenPairs
from study.data.vocabulary import learn_vocabulary
from study.nmt.decoding.beam import beam_search
from study.nmt.decoding.translation import Search, translate
from study.nmt.kernels.layout import BeamLayout
from study.nmt.kernels.topk import top_candidates

BANNED = (PAD, START, UNKNOWN)


def search(models, pairs, beam, limit, rows=None):
    source = batch_of(pairs, rows).source_BS
    return beam_search(models, source, np.full(len(source), limit), beam, BANNED)


@every_architecture
@torch.no_grad()
def test_a_beam_of_one_is_greedy_and_batching_changes_nothing(values):
    model, pairs = random_model(values), random_pairs(AWKWARD)
    for row, best in enumerate(search([model], pairs, 1, 6)):
        own = TokenPairs(
            sentences([pairs.source.padded(torch.tensor([row]).numpy())[0]]),
            sentences([[*best.tokens, END]]),
        )
        scores = force(model, batch_of(own))[0][0]
        scores[:, BANNED] = -torch.inf
        assert scores.argmax(-1).tolist()[:6] == [*best.tokens, END][:6]
    for row, best in enumerate(search([model], pairs, 3, 6)):
        (alone,) = search([model], pairs, 3, 6, [row])
        assert (alone.tokens, alone.score) == (best.tokens, pytest.approx(best.score))


def test_a_large_batch_gives_what_its_sentences_give_alone():
    model, pairs = random_model({}, 300), random_pairs(AWKWARD * 8)
    together = search([model], pairs, 3, 6)
    alone = [search([model], pairs, 3, 6, [row])[0] for row in range(len(together))]
    assert [best.tokens for best in together] == [best.tokens for best in alone]


@torch.no_grad()
def exhaustive(models, source, limit, length_penalty=1):
    options = [[*words, END] for n in range(limit + 1) for words in product((4, 5, 6), repeat=n)]
    batch = batch_of(TokenPairs(sentences([source] * len(options)), sentences(options)))
    mean = torch.stack([force(model, batch)[0].exp() for model in models]).mean(0).log()
    real = batch.target_BT != PAD
    totals = (mean.gather(2, batch.target_BT[..., None])[..., 0] * real).sum(1)
    scores = totals / real.sum(1).double() ** length_penalty
    return options[scores.argmax()][:-1], pytest.approx(scores.max().item())


@every_architecture
def test_a_wide_beam_finds_the_exhaustive_optimum(values):
    model, sources = random_model(values, 7, spread=1.0), [[4, 5, 6] * 6 + [END], [5, END]]
    best = search([model], TokenPairs(sentences(sources), sentences(sources)), 200, 4)
    assert [(h.tokens, h.score) for h in best] == [exhaustive([model], s, 4) for s in sources]


def test_the_length_penalty_is_a_power_of_the_length():
    model, source, lengths = random_model({}, 7, spread=1.0), [4, 5, 6, END], []
    batch = batch_of(TokenPairs(sentences([source]), sentences([source])))
    for penalty in (0, 0.5, 2):
        (best,) = beam_search([model], batch.source_BS, np.array([4]), 200, BANNED, False, penalty)
        assert (best.tokens, best.score) == exhaustive([model], source, 4, penalty)
        lengths.append(len(best.tokens))
    assert lengths[0] < lengths[-1]


def test_an_ensemble_averages_probabilities():
    models = [random_model(v, 7) for v in ({"attention": "none"}, {"decoder": "bahdanau"}, {})]
    pairs = TokenPairs(*[sentences([[6, 4, END]])] * 2)
    (best,) = search(models, pairs, 200, 4)
    assert (best.tokens, best.score) == exhaustive(models, [6, 4, END], 4)


@pytest.mark.parametrize("size", [3, 600, 1234])
@pytest.mark.parametrize("path", [nullcontext, gpu_path])
def test_the_fast_top_k_is_top_k(size, path):
    torch.manual_seed(0)
    layout = BeamLayout(sentences=3, width=3, slots_N=torch.tensor([0, 1, 2, 3, 5, 7, 8]))
    scores, gains = torch.randn(7), torch.randn(7, size)
    gains[0, -1] = gains[3, 0] = 9
    with path():
        best, tokens, parents = top_candidates(scores, gains, layout, 5)
    totals = scores[:, None] + gains
    expected = [part.flatten().topk(5).values for part in totals.split([3, 2, 2])]
    assert best.equal(torch.stack(expected))
    assert best.equal(totals[parents, tokens])


def test_unknown_words_are_replaced_by_the_word_attended_to():
    vocabulary = learn_vocabulary("word", 20, ["one two three"])
    model = random_model(
        {"attention": "local_m", "window": 1, "score": "location"}, len(vocabulary)
    )
    model.output_bias.data[UNKNOWN] = 100
    # Every query scores position 2 highest, so each window gives its word nearest to that.
    model.attention.score.forward = lambda query, keys: (
        -(torch.arange(keys.shape[1]) - 2.0).abs().double().expand(*query.shape[:2], -1)
    )
    line = "Zoë Ab Ünal Qx"
    plain, replaced = (
        next(translate([model], vocabulary, [line], Search(2, on))).text for on in (False, True)
    )
    assert set(plain.split()) == {"UNK"}
    assert replaced.split()[:4] == ["Ab", "Ünal", "Ünal", "Ünal"]
