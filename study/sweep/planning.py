"""From a study file and a store to a plan. Resuming a study is planning it again."""

import logging
from dataclasses import dataclass

from study.data.corpus import Corpus
from study.designs import design_of
from study.designs.base import Design
from study.designs.plan import Plan
from study.spec.study_file import StudyFile
from study.store.datasets import Dataset
from study.store.records import StudyRecord
from study.store.store import Store

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Planner:
    """A plan, and what adds to it as results come in."""

    plan: Plan
    design: Design | None = None  # None for a plan that is filled by hand

    def extend(self, may_explore: bool) -> None:
        if self.design:
            self.design.extend(self.plan, may_explore)


def empty_plan(file: StudyFile, corpus: Corpus, store: Store, repair: bool) -> Plan:
    study = StudyRecord(spec=file.spec, text=file.source.text, corpus=corpus.info)
    dataset, stored = Dataset(store.files, corpus.info, corpus), store.trials.load(None, repair)
    return Plan(study, dataset, stored, store.history(study), design_of(file.spec).may_prune)


def plan_study(file: StudyFile, corpus: Corpus, store: Store, repair: bool) -> Planner:
    spec, plan = file.spec, empty_plan(file, corpus, store, repair)
    previous = store.last_readable_study(spec.name)
    if previous and previous.corpus.digest != corpus.info.digest:
        log.warning(
            "The data of '%s' has changed. Results on the old data stay in the store, "
            "and are left out of this study.%s",
            spec.name,
            " The weights still hold, so finished trials are only evaluated again."
            if previous.corpus.training_digest == corpus.info.training_digest
            else "",
        )
    design = design_of(spec)
    sections = [name for name in ("space", "tune", "base") if "vocab_size" in getattr(spec, name)]
    with file.source.at(*sections[:1], "vocab_size"):
        plan.vocabulary_sizes.check_smallest(spec)
        design.start(plan)
    for config_id, seed in plan.earlier_trials("confirm"):
        plan.add_trial(config_id, seed, "confirm")
    return Planner(plan, design)
