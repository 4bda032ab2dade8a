"""From a study file and a store to a plan. Resuming a study is planning it again."""

import logging

from study.analysis.advice.warnings import about_settling
from study.analysis.comparing.samples import SampleReader
from study.analysis.comparing.settling import settle
from study.analysis.results import Results
from study.data.corpus import Corpus
from study.planning.designs import design_of
from study.planning.designs.base import Design
from study.planning.plan import Plan
from study.planning.user_code import try_user_code
from study.spec.study_file import StudyFile
from study.store.datasets import Dataset
from study.store.lookup import Lookup
from study.store.records import StudyRecord
from study.store.store import Store
from study.wording import counted

log = logging.getLogger(__name__)


class Planner:
    """A plan, and what adds to it as results come in. Without a design, it is filled by hand."""

    def __init__(self, plan: Plan, store: Store, design: Design | None = None) -> None:
        self.plan, self._store, self._design = plan, store, design
        self._reader = SampleReader(store.trials, plan.dataset, plan.user_scores, ())
        self._settled_on = -1  # the number of results at the last look
        self._is_settled = not plan.spec.settle
        self._has_warned = False

    def extend(self, may_explore: bool) -> None:
        if self._design:
            self._design.extend(self.plan, may_explore)
            self._settle()

    def most_trials_to_settle(self) -> int:
        """Beyond those that are planned or to come."""
        spec = self.plan.spec
        if self._is_settled or not self._design or not spec.settle:
            return 0
        further = set(spec.seeds_up_to(spec.settle.max_seeds)) - set(spec.seeds)
        planned = sum(trial.seed in further for trial in self.plan.study.trials.values())
        contenders = self._design.most_contenders(self.plan)
        return max(0, contenders * len(further) - planned) if contenders > 1 else 0

    def _settle(self) -> None:
        """A look waits for all the trials before it, so that their order cannot matter."""
        plan, rule = self.plan, self.plan.spec.settle
        while rule and self._settled_on < len(plan.results) == len(plan.tasks):
            if plan.study.trials_to_come:
                return
            self._settled_on = len(plan.results)
            results = Results(self._store, plan.study, plan.results)
            settlement = settle(results, self._reader, rule)
            for config_id, seed in settlement.wanted:
                plan.add_trial(config_id, seed, "verdict")
            self._is_settled = not settlement.open
            for warning in about_settling(results, settlement):
                if not self._has_warned:
                    log.warning("%s", warning)
                self._has_warned = True
            if len(plan.tasks) > len(plan.results):
                still_open = counted(len(settlement.open), "comparison")
                further = counted(len(plan.tasks) - len(plan.results), "more trial")
                log.info("%s still open, for which `settle` plans %s.", still_open, further)


def empty_plan(file: StudyFile, corpus: Corpus, store: Store, repair: bool) -> Plan:
    study = StudyRecord(
        spec=file.spec,
        text=file.source.text,
        corpus=corpus.info,
        sources=file.sources,
        file_name=file.name,
        overrides=[*file.overrides],
    )
    dataset, history = Dataset(store.files, corpus.info, corpus), store.history(study)
    stored = Lookup(store, history, repair)
    plan = Plan(study, dataset, stored, history, design_of(file.spec).may_prune)
    try_user_code(file, plan)
    return plan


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
    for name, runs in corpus.baselines.items():
        plan.study.baselines[name] = [*map(plan.dataset.add_baseline, runs)]
    planner = Planner(plan, store, design)
    planner.extend(may_explore=False)
    for config_id, seed in plan.earlier_trials("confirm"):
        plan.add_trial(config_id, seed, "confirm")
    return planner
