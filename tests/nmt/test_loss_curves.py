"""Short trainings of unlike models, whose losses a refactoring must reproduce.

Each states all its settings, so no default can move a curve. After a deliberate change to training,
`python tests/nmt/test_loss_curves.py` writes the curves again.
"""

import json
from pathlib import Path

import pytest

from study.data.builtin import toy
from study.data.tokens import TokenPairs
from study.data.vocabulary import learn_vocabulary
from study.nmt.training.trainer import Trainer
from study.spec.settings import SETTINGS, Settings

CURVES = Path(__file__).parents[1] / "fixtures/loss-curves.json"
POINTS, STEPS = 6, 5
# Other processors round otherwise. A rate that is 5% off moves every curve by more than this.
TOLERANCE = 1e-3


def curve_of(values):
    pairs = toy.generate()[0]["train"].select(range(300))
    vocabulary = learn_vocabulary("word", values["vocab_size"], pairs.source + pairs.target)
    tokens = TokenPairs.encode(vocabulary, pairs.source, pairs.target)
    settings = Settings(**dict.fromkeys(SETTINGS) | values)
    trainer, losses = Trainer(settings, len(vocabulary), tokens, 1, "cpu"), []
    for _ in range(POINTS):
        for _ in range(STEPS):
            trainer.train_step()
        losses.append(round(trainer.take_mean_loss(), 5))
    return losses


MODELS = json.loads(CURVES.read_text())


@pytest.mark.parametrize("name", MODELS)
def test_the_losses_are_as_stored(name):
    assert curve_of(MODELS[name]["settings"]) == pytest.approx(MODELS[name]["losses"], TOLERANCE)


@pytest.mark.parametrize("name", MODELS)
def test_a_slightly_other_rate_is_noticed(name):
    values = MODELS[name]["settings"]
    faster = curve_of(values | {"learning_rate": 1.05 * values["learning_rate"]})
    assert faster != pytest.approx(MODELS[name]["losses"], TOLERANCE)


if __name__ == "__main__":
    for model in MODELS.values():
        model["losses"] = curve_of(model["settings"])
    CURVES.write_text(json.dumps(MODELS, indent=1) + "\n")
