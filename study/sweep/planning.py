"""From a study file and a store to a plan. Resuming a study is planning it again."""

import logging

from study.data.corpus import Corpus
from study.spec.study_file import StudyFile
from study.store.datasets import Dataset
from study.store.records import StudyRecord
from study.store.store import Store
from study.sweep.designs import Design, FixedDesign
from study.sweep.plan import Plan

log = logging.getLogger(__name__)


def empty_plan(file: StudyFile, corpus: Corpus, store: Store, mend: bool) -> Plan:
    study = StudyRecord(spec=file.spec, text=file.source.text, corpus=corpus.info)
    records = store.trials.load(None, mend)
    stored = {key: r for key, r in records.items() if r.task.data_digest == corpus.info.digest}
    return Plan(study, Dataset(store.files, corpus.info, corpus), stored)


def plan_study(file: StudyFile, corpus: Corpus, store: Store, mend: bool) -> Design:
    spec, plan = file.spec, empty_plan(file, corpus, store, mend)
    previous = store.last_readable_study(spec.name)
    if previous and previous.corpus.digest != corpus.info.digest:
        log.warning(
            "The data of '%s' has changed. Results on the old data stay in the store, "
            "and are left out of this study.",
            spec.name,
        )
        previous = None
    sections = [name for name in ("space", "tune", "base") if "vocab_size" in vars(spec)[name]]
    with file.source.at(*sections[:1], "vocab_size"):
        plan.check_vocabulary_ranges()
        design: Design
        if spec.design == "search":
            from study.sweep.search import SearchDesign

            design = SearchDesign(plan, previous)
        else:
            design = FixedDesign(plan, previous)
    for planned in plan.carry_over(previous, "confirm"):
        plan.add_trial(planned.config_id, planned.seed, "confirm")
    return design
