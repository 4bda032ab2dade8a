"""One driver at a time for each study, by a lease that its holder keeps renewing."""

import logging
import os
import socket
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil
from pydantic import BaseModel

from study.errors import StudyError
from study.store.files import DamagedFile, Entry, Files, StoreError
from study.store.records import Running

log = logging.getLogger(__name__)
RENEW_SECONDS = 5.0
LEASE_SECONDS = 30.0


class Holder(BaseModel):
    token: str
    host: str
    machine: str
    pid: int
    started: float
    trials: dict[str, Running] = {}  # in progress

    @property
    def is_local(self) -> bool:
        return self.machine == _this_machine()

    def process_is_alive(self) -> bool:
        try:
            process = psutil.Process(self.pid)
            is_same = abs(process.create_time() - self.started) < 2
            return bool(is_same and process.status() != psutil.STATUS_ZOMBIE)
        except psutil.Error:
            return False


def _this_machine() -> str:
    """Containers can share a host name without sharing process numbers."""
    with suppress(OSError):
        return f"{socket.gethostname()} {Path('/proc/self/ns/pid').readlink()}"
    return socket.gethostname()


def _leases(files: Files, name: str) -> list[tuple[Entry, Holder]]:
    """A renewal can remove a file between our listing and our reading, so look again then."""
    for _ in range(5):
        held, entries = [], files.entries(f"claims/{name}")
        for entry in entries:
            with suppress(DamagedFile):
                held.append((entry, Holder.model_validate_json(files.get(entry.path))))
        if len(held) == len(entries):
            break
    return held


def live_holder(files: Files, name: str) -> Holder | None:
    for entry, holder in reversed(_leases(files, name)):
        is_fresh = time.time() - entry.modified < LEASE_SECONDS
        if holder.process_is_alive() if holder.is_local else is_fresh:
            return holder
    return None


class Lease:
    """Whoever writes a lease and then sees no other live one holds the study."""

    def __init__(self, files: Files, name: str) -> None:
        self.files, self.name = files, name
        self.progress: Callable[[], dict[str, Running]] = dict
        self.is_lost = False
        self._holder = Holder(
            token=uuid.uuid4().hex,
            host=socket.gethostname(),
            machine=_this_machine(),
            pid=os.getpid(),
            started=psutil.Process().create_time(),
        )
        self._path = ""
        self._released = threading.Event()
        self._renewer = threading.Thread(target=self._keep_renewing, daemon=True)

    def __enter__(self) -> Self:
        self._renew()
        try:
            self._outlast_others()
        except BaseException:
            self.files.delete(self._path)
            raise
        self._renewer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._released.set()
        self._renewer.join()
        with suppress(StoreError):
            self.files.delete(self._path)

    def _outlast_others(self) -> None:
        first_seen: dict[str, str] = {}
        while True:
            leases = _leases(self.files, self.name)
            # Ages are by the store's own clock, since machines may disagree.
            now = max((entry.modified for entry, _ in leases), default=0.0)
            waiting = False
            for entry, holder in leases:
                if holder.token == self._holder.token:
                    continue
                if holder.is_local:
                    is_dead = not holder.process_is_alive()
                else:
                    is_dead = now - entry.modified > LEASE_SECONDS
                if is_dead:
                    self.files.delete(entry.path)
                    continue
                if holder.is_local or first_seen.get(holder.token, entry.path) != entry.path:
                    raise StudyError(
                        f"Study '{self.name}' is already running, as process {holder.pid} on "
                        f"{holder.host}. Follow it with `study status`, or stop it first."
                    )
                if not first_seen:
                    log.info(
                        "Waiting up to %d s for the lease of %s to lapse.",
                        LEASE_SECONDS,
                        holder.host,
                    )
                first_seen[holder.token], waiting = entry.path, True
            if not waiting:
                return
            time.sleep(1)
            self._renew()

    def _renew(self) -> None:
        self._holder.trials = self.progress()
        content = self._holder.model_dump_json().encode()
        previous, self._path = self._path, self.files.put(f"claims/{self.name}", "json", content)
        if previous and previous != self._path:
            self.files.delete(previous)

    def _keep_renewing(self) -> None:
        while not self._released.wait(RENEW_SECONDS):
            # A store that is away for a moment is no reason to give up a study.
            with suppress(StoreError):
                if self.files.read(self._path) is None:
                    self.is_lost = True
                    return
                self._renew()
