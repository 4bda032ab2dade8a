"""From a study file and a store to a plan. Resuming a study is planning it again."""

import logging
from collections import Counter

from study.analysis.advice.warnings import (
    UNEQUAL_TRAINING,
    about_fault,
    about_settling,
    has_unequal_training,
)
from study.analysis.comparing.samples import SampleReader
from study.analysis.comparing.settling import settle
from study.analysis.results import Reader, Results
from study.planning.changed_data import about_changed_data
from study.planning.designs import design_of
from study.planning.designs.base import Design
from study.planning.inputs import StudyInputs
from study.planning.plan import Plan
from study.planning.translating import add_parents
from study.planning.user_code import try_user_code
from study.prepare.corpus import PreparedCorpus
from study.spec.methods import VERSIONS, Versions
from study.spec.space import Range
from study.store.lookup import Lookup
from study.store.reader import StudyReader
from study.store.records import StudyRecord
from study.store.store import Store
from study.store.tasks import make_task
from study.wording import counted, listed

log = logging.getLogger(__name__)


class Planner:
    """A plan, and what adds to it as results come in. Without a design, it is filled by hand."""

    def __init__(
        self, plan: Plan, store: Store, design: Design | None = None, reader: Reader | None = None
    ) -> None:
        self.plan, self.store, self._design = plan, store, design
        self._reader = reader or StudyReader(store, plan.study)
        self.samples = SampleReader(self._reader, plan.spec)
        self._settled_on = -1  # the number of results at the last look
        self._is_settled = not plan.spec.settle
        self._has_warned = False

    def results(self) -> Results:
        return Results(self.plan.study, self.plan.results, self._reader)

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
            results = self.results()
            settlement = settle(results, self.samples)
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


def empty_plan(inputs: StudyInputs, repair: bool) -> Plan:
    """`repair` is for a command that will run it."""
    file, corpus, store, defaults = inputs
    if repair:
        store.upgrade()
    study = StudyRecord(
        spec=file.spec,
        text=file.source.text,
        corpus=corpus.info,
        defaults=defaults,
        versions=VERSIONS,
        confirm_versions=VERSIONS,
        sources=file.sources,
        file_name=file.name,
        overrides=[*file.overrides],
    )
    prepared, history = PreparedCorpus(store.files, corpus.info, corpus.texts), store.history(study)
    plan = Plan(study, prepared, Lookup(store, history, repair), history)
    try_user_code(file, plan)
    return plan


def plan_study(inputs: StudyInputs, repair: bool) -> Planner:
    file, store = inputs.file, inputs.store
    empty, previous = empty_plan(inputs, repair), store.last_readable_study(file.spec.name)
    for warning in about_changed_data(previous, empty.study) if previous else ():
        log.warning("%s", warning)
    planner = _as_it_ended(inputs, empty) or _fill(inputs, empty, VERSIONS, VERSIONS)
    faults = planner.plan.stored.faults
    for fault, count in Counter(faults[key] for key in planner.plan.tasks if key in faults).items():
        log.warning("%s They are trained again.", about_fault(fault, count))
    if has_unequal_training(planner.plan.study):
        log.warning("%s", UNEQUAL_TRAINING)
    return planner


def _as_it_ended(inputs: StudyInputs, empty: Plan) -> Planner | None:
    """A study that ran with older methods stays as it is, unless it needs more trials."""
    last = next(iter(empty.history), None)
    if not last or last.versions == VERSIONS:
        return None
    planner = _fill(inputs, empty, last.versions, last.confirm_versions)
    plan = planner.plan
    # A completed trial without a result lacks only the scores of a user's new metric.
    waiting = [plan.stored.record(key) for key in plan.tasks if key not in plan.results]
    is_done = all(record and record.status == "completed" for record in waiting)
    if plan.hours_left() <= 0 or (is_done and not plan.study.trials_to_come):
        plan.is_closed = True
        return planner
    done = [(plan.study.configs[r.task.config_id], r.task) for r in plan.results.values()]
    renamed = [(make_task(plan.study, c, task.seed, VERSIONS), task) for c, task in done]
    if again := sum(new.trial_id != old.trial_id for new, old in renamed):
        log.warning(
            "The study needs more trials, and our %s method has changed. So that no verdict mixes "
            "two methods, it first repeats %s, and trains %d of them again.",
            listed(sorted(plan.study.methods_apart_from(VERSIONS))),
            counted(again, "finished trial"),
            sum(new.weights_id != old.weights_id for new, old in renamed),
        )
    return None


def _fill(inputs: StudyInputs, empty: Plan, versions: Versions, to_confirm: Versions) -> Planner:
    study = empty.study.model_copy(deep=True)
    study.versions, study.confirm_versions = versions, to_confirm
    plan, spec = Plan(study, empty.corpus, empty.stored, empty.history), study.spec
    design = design_of(spec, study.defaults)
    sizes = [keys for name in ("train_pairs", "vocab_size") for keys, _ in spec.mentions(name)]
    with inputs.file.source.at(*(sizes[-1] if sizes else ())):
        _try_smallest_vocabulary(plan)
        design.start(plan)
    for name, runs in inputs.corpus.baselines.items():
        study.baselines[name] = [*map(plan.corpus.add_baseline, runs)]
    add_parents(plan)
    planner = Planner(plan, inputs.store, design)
    planner.extend(may_explore=False)
    for config_id, seed in plan.earlier_trials("confirm"):
        plan.add_trial(config_id, seed, "confirm")
    _keep_further_seeds(plan)
    return planner


def _keep_further_seeds(plan: Plan) -> None:
    """An earlier release may have needed more seeds to settle this same study. They stay in it."""
    last = next(iter(plan.history), None)
    has_ended = len(plan.results) == len(plan.tasks) and not plan.study.trials_to_come
    asked = plan.spec.model_dump(exclude={"resources"})
    is_same = last and last.spec.model_dump(exclude={"resources"}) == asked
    if last and is_same and plan.spec.settle and has_ended:
        for trial_id, trial in last.trials.items():
            record = plan.stored.record(trial_id)
            if record and record.status == "completed" and trial.config_id in plan.study.configs:
                plan.add_trial(trial.config_id, trial.seed, trial.role)


def _try_smallest_vocabulary(plan: Plan) -> None:
    """A size that is too small must be refused now, not when a search draws it."""
    axes = plan.spec.space | plan.spec.tune
    if sizes := axes.get("vocab_size"):
        smallest = {"vocab_size": int(sizes.low if isinstance(sizes, Range) else min(sizes))}
        given = axes.get("tokenizer")
        for name in given if isinstance(given, list) else [plan.spec.base.get("tokenizer")]:
            plan.resolve(plan.spec.base | smallest | {"tokenizer": name})
