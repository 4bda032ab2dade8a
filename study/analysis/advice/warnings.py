"""Reasons to doubt a study's answer."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from statistics import fmean

from study.analysis.comparing.samples import Scope
from study.analysis.comparing.settling import Settlement
from study.analysis.results import LEAST_BLEU, Config, Reader, Results
from study.data.info import CorpusInfo
from study.data.warnings import data_warnings, set_title
from study.metrics.translation import bleu
from study.spec.schema import StudySpec
from study.spec.settings import SETTINGS, show_value
from study.spec.space import Range
from study.store.records import StudyRecord, TrialRecord
from study.wording import counted, some_of

_NEAR_EDGE = 0.1
_STILL_IMPROVING = 0.02
_ACCURACY_LOST = 0.025
_MANY_CUT = 0.01
UNEQUAL_TRAINING = (
    "Configs differ in their data and have a fixed number of epochs, so those with more data also "
    "get more updates. To compare the data alone, remove epochs, or give updates in its place."
)


def about_study(results: Results, trials_left: int) -> list[str]:
    return [*_about_data(results), *_about_trials(results, trials_left)]


def about_config(results: Results, config: Config) -> list[str]:
    on_output: Iterable[str] = about_output(config.trials, results.study.corpus, results.reader)
    if config.fails:
        failure = (
            f"The chosen config fails, with under {LEAST_BLEU} BLEU, so this study says little of "
            "models that work. Train for longer, or on more data, and check that its pairs match."
        )
        on_output = chain([failure], on_output)
    of_training = [*_at_an_edge(results, config), *_still_improving(results, config)]
    return [*of_training, *on_output, *_others_cut(results, config)]


def _count_cut(records: Sequence[TrialRecord], info: CorpusInfo) -> tuple[int, int]:
    """The translations that were cut at the limit of length, and all of them."""
    lines = len(records) * sum(info.pairs[name] for name in ("valid", *info.test_sets))
    return sum(record.cut_lines or 0 for record in records), lines


def _others_cut(results: Results, best: Config) -> Iterator[str]:
    others = (config for config in results.contenders if config.config_id != best.config_id)
    counts = {c.label: _count_cut(c.trials, results.study.corpus) for c in others}
    if often := [label for label, (cut, lines) in counts.items() if cut > _MANY_CUT * lines]:
        yield (
            f"Over {_MANY_CUT:.0%} of these configs' translations were cut at the limit of length, "
            f"so they may score higher with more training or more pairs: {some_of(often)}."
        )


def about_output(records: Sequence[TrialRecord], info: CorpusInfo, reader: Reader) -> Iterator[str]:
    """Of completed trials of one config."""
    cut, lines = _count_cut(records, info)
    if cut > _MANY_CUT * lines:
        yield (
            f"{cut:,} of {lines:,} translations were cut at the limit of length. A model often "
            "repeats itself up to there if it was trained too briefly, or on too few pairs."
        )
    for name in info.unnormalized if records else ():
        outputs = [reader.translations(record).hypotheses[name] for record in records]
        pairs, tokenizer = reader.pairs(name), info.bleu_tokenizer
        ours, as_saved = (
            fmean(bleu(output, first, tokenizer, more).score for output in outputs)
            for first, *more in (
                (pairs.target, *pairs.more_references),
                reader.unnormalized_references(name),
            )
        )
        yield (
            f"The {set_title(name)} references are not in Unicode's normal form NFC. BLEU is "
            f"{ours:.2f} here, where both sides are in NFC, but sacrebleu gives {as_saved:.2f} on "
            "your file as it is. Convert the file to NFC to get the same score elsewhere."
        )


def _about_data(results: Results) -> Iterator[str]:
    corpus = results.study.corpus
    if corpus.synthetic:
        yield "The corpus is synthetic, so these results say nothing of real languages."
    yield from data_warnings(corpus)
    if has_unequal_training(results.study):
        yield UNEQUAL_TRAINING
    if corpus.pretokenized:
        yield "The text is already tokenized, so BLEU is not comparable with published sacreBLEU."
    if corpus.links_kind == "silver":
        yield "The links are silver: AER measures agreement with eflomal, not with people."


def has_unequal_training(study: StudyRecord) -> bool:
    configs, spec = study.configs.values(), study.spec
    if not configs:  # a search that is yet to start
        is_fixed = spec.base.get("epochs", "auto") != "auto" and "updates" not in spec.base
        return is_fixed and bool({"train_on", "train_pairs"} & {*spec.space})
    epochs = {round(sum(study.corpus.epoch_pairs(c.data.train).values())) for c in configs}
    return len(epochs) > 1 and any(c.values.get("epochs") not in (None, "auto") for c in configs)


def about_settling(results: Results, settlement: Settlement) -> list[str]:
    needed = [v.sentences_needed for v in settlement.verdicts.values() if v.sentences_needed]
    return [_too_few_sentences(results, needed)] if needed else []


def how_to_add_sentences(spec: StudySpec) -> str:
    if spec.has_verdicts_on_aer:
        return "Add pairs to the reference links"
    return "Add test sets to verdict_sets"


def _too_few_sentences(results: Results, needed: list[int]) -> str:
    spec = results.spec
    sets = Scope.of_verdicts(spec).sets
    sentences = sum(results.study.corpus.pairs[name] for name in sets)
    name = "aligned" if spec.has_verdicts_on_aer else "test"
    return (
        f"The {name} set is too small for the margin: no number of seeds can settle "
        f"{counted(len(needed), 'comparison')} on {sentences:,} sentences, so none are spent on "
        f"that. About {max(needed):,} sentences are needed. {how_to_add_sentences(spec)}, or "
        "widen the margin."
    )


def about_fault(fault: str, trials: int) -> str:
    return f"The scores of {counted(trials, 'trial')} may be wrong: in an earlier release, {fault}."


def _about_trials(results: Results, trials_left: int) -> Iterator[str]:
    scored = (record for record in results.records.values() if record.status != "failed")
    for fault, count in Counter(record.training.known_fault for record in scored).items():
        if fault:
            yield f"{about_fault(fault, count)} The next run trains them again."
    if trials_left:
        yield f"The study is unfinished, with {counted(trials_left, 'trial')} to go."
    if failed := results.trials_failed:
        yield f"{counted(failed, 'trial')} failed. The next run tries again."
    if unstable := [config.label for config in results.contenders if config.diverged]:
        yield f"Some seeds diverged for {some_of(unstable)}. The mean of the rest is biased upward."
    if capped := [c.label for c in results.configs.values() if _hit_the_cap(c)]:
        yield (
            f"These reached max_epochs before they converged, on some seeds or all: "
            f"{some_of(capped)}. Raise max_epochs, which costs only the further training."
        )
    if early := [c.label for c in results.contenders if any(map(_kept_too_early, c.trials))]:
        yield (
            "The standard schedule keeps the weights with the lowest perplexity, but later ones "
            f"were more accurate, so these may score too low: {some_of(early)}. "
            "Give schedule: resumable, or leave the length out."
        )
    if lacking := [config.label for config in results.unranked if config.trials]:
        yield f"Not ranked, since {results.objective} does not apply: {some_of(lacking)}."
    if results.contenders and all(len(config.trials) < 2 for config in results.configs.values()):
        yield "With one seed, seed noise is unknown, so no difference gets a verdict."
    if len(results.details("bleu_signature")) > 1:
        yield "Trials have different BLEU signatures, so their scores may not be comparable."
    if len(results.details("latency_device")) > 1:
        yield "Latency was measured on different processors, so it is not comparable throughout."


def has_not_converged(config: Config) -> bool:
    return _hit_the_cap(config) or _late_gain(config) > _STILL_IMPROVING


def _hit_the_cap(config: Config) -> bool:
    return any(record.is_capped for record in config.trials)


def _kept_too_early(record: TrialRecord) -> bool:
    training = record.training
    accuracies = {p.step: p.valid_accuracy for p in training.after_warmup if p.valid_accuracy}
    if record.task.values["schedule"] != "standard" or training.best_step not in accuracies:
        return False
    return max(accuracies.values()) > accuracies[training.best_step] * (1 + _ACCURACY_LOST)


def _at_an_edge(results: Results, best: Config) -> Iterator[str]:
    for name, axis in (results.spec.space | results.spec.tune).items():
        value = best.values.get(name)
        if not SETTINGS[name].numeric or value is None or isinstance(value, str):
            continue
        if name == "train_pairs":  # a question about the data, and no setting to tune
            continue
        if isinstance(axis, Range):
            scale = math.log if axis.log else float
            share = (scale(value or axis.low) - scale(axis.low)) / (
                scale(axis.high) - scale(axis.low)
            )
        else:
            values = {c.values[name] for c in results.configs.values() if name in c.values}
            tried = sorted(values - {*SETTINGS[name].words})
            share = tried.index(value) / (len(tried) - 1) if len(tried) > 1 else 0.5
        has_room_below = value > SETTINGS[name].low
        if share > 1 - _NEAR_EDGE or (share < _NEAR_EDGE and has_room_below):
            yield (
                f"The chosen config's {name}, {show_value(value)}, is at the "
                f"{'upper' if share > 0.5 else 'lower'} edge of its range. Try going further."
            )


def _late_gain(config: Config) -> float:
    """The share by which perplexity fell over the last quarter of training."""
    # A resumable curve ends with its decay, which always gains, so the stretch before it counts.
    end = -1 if config.values["schedule"] == "resumable" else None
    gains = []
    for curve in (r.training.curve[:end] for r in config.trials if r.training.converged is None):
        if before := [point for point in curve if point.step <= 0.8 * curve[-1].step]:
            gains.append(1 - curve[-1].valid_perplexity / before[-1].valid_perplexity)
    return fmean(gains) if gains else 0.0


def _still_improving(results: Results, best: Config) -> Iterator[str]:
    others = results.contenders
    if (gain := _late_gain(best)) > _STILL_IMPROVING:
        yield (
            f"The chosen config was still improving: its perplexity fell by {gain:.0%} in the last "
            "quarter of training. More epochs may change the ranking."
        )
    if slow := [
        c.label for c in others if _late_gain(c) > max(1.5 * gain, gain + _STILL_IMPROVING)
    ]:
        yield (
            f"These were improving faster than it at the end, so their gap may only be a "
            f"slow start: {some_of(slow)}."
        )
