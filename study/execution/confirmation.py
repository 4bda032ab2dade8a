"""Training a study's finalists on seeds that had no part in choosing them."""

from collections.abc import Sequence

from study.execution.driver import drive
from study.planning.plan import Plan
from study.planning.planner import Planner
from study.planning.queue import TrialQueue
from study.prepare.corpus import PreparedCorpus
from study.spec.methods import VERSIONS
from study.store.leases import Lease
from study.store.lookup import Lookup
from study.store.store import Store
from study.store.tasks import planned_tasks


def confirm_finalists(
    store: Store, name: str, finalists: Sequence[str], count: int, address: str | None
) -> tuple[bool, str | None]:
    """Whether it was interrupted, and what went wrong, if anything did."""
    with Lease(store.files, name) as lease:
        store.upgrade()
        study = store.study(name)
        plan = Plan(study, PreparedCorpus(store.files, study.corpus), Lookup(store, [study]))
        seeds = study.spec.fresh_seeds(count)
        # Finalists are compared on equal seeds, also after an earlier and larger confirmation.
        earlier = {planned.seed for planned in study.trials.values() if planned.role == "confirm"}
        study.confirm_versions = VERSIONS  # fresh seeds under older methods are trained again
        named = zip(study.trials.items(), planned_tasks(study), strict=True)
        study.trials = {
            key: trial
            for (key, trial), task in named
            if trial.role != "confirm" or key == task.trial_id
        }
        for seed in sorted({*seeds, *earlier}):
            for config_id in finalists:
                plan.add_trial(config_id, seed, "confirm")
        queue = TrialQueue(Planner(plan, store))
        interrupted = drive(queue, lease, address)
    failure = "Some trials failed, so nothing is confirmed. The same command tries them again."
    return interrupted, queue.stop_reason or (failure if queue.counts()["failed"] else None)
