"""Local-p's window, which starts wide and shrinks to D, and hard attention, which starts soft."""

import shutil

import pytest
import torch
from architectures import VOCABULARY, batch_of, force, random_pairs
from helpers import data_of, one_step_of_a_new_attempt, queue_for, resolve
from trainings import OVERFITTING, RESUMABLE, assert_the_same

from study.nmt import tensors
from study.nmt.decoding.forced import decode_references
from study.nmt.models.attention import LocalPredictive
from study.nmt.models.build import new_model
from study.nmt.training.step import TrainingStep
from study.nmt.training.trainer import Trainer
from study.planning.halving import Halving, on_rungs
from study.spec.settings import SCORES
from study.store.records import CurvePoint, TrainingRecord

LOCAL_P = "base.attention=local_p", "base.window=1"


def widest_window(trainer):
    with torch.no_grad():
        weights = force(trainer.model.eval(), batch_of(trainer.pairs))[1]
    trainer.model.train()
    return int((weights > 0).sum(-1).max())


@pytest.mark.parametrize("architecture", ["rnn", "transformer"])
def test_the_window_shrinks_geometrically_to_d(architecture):
    values = {"architecture": architecture, "attention": "local_p", "window": 2, "updates": 99}
    values |= {"position_warmup": 4, "hidden_size": 8, "heads": 1, "learning_rate": 1e-9}
    trainer, widths = Trainer(resolve(values), VOCABULARY, random_pairs([(32, 3)]), 1, "cpu"), []
    for _ in range(6):
        widths.append(widest_window(trainer))
        trainer.train_step()
    assert widths == [32, 32, 17, 9, 5, 5]  # 2D + 1, for a D of 32, 16, 8, 4 and 2


def test_the_position_is_drawn_to_a_word_outside_the_window():
    attention, mask = LocalPredictive(4, window=2), torch.ones(1, 1, 30, dtype=torch.bool)
    scores = torch.zeros(1, 1, 30).index_fill(-1, torch.tensor(16), 40.0).requires_grad_()
    p = torch.full((1, 1, 1), 10.0, requires_grad=True)
    assert attention.around(p, scores, mask)[0, 0, 16] == 0
    (error := attention.position_error(p, scores, mask)).backward()
    assert (error.item(), p.grad.item(), scores.grad) == (pytest.approx(3 - 0.5), -0.5, None)


@pytest.mark.parametrize("architecture", ["rnn", "transformer"])
def test_the_position_loss_adds_to_the_papers_and_goes_with_the_warm_up(architecture):
    values = {"architecture": architecture, "attention": "local_p", "window": 2, "hidden_size": 8}

    def loss(**changes):
        model = new_model(resolve(values | {"dropout": 0} | changes), VOCABULARY, 1)
        return TrainingStep(model).loss(batch_of(random_pairs([(20, 9), (7, 4)]))).item()

    papers, usual, doubled = (loss(position_loss=weight) for weight in (0, 0.3, 0.6))
    assert loss(position_warmup=0) == papers
    assert loss() == (usual if architecture == "rnn" else papers)
    assert papers < usual
    assert doubled - papers == pytest.approx(2 * (usual - papers), rel=0.01)


def test_beside_a_position_loss_the_translation_gives_p_a_quarter_of_its_gradient():
    values = {"attention": "local_p", "window": 2, "hidden_size": 8, "dropout": 0}

    def outputs_and_gradient(weight):
        settings = resolve(values | {"input_feeding": False, "position_loss": weight})
        model = new_model(settings, VOCABULARY, 1)
        outputs = decode_references(model, batch_of(random_pairs([(20, 9)])))[0]
        outputs[..., 0].sum().backward()
        return outputs, model.attention.v_p.weight.grad

    (papers, whole), (ours, share) = map(outputs_and_gradient, (0, 0.3))
    assert whole.abs().max() > 1e-3
    torch.testing.assert_close((ours, share), (papers, whole / 4))


@pytest.mark.parametrize("architecture", ["rnn", "transformer"])
def test_hard_attention_samples_only_after_it(architecture):
    values = {"architecture": architecture, "attention": "hard", "updates": 99, "hidden_size": 8}
    pairs = random_pairs([(9, 30)])
    trainer, sampled = (
        Trainer(resolve(values | {"sampling_warmup": 2}), VOCABULARY, pairs, 1, "cpu"),
        [],
    )
    for _ in range(4):
        decoded = decode_references(trainer.model.train(), batch_of(pairs), need_weights=True)
        sampled.append(bool(decoded.training_term_NT.any()))
        trainer.train_step()
    assert sampled == [False, False, True, True]


@pytest.mark.parametrize("decoder", ["luong", "bahdanau"])
def test_scaled_dot_starts_with_sharper_scores_and_the_same_output(decoder):
    def first_weights_and_output(score, source_length):
        model = new_model(resolve({"score": score, "decoder": decoder}), VOCABULARY, 1).eval()
        return force(model, batch_of(random_pairs([(source_length, 5)])))[::-1]

    dot, scaled = (first_weights_and_output(score, 20)[0].log().std() for score in SCORES[:2])
    assert 0.5 < scaled / dot < 1
    # With one token to attend to, the scores play no part.
    torch.testing.assert_close(*(first_weights_and_output(score, 1)[1] for score in SCORES[:2]))


def test_a_window_that_spans_the_sources_needs_none(train):
    wide = "base.attention=local_p", "base.window=50"
    assert_the_same(
        train(1, *wide, "base.position_loss=0"), train(1, *wide, "base.position_warmup=0")
    )


def test_it_takes_at_most_half_and_no_weights_are_kept_from_it(train):
    record, _, steps = train(40, *LOCAL_P, *OVERFITTING)
    training = record.training
    assert training.warmup_steps == len(steps) // 2
    assert min(training.curve, key=lambda p: p.valid_perplexity).step < training.warmup_steps
    after = [point for point in training.curve if point.step >= training.warmup_steps]
    assert training.best_step == min(after, key=lambda p: p.valid_perplexity).step
    assert record.metrics["valid_perplexity"] == pytest.approx(
        min(point.valid_perplexity for point in after), rel=1e-4
    )


def test_no_trial_converges_during_it(train):
    def converged(warmup):
        changes = f"base.position_warmup={warmup}", *OVERFITTING
        training = train("auto", *LOCAL_P, *changes)[0].training
        assert training.converged
        return training.curve[-2].step

    assert converged(0) < 450 < converged(450)


def test_a_training_that_cut_it_is_not_extended(train, tmp_path):
    def of_length(updates):
        return train(1, *LOCAL_P, RESUMABLE, "base.position_warmup=10", f"base.updates={updates}")

    straight = of_length(30)
    shutil.rmtree(tmp_path / "runs")
    of_length(15)
    assert of_length(20)[2][0] == 0
    extended = of_length(30)
    assert extended[2][0] == 16
    assert_the_same(extended, straight)


def test_it_ends_the_same_after_a_kill_at_every_step(train, tiny, tmp_path):
    changes = *LOCAL_P, "base.updates=12"
    whole = train(1, *changes)
    shutil.rmtree(tmp_path / "runs")
    queue = queue_for(tiny("seeds: [1]"), changes)
    task, trials = queue.next_task(), queue.store.trials
    while not (record := one_step_of_a_new_attempt(task, data_of(queue, task), trials)):
        pass
    assert_the_same((record, tensors.from_bytes(trials.weights(record))), whole)


@pytest.mark.parametrize(("warmup_steps", "is_stopped"), [(2, True), (3, False)])
def test_no_trial_is_pruned_on_scores_from_it(tiny, warmup_steps, is_stopped):
    def training(bleu, warmup_steps):
        scores = {"epoch": 1, "loss": 1, "valid_perplexity": 9, "valid_greedy_bleu": bleu}
        curve = [CurvePoint(checkpoint=n, step=n, **scores) for n in (1, 2)]
        return TrainingRecord(curve=curve, warmup_steps=warmup_steps)

    task, halving = queue_for(tiny(), LOCAL_P).next_task(), Halving()
    for peer in range(3):
        halving.note(peer, *on_rungs(task, training(20, 0)))
    assert halving.should_stop("poor", *on_rungs(task, training(1, warmup_steps))) == is_stopped
