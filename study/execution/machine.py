"""How much of this machine a study may use."""

import math
import os
from contextlib import suppress
from pathlib import Path

_CGROUP = Path("/sys/fs/cgroup")
# The files that hold a quota and its period, in versions 2 and 1 of control groups.
_QUOTA_FILES = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))


def usable_cpus() -> int:
    """Within a container's quota, and the mask that taskset or Slurm sets, which Ray ignores."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, int(min(count or 1, _cpu_quota())))


def _cpu_quota() -> float:
    for names in _QUOTA_FILES:
        with suppress(OSError, ValueError):  # "max" is no quota, and so is -1
            quota, period = map(int, " ".join((_CGROUP / n).read_text() for n in names).split())
            if quota > 0:
                return quota / period
    return math.inf
