"""The device that a trial runs on."""

import gc
import os
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import torch

from study.errors import InputError


def device_for(gpus: float | None) -> str:
    """`gpus` is what a trial asks for, with None for whatever there is."""
    return "cuda" if gpus != 0 and torch.cuda.is_available() else "cpu"


def gpu_count() -> int:
    return torch.cuda.device_count()


def usable_cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def check_device(device: str) -> None:
    if not re.fullmatch(r"cpu|cuda(:\d+)?", device):
        raise InputError(f"unknown device '{device}'. Give cpu, cuda or cuda:N.")
    if device != "cpu" and int(device[5:] or 0) >= gpu_count():
        raise InputError(f"torch sees no {device}. Install a CUDA build, or use the CPU.")


def describe(device: str) -> str:
    if device != "cpu":
        return f"cuda: {torch.cuda.get_device_name(device)}"
    with suppress(OSError, TypeError):
        return "cpu: " + re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[1]  # type: ignore[index]
    return f"cpu: {platform.machine()}"


def torch_version() -> str:
    return str(torch.__version__)


def limit_gpu_share(share: float) -> None:
    """Hold a trial to its share of the card, so that it is the one to fail if it needs more."""
    torch.cuda.set_per_process_memory_fraction(float(share))


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or bool(
        re.search("can't allocate memory|out of memory|ALLOC_FAILED", str(error))
    )


def release_memory(thoroughly: bool) -> None:
    if thoroughly:  # an exception's traceback holds tensors in cycles
        gc.collect()
    if torch.cuda.is_initialized():
        torch.cuda.empty_cache()


@contextmanager
def threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
