"""What exports must translate before a study's trials start: corpora, and its test sets."""

import logging

from study.data.info import ExportInfo, FurtherCorpus
from study.data.vocabulary import count_unspelled
from study.data.warnings import about_translations
from study.planning.plan import Plan
from study.prepare.translations import Translation, is_made, make_corpus, translation_of
from study.spec.mixtures import corpora_in

log = logging.getLogger(__name__)


def translations_left(plan: Plan) -> list[Translation]:
    texts, parents = plan.corpus.texts, plan.study.corpus.parents.values()
    every = [translation_of(texts, corpus) for corpus in _corpora_to_make(plan).values()]
    every += [each for parent in parents for each in _of_test_sets(plan, parent).values()]
    distinct = {(each.given[0], each.model.digest): each for each in every}
    return [translation for translation in distinct.values() if translation.sizes_left()]


def use_translations(plan: Plan) -> None:
    """Once none is left."""
    for name, corpus in _corpora_to_make(plan).items():
        make_corpus(plan.corpus.texts, corpus, plan.spec.data.max_length)
        if warning := about_translations(name, corpus):
            log.warning("%s", warning)
        _warn_of_unspelled(plan, name, corpus)
    add_parents(plan, with_user_metrics=True)


def _warn_of_unspelled(plan: Plan, name: str, corpus: FurtherCorpus) -> None:
    """It had no part in the vocabulary. One of words is meant to lack some."""
    keys = (config.data.vocabulary for config in plan.study.configs.values())
    if key := next((key for key in keys if key.tokenizer != "word"), None):
        sample = plan.corpus.texts.sample(corpus.text)
        lines = sample.source + sample.target
        if count := count_unspelled(plan.corpus.vocabularies.get(key), lines):
            text = "The study's vocabulary cannot spell %d of %d lines in the corpus %s."
            log.warning(text, count, len(lines), name)


def add_parents(plan: Plan, with_user_metrics: bool = False) -> None:
    """Each that has translated the test sets is a baseline."""
    for name, parent in plan.study.corpus.parents.items():
        by_set = _of_test_sets(plan, parent)
        if any(translation.sizes_left() for translation in by_set.values()):
            continue
        run = {s: [line for p in each.pairs() for line in p.target] for s, each in by_set.items()}
        plan.study.baselines[name] = [key := plan.corpus.add_baseline(run)]
        if with_user_metrics:
            plan.user_scores.add(key, run.copy, plan.corpus.pairs)


def _of_test_sets(plan: Plan, parent: ExportInfo) -> dict[str, Translation]:
    info = plan.study.corpus
    sources = {name: info.sides(name)[0] for name in info.test_sets}
    return {name: Translation(plan.corpus.texts, (s, s), parent) for name, s in sources.items()}


def _corpora_to_make(plan: Plan) -> dict[str, FurtherCorpus]:
    """Those of trials that wait, and any that a search may come to."""
    values = [
        task.values["train_on"] for key, task in plan.tasks.items() if key not in plan.results
    ]
    if plan.study.trials_to_come:
        values += [value for _, value in plan.spec.mentions("train_on")]
    names = {name for value in set(values) for name in corpora_in(value)}
    return {
        name: corpus
        for name, corpus in plan.study.corpus.corpora.items()
        if name in names and corpus.translated and not is_made(plan.corpus.texts, corpus)
    }
