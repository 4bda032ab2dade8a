import numpy as np
import pytest
import torch
from architectures import AWKWARD, batch_of, every_architecture, force, random_model, random_pairs
from equations import equations_of
from helpers import resolve

from study.data.tokenizer import END
from study.nmt.decoding import alignment
from study.nmt.decoding.alignment import NEGLIGIBLE, alignment_weights
from study.nmt.kernels.scope import fast_kernels
from study.nmt.models import scores
from study.nmt.models.build import new_model
from study.spec.settings import SCORES
from study.spec.sizes import parameter_count


def check_against_equations(model, pairs):
    """Each sentence alone in plain torch, and in a padded batch with the fast kernels."""
    with torch.no_grad(), fast_kernels():
        together, weights = force(model, batch_of(pairs))
    centres = []
    for row in range(len(pairs.source)):
        batch = batch_of(pairs, [row])
        with torch.no_grad():
            alone = force(model, batch)[0][0]
        worked = equations_of(model, batch.source_BS[0].tolist())
        for t, (probabilities, a, _) in enumerate(worked.run(batch.previous_BT[0].tolist())):
            np.testing.assert_allclose(alone[t].exp(), probabilities, atol=1e-9)
            np.testing.assert_allclose(together[row, t].exp(), probabilities, atol=1e-9)
            if model.has_attention:
                np.testing.assert_allclose(weights[row, t, : len(a)], a, atol=1e-9)
                assert not weights[row, t, len(a) :].any()
        centres.append(worked.centres)
    return centres


@every_architecture
def test_every_step_agrees_with_the_equations_alone_and_padded(values):
    check_against_equations(random_model(values), random_pairs(AWKWARD))


@pytest.mark.parametrize("decoder", ["luong", "bahdanau"])
@pytest.mark.parametrize("score", SCORES)
@pytest.mark.parametrize("length", [5, 18])
def test_local_p_at_both_ends_of_a_sentence(decoder, score, length):
    model = random_model({"attention": "local_p", "window": 1, "score": score, "decoder": decoder})
    direction, reached = model.attention.v_p.weight.detach().clone(), set()
    for sign in (6, -6, 15, -15, 60, -60):
        model.attention.v_p.weight.data = sign * direction
        reached.update(check_against_equations(model, random_pairs([(length, 10)]))[0])
    assert {0, length - 1} <= reached


def test_location_past_its_last_slot():
    model = random_model({"score": "location"})
    check_against_equations(model, random_pairs([(scores.LOCATION_SLOTS + 5, 2)]))


@every_architecture
def test_the_three_read_outs(values):
    model, pairs = random_model(values), random_pairs([(17, 5), (3, 6)])
    if not model.has_attention:
        assert values["attention"] == "none"
        return
    shift = 2 if values.get("decoder") == "bahdanau" else 1
    for row, views in enumerate(alignment_weights(model, pairs)):
        batch = batch_of(pairs, [row])
        target = batch.target_BT[0].tolist()
        previous = [*batch.previous_BT[0].tolist(), END, END]
        steps = list(equations_of(model, batch.source_BS[0].tolist()).run(previous))
        for t, token in enumerate(target[:-1]):
            joint = steps[t][1] * steps[t][2][:, token]
            joint[joint < NEGLIGIBLE * joint.max()] = 0
            np.testing.assert_allclose(views.attention[t], steps[t][1], atol=1e-9)
            np.testing.assert_allclose(views.shifted[t], steps[t + shift][1], atol=1e-9)
            np.testing.assert_allclose(views.posterior[t], joint / joint.sum(), atol=1e-9)


@every_architecture
def test_the_parameter_count_is_the_models(values):
    for sizes in ({}, {"layers": 3, "maxout_size": 4, "feedforward_size": 3, "embedding_size": 7}):
        model = random_model(values | sizes | {"vocab_size": 11})
        assert parameter_count(model.settings) == sum(w.numel() for w in model.parameters())


def test_every_score_that_can_be_named_exists():
    assert tuple(scores.SCORES) == SCORES


def test_changing_the_score_changes_no_other_weight():
    dot, concat = (new_model(resolve({"score": s}), 50, 1).state_dict() for s in ("dot", "concat"))
    assert all(name.startswith("attention.score.") for name in concat.keys() - dot.keys())
    assert all(torch.equal(weight, concat[name]) for name, weight in dot.items())


def test_the_posterior_skips_only_what_is_negligible(monkeypatch):
    """With a vocabulary large enough that the bounds use common tokens, and are not exact."""
    model, pairs = random_model({}, 200, spread=1.0), random_pairs([(40, 9), (5, 12)], 0, 200)
    rows, exactly = [], alignment._Likelihood.exactly
    counting = lambda *given: rows.append(len(given[1])) or exactly(*given)  # noqa: E731
    monkeypatch.setattr(alignment._Likelihood, "exactly", counting)
    found = alignment_weights(model, pairs)
    assert sum(rows) < 40 * 9 + 5 * 12
    monkeypatch.setattr(alignment, "NEGLIGIBLE", 1e-300)
    for views, whole in zip(found, alignment_weights(model, pairs), strict=True):
        kept = whole.posterior * (whole.posterior >= NEGLIGIBLE * whole.posterior.max(1)[:, None])
        np.testing.assert_allclose(views.posterior, kept / kept.sum(1)[:, None], atol=1e-9)
