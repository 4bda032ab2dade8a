import numpy as np
import pytest
import torch
from architectures import ENCODERS, every_architecture, random_pairs
from helpers import resolve

from study.data.tokens import TokenPairs
from study.nmt import tensors
from study.nmt.batches import scoring_batches
from study.nmt.decoding.alignment import alignment_weights
from study.nmt.decoding.forced import decode_references, negative_log_likelihoods, validate
from study.nmt.training.order import TrainingOrder
from study.nmt.training.schedules import learning_rate
from study.nmt.training.trainer import Trainer

SMALL = {"hidden_size": 24, "embedding_size": 16, "batch_tokens": 200, "learning_rate": 0.02}


def copy_task(count, longest, seed=0, vocabulary=12):
    lengths = np.random.default_rng(seed).integers(3, longest + 1, count)
    source = random_pairs([(n, n) for n in lengths], seed, vocabulary).source
    return TokenPairs(source, source)


def trained(values, pairs, steps, vocabulary=12, stop=None):
    trainer = Trainer(resolve(SMALL | values), vocabulary, pairs, 1, "cpu")
    trainer.total_steps = steps
    while trainer.step < (stop or steps):
        trainer.train_step()
    return trainer


def loss_for_each_token(model, pairs):
    return negative_log_likelihoods(model, pairs).sum() / len(pairs.target.tokens)


@every_architecture
@pytest.mark.slow
def test_it_learns_to_copy(values):
    trainer = trained(
        values | {"dropout": 0.0, "hidden_size": 24, "sampling_warmup": 30}, copy_task(1000, 4), 90
    )
    # Without looking at the source, the best loss is about 1.7.
    assert loss_for_each_token(trainer.model, copy_task(100, 4, seed=1)) < 0.8


def test_validation_counts_the_tokens_ranked_first_and_no_padding():
    model = trained({}, copy_task(500, 8), 30).model
    pairs, correct = copy_task(150, 8, seed=1), []
    model.eval()
    for row in range(150):  # alone, so without padding
        one = pairs.source.select(np.arange(150) == row)
        ((_, batch),) = scoring_batches(TokenPairs(one, one), model.device)
        logits = decode_references(model, batch).outputs_NTH[0] @ model.output_weight.T
        correct += ((logits + model.output_bias).argmax(1) == batch.target_BT[0]).tolist()
    likelihood, accuracy = validate(model, pairs)
    assert 0.1 < accuracy < 0.99 and accuracy == pytest.approx(np.mean(correct))
    assert likelihood == negative_log_likelihoods(model, pairs).sum()


@pytest.mark.parametrize("encoder", ENCODERS)
def test_links_of_a_copy_task_are_the_diagonal(encoder):
    model = trained(
        {"encoder": encoder, "hidden_size": 32}, copy_task(3000, 10, 0, 40), 350, 40
    ).model
    weights = [
        views.attention[:-1, :-1] for views in alignment_weights(model, copy_task(100, 10, 1, 40))
    ]
    assert np.concatenate([w.argmax(1) == np.arange(len(w)) for w in weights]).mean() > 0.9


@pytest.mark.parametrize(
    "values",
    [
        {"attention": "hard", "layers": 2},
        {"optimizer": "muon", "weight_decay": 0.1},
        {"optimizer": "sgd", "learning_rate": 0.5, "halve_after": 0.5, "initialization": "luong"},
        {"optimizer": "adadelta", "decoder": "bahdanau", "initialization": "bahdanau"},
        {"attention": "local_p", "score": "general", "precision": "bf16", "cell": "gru"},
    ],
)
def test_a_restored_trainer_goes_on_exactly(values):
    pairs = copy_task(300, 6)
    whole = trained(values, pairs, 20)
    saved = tensors.to_bytes(trained(values, pairs, 20, stop=9).state(), "")
    resumed = trained(values, pairs, 20, stop=2)
    resumed.restore(tensors.from_bytes(saved))
    while resumed.step < 20:
        resumed.train_step()
    torch.testing.assert_close(resumed.state(), whole.state(), atol=0, rtol=0)


@pytest.mark.parametrize(
    "values",
    [
        {"optimizer": "sgd", "learning_rate": 1.0},
        {"optimizer": "adadelta", "learning_rate": 1.0},
        {"precision": "bf16"},
        {"optimizer": "muon", "weight_decay": 0.1},
    ],
)
def test_the_other_recipes_learn(values):
    model = trained(values | {"dropout": 0.0, "halve_after": 100.0}, copy_task(1000, 4), 200).model
    assert loss_for_each_token(model, copy_task(100, 4, seed=1)) < 0.8


def test_sgd_halves_as_in_the_papers():
    settings = resolve({"optimizer": "sgd", "learning_rate": 0.7, "halve_every": 0.5, "epochs": 9})
    rates = [learning_rate(settings, step, 10, 75) for step in (0, 49, 50, 54, 55, 74)]
    assert rates == pytest.approx([0.7, 0.7, 0.35, 0.35, 0.175, 0.7 / 32])


def test_any_steps_batch_follows_from_the_seed_and_spans_the_corpus(monkeypatch):
    monkeypatch.setattr("study.nmt.training.order.POOL_PAIRS", 120)
    pairs = copy_task(500, 30)
    order = TrainingOrder(pairs, 100, 1)
    batches = [order.rows(step).tolist() for step in range(2 * order.steps_per_epoch)]
    for step in range(len(batches))[::-7]:
        assert TrainingOrder(pairs, 100, 1).rows(step).tolist() == batches[step]
    first_fifth = np.concatenate(batches[: order.steps_per_epoch // 5])
    assert np.bincount(first_fifth // 100).min() > 15


@pytest.mark.parametrize("pool", [120, 500])
def test_an_epoch_has_each_sentence_once_in_batches_that_fit(monkeypatch, pool):
    monkeypatch.setattr("study.nmt.training.order.POOL_PAIRS", pool)
    pairs = copy_task(500, 30)
    order = TrainingOrder(pairs, 100, 1)
    epochs = [
        [order.rows(e * order.steps_per_epoch + n) for n in range(order.steps_per_epoch)]
        for e in (0, 1)
    ]
    for batches in epochs:
        assert sorted(np.concatenate(batches)) == list(range(500))
        assert max(len(rows) * pairs.target.lengths[rows].max() for rows in batches) <= 100
    assert not np.array_equal(*map(np.concatenate, epochs))
