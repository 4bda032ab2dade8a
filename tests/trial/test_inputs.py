"""A training and an evaluation are given all their inputs, and a trial is named by them."""

import pytest
from helpers import generated, resolve

from study.data.tokens import TokenPairs
from study.data.vocabulary import learn_vocabulary
from study.metrics.translation import bleu
from study.nmt import tensors
from study.nmt.decoding.translation import Search
from study.nmt.models.build import load_model
from study.prepare.inputs import EvaluationData, TrainingData
from study.trial.evaluation import Evaluation
from study.trial.training_loop import TrainingLoop


def test_they_need_neither_a_study_nor_a_store():
    train, valid = (generated()[0][name].spread(n) for name, n in (("train", 200), ("valid", 8)))
    vocabulary = learn_vocabulary("word", 200, train.source + train.target)
    tokens = TokenPairs.encode(vocabulary, train.source, train.target)
    settings = resolve(
        {"epochs": 2, "optimizer": "adam", "layer_norm": False, "dropout": 0.1, "batch_tokens": 600}
        | {"hidden_size": 16, "embedding_size": 16, "learning_rate": 0.03}
    )

    def trained(first_weights):
        data = TrainingData(vocabulary, tokens, valid, first_weights, "13a", 2)
        loop = TrainingLoop(settings, 1, data, "cpu")
        while loop.share_done < 1:
            loop.advance(60)
        return loop

    first = trained(None)
    further = trained(tensors.to_bytes(first.best_weights, ""))
    assert further.training.curve[0].loss < first.training.curve[-1].loss
    data = EvaluationData({"valid": valid, "test": valid}, None, None, "13a")
    scored = Evaluation(
        load_model(settings, first.best_weights, "cpu"), vocabulary, Search(1), data
    )
    best = min(point.valid_perplexity for point in first.training.curve)
    assert scored.metrics["valid_perplexity"] == pytest.approx(best)
    hypotheses = scored.outputs.hypotheses["test"]
    assert scored.metrics["test_bleu"] == bleu(hypotheses, valid.target, "13a").score
