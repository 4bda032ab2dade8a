"""How long a trial will take, from a short measurement of each of its parts."""

import time
from collections.abc import Callable
from typing import NamedTuple

from study.data.pairs import Pairs
from study.data.tokens import Sentences, TokenPairs
from study.metrics.translation import bleu, chrf
from study.nmt.decoding.forced import validate
from study.nmt.decoding.translation import Search, translate_chunk
from study.nmt.training.trainer import Trainer
from study.prepare.inputs import TrialData
from study.spec.settings import Settings
from study.store.exports import Export
from study.trial import latency
from study.trial.exported import translator_of
from study.trial.links import weights_between_words
from study.trial.training_loop import GREEDY_SENTENCES

_SAMPLE = 96
# The longest hypothesis in a beam, which sets the time, tends to outrun the reference.
_LENGTH_MARGIN = 2


class Seconds(NamedTuple):
    update: float
    validation: float
    evaluation: float


def _timed(work: Callable[[], object]) -> float:
    work()  # once to warm up
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def probe(settings: Settings, data: TrialData, device: str, seconds: float) -> Seconds:
    vocabulary, train, valid, *_ = data.training
    sets, aligned, _, bleu_tokenizer = data.evaluation
    trainer = Trainer(settings, len(vocabulary), train, 1, device)
    trainer.train_step()
    started = time.perf_counter()
    while time.perf_counter() - started < seconds / 2 and trainer.step < trainer.total_steps:
        trainer.train_step()
    # The same batches again: the first of each shape pays for kernels that a real trial reuses.
    steps, trainer.step, trainer.tokens = trainer.step, 0, 0
    trainer.loss_sum()
    started = time.perf_counter()
    while trainer.step < steps:
        trainer.train_step()
    trainer.loss_sum()
    rate = trainer.tokens / (time.perf_counter() - started)
    model = trainer.model
    # An untrained model stops at random, so it is made to write as much as a trained one would.
    model.output_bias.data[:4] = -1e4

    def per_sentence(pairs: Pairs, beam_size: int) -> float:
        limits = Sentences.encode(vocabulary, pairs.target).lengths + _LENGTH_MARGIN
        arguments = [model], vocabulary, pairs.source, Search(beam_size), limits
        return _timed(lambda: translate_chunk(*arguments)) / len(pairs)

    sample = valid.spread(_SAMPLE)
    tokens = TokenPairs.encode(vocabulary, sample.source, sample.target)
    texts = sample.target, sample.target
    forcing = _timed(lambda: validate(model, tokens)) / len(sample)
    scoring = _timed(lambda: (bleu(*texts, bleu_tokenizer), chrf(*texts))) / len(sample)
    validation = forcing * len(valid)
    validation += per_sentence(sample, 1) * min(len(valid), GREEDY_SENTENCES)
    rest = forcing * len(valid) * 2
    rest += (per_sentence(sample, settings.beam_size) + scoring) * sum(map(len, sets.values()))
    if model.has_attention and aligned:
        few = aligned.spread(_SAMPLE // 6)
        aligning = _timed(lambda: [*weights_between_words(model, vocabulary, few)])
        rest += aligning * len(aligned) / len(few)
    model.cpu()
    alone = [
        per_sentence(sample.select([row]), settings.beam_size) for row in range(len(sample))[:3]
    ]
    rest += sum(alone) / len(alone) * latency.SENTENCES * latency.REPEATS
    return Seconds(
        len(train.target.tokens) / trainer.order.steps_per_epoch / rate, validation, rest
    )


def seconds_for_a_line(export: Export, given: Pairs, device: str) -> float:
    translate, lines = translator_of(export, device), given.spread(_SAMPLE).source
    return _timed(lambda: translate(lines)) / len(lines)
