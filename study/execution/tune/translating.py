"""What exports translate for a study, on a cluster's nodes and with a trial's resources."""

import logging
import math
from collections.abc import Callable
from functools import lru_cache
from itertools import chain
from typing import Any

import ray

from study.errors import StudyError
from study.execution.tune.cluster import Placement, capacities
from study.prepare.translations import Part, Translation, meter_for
from study.spec.schema import Resources
from study.store.exports import stored_export
from study.store.files import Files

log = logging.getLogger(__name__)
_MOST_LOSSES = 5  # of workers, while no part is finished


@lru_cache(1)
def _translator(location: str, digest: str, device: str) -> Callable[[list[str]], list[str]]:
    from study.trial.exported import translator_of

    return translator_of(stored_export(Files(location), digest), device)


class _Translator:
    """An actor, since a GPU's memory is freed only when its process ends."""

    def start(self, location: str, resources: Resources) -> str | None:
        """Why it cannot use its GPU, if it has one and cannot."""
        from study.nmt import devices

        problem = devices.probe_gpu() if resources.gpus else None
        if problem and resources.needs_gpu:
            raise RuntimeError(problem)
        self._location, self._threads = location, math.ceil(resources.cpus)
        self._device = "cuda" if resources.gpus and not problem else "cpu"
        return problem

    def translate(self, digest: str, lines: list[str]) -> list[str]:
        from study.nmt import devices

        with devices.threads(self._threads):
            return _translator(self._location, digest, self._device)(lines)


class _Pool:
    def __init__(self, location: str, resources: Resources) -> None:
        self._arguments = location, resources
        self._actor = ray.remote(num_cpus=resources.cpus, num_gpus=resources.gpus)(_Translator)
        self.idle: list[Any] = []
        self.busy: dict[Any, tuple[Any, Part | None]] = {}  # None while it starts

    def add_worker(self) -> None:
        worker: Any = self._actor.remote()
        self.busy[worker.start.remote(*self._arguments)] = worker, None

    def give(self, part: Part) -> None:
        worker = self.idle.pop()
        self.busy[worker.translate.remote(part.translation.model.digest, part.lines)] = worker, part

    def end(self) -> None:
        for worker in (*self.idle, *(worker for worker, _ in self.busy.values())):
            ray.kill(worker)


def translate(translations: list[Translation], location: str, placement: Placement) -> None:
    """Each part is stored as it comes in, so that a stop loses only those under way."""
    meter, left = meter_for(translations), sum(len(each.sizes_left()) for each in translations)
    parts, again = chain.from_iterable(each.parts_left() for each in translations), list[Part]()
    pool = _Pool(location, placement.as_resources())
    slots = sum(map(placement.fitting, capacities().values()))
    losses, problems = 0, set[str]()
    try:
        for _ in range(min(left, placement.most_running(slots))):
            pool.add_worker()
        while left:
            for done in ray.wait([*pool.busy], timeout=0.5)[0]:
                worker, part = pool.busy.pop(done)
                try:
                    reply = ray.get(done)
                except ray.exceptions.RayError as error:
                    ray.kill(worker)
                    _check_may_retry(error, losses := losses + 1, len(pool.busy))
                    again += [part] if part else []
                    pool.add_worker()
                    continue
                pool.idle.append(worker)
                if part:
                    part.save(reply)
                    left, losses = left - 1, 0
                    meter.add(len(reply))
                elif reply and reply not in problems:
                    log.warning("Translating on the CPU. %s", reply)
                    problems.add(reply)
            while pool.idle and (part := again.pop() if again else next(parts, None)):
                pool.give(part)
            meter.add()
    finally:
        pool.end()


def _check_may_retry(error: Exception, losses: int, others: int) -> None:
    """A lost node takes all its workers at once, hence `others`."""
    cause = getattr(error, "cause", None) or error
    if isinstance(cause, StudyError):
        raise cause from None
    if losses > _MOST_LOSSES + others:
        reason = str(cause).strip().partition("\n")[0][:300].rstrip(".")
        raise StudyError(
            f"Translating failed {losses} times in a row: {reason}. If it ran out of memory, ask "
            "for more under resources. The same command resumes it."
        )
