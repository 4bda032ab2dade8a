"""All that planning starts from: a study's file, its corpus, its store and its defaults."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import product
from typing import NamedTuple

from study.data.languages import bleu_tokenizer_for
from study.data.vocabulary import least_size
from study.planning.designs import design_of
from study.planning.designs.base import Design
from study.planning.parents import check_parents
from study.prepare.reading import Corpus, Earlier, read_corpus
from study.spec.current_defaults import current_defaults
from study.spec.defaults import Defaults
from study.spec.schema import StudySpec
from study.spec.settings import SETTABLE, show_value
from study.spec.space import Values
from study.spec.study_file import StudyFile, StudySource, read_study_file
from study.store.files import StoreError
from study.store.store import Store
from study.wording import some_of

log = logging.getLogger(__name__)


class StudyInputs(NamedTuple):
    file: StudyFile
    corpus: Corpus
    store: Store
    defaults: Defaults


def read_study(given: StudySource, overrides: Sequence[str], location: str) -> StudyInputs:
    """The one place where a study gets its defaults. Until all is checked, only shards are kept."""
    file = read_study_file(given, overrides)
    spec, store = file.spec, Store(location, missing_ok=True)
    stored = cache(partial(store.defaults_of, spec.name))
    earlier = Earlier(
        lambda text: getattr(stored(text), "bleu_tokenizer", None),
        partial(store.exports_of, spec.name),
        partial(store.plans_of, spec.name),
    )
    corpus = read_corpus(file, store.files, earlier)
    parents = {"parents": {name: each.settings for name, each in corpus.info.parents.items()}}
    current = _current_defaults(corpus).model_copy(update=parents)
    defaults = (stored(corpus.info.real_text.id) or current).model_copy(update=parents)
    file = replace(file, spec=(spec := _with_default_keys(spec, defaults)))
    design = design_of(spec, defaults)
    check_parents(file, corpus.info, design)
    design.check(file.source)
    if changes := _changed_defaults(design, current):
        log.info(
            "This study keeps the defaults of its first run: %s. To take the current ones, give "
            "it a new name, as with --set name=NEW.",
            some_of(changes),
        )
    if spec.settle:
        seeds = spec.seeds_up_to(design.fewest_seeds)
        file = replace(file, spec=spec.model_copy(update={"seeds": seeds}))
    if store.version is None:
        store.upgrade()
    with suppress(StoreError):  # a read-only store can still be planned on
        corpus.save()
    return StudyInputs(file, corpus, store, design.defaults)


def _with_default_keys(spec: StudySpec, defaults: Defaults) -> StudySpec:
    given = spec.model_fields_set
    metric = spec.verdict_metric if "verdict_metric" in given else defaults.verdict_metric
    keys: dict[str, object] = {
        "verdict_metric": metric,
        "objective": [metric.replace("test_", "valid_")],
    }
    if spec.tune:
        count = defaults.seeds_under_tune
        keys["seeds"] = spec.seeds_up_to(
            min(count, spec.settle.max_seeds) if spec.settle else count
        )
    return spec.model_copy(update={key: keys[key] for key in keys.keys() - given})


def _current_defaults(corpus: Corpus) -> Defaults:
    tokenizer = bleu_tokenizer_for(corpus.info.target, corpus.splits["valid"].target)
    characters = {character for text in corpus.real for character in text.characters}
    words = sum(text.words for text in corpus.real)
    is_short = bool({"valid", "test"} & corpus.info.short_references.keys())
    return current_defaults(words, least_size("bpe", characters), tokenizer, is_short)


def _changed_defaults(design: Design, current: Defaults) -> list[str]:
    """Those that some config of the study takes."""
    changes, tokenizer = [], design.defaults.bleu_tokenizer
    if tokenizer not in (None, current.bleu_tokenizer) and not design.spec.data.bleu_tokenizer:
        changes.append(f"bleu_tokenizer={tokenizer} (now {current.bleu_tokenizer})")
    metric = design.spec.verdict_metric
    if metric == design.defaults.verdict_metric != current.verdict_metric:
        changes.append(f"verdict_metric={metric} (now {current.verdict_metric})")
    for space in design.spaces() if design.defaults != current else ():
        axes = [name for name in ("architecture", "optimizer", "start_from") if name in space.axes]
        for point in product(*map(space.levels, axes)):
            chosen = space.base | dict(zip(axes, point, strict=True))
            then, now = design.defaults.fill(chosen), current.fill(chosen)
            changes += [
                f"{name}={_shown(then, name)} (now {_shown(now, name)})"
                for name in SETTABLE
                if then.get(name) != now.get(name)
                and name not in space.axes
                and space.ever_applies(name)
            ]
    return [*dict.fromkeys(changes)]


def _shown(values: Values, name: str) -> str:
    return show_value(values.get(name, "not set"))
