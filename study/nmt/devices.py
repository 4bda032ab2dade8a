"""The device that a trial runs on."""

import ctypes
import gc
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from study.errors import InputError

_BUILDS = "https://pytorch.org/get-started/locally/"
# The fix for each reason that CUDA gives for not starting.
_FIXES = {
    "driver.*(too old|insufficient)": (
        "Update the driver, or install a torch built for the CUDA version that nvidia-smi shows, "
        f"or an older one: {_BUILDS}"
    ),
    "no kernel image": f"Install a torch whose CUDA build supports this card: {_BUILDS}",
    "no NVIDIA driver": "Install the NVIDIA driver, or start the container with its GPUs.",
    "No CUDA GPUs|invalid device ordinal": "Check nvidia-smi and CUDA_VISIBLE_DEVICES.",
    "out of memory|ALLOC_FAILED|busy or unavailable": (
        "Another process may hold the card. Check nvidia-smi."
    ),
}
_CUDA_ERROR = re.compile(
    r"CUDA (\w+ )?error|CUDA driver|cuDNN (error|version)|CU(BLAS|DNN)_STATUS_|\bECC\b"
    r"|NVIDIA driver|No CUDA GPUs|cudaGetDeviceCount|NVML_SUCCESS|not compiled with CUDA"
)
# CUDA refused one call, as it would on any card, and still works.
_REFUSED_CALL = re.compile(
    "STATUS_(BAD_PARAM|INVALID_VALUE|NOT_SUPPORTED)|invalid (configuration )?argument"
    "|stream is capturing|during capture"
)
_NO_MEMORY = re.compile("can't allocate memory|out of memory|ALLOC_FAILED")
# torch's allocator says "CUDA out of memory". These come from making a context or a handle.
_NO_MEMORY_TO_START = re.compile(
    r"CUDA (\w+ )?error: out of memory|cudaGetDeviceCount|cu(blas|blasLt|dnn)Create"
)
_MALLOC_LIMITS = {-3: 32 << 20, -1: 256 << 20}  # M_MMAP_THRESHOLD and M_TRIM_THRESHOLD


def device_for(gpus: float | None) -> str:
    """`gpus` is what a trial asks for, with None for whatever there is."""
    return "cuda" if gpus != 0 and torch.cuda.is_available() else "cpu"


def is_gpu(tensor: torch.Tensor) -> bool:
    """Whether to save launches and waits, not arithmetic. Meta tensors take the GPU's path too."""
    return not tensor.is_cpu


def to_device(array: NDArray[np.int64], device: torch.device) -> torch.Tensor:
    """From pinned memory, a copy need not wait for the work that is queued on a GPU."""
    tensor = torch.from_numpy(array)
    if device.type == "cuda":
        tensor = tensor.pin_memory()
    return tensor.to(device, non_blocking=True)


def autocast(device: torch.device, precision: str) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=precision == "bf16")


@contextmanager
def without_tf32() -> Iterator[None]:
    """By default cuDNN's RNNs round fp32 to 10 bits, which would affect arms unequally."""
    # In some versions of torch, importing cudnn.rnn hides the public name of its switch.
    get, put = torch._C._get_fp32_precision_getter, torch._C._set_fp32_precision_setter
    using_tf32 = [kind for kind in ("matmul", "rnn") if get("cuda", kind) == "tf32"]
    for kind in using_tf32:
        put("cuda", kind, "ieee")
    try:
        yield
    finally:
        for kind in using_tf32:
            put("cuda", kind, "tf32")


def gpu_count() -> int:
    return torch.cuda.device_count()


def check_device(device: str) -> None:
    if not re.fullmatch(r"cpu|cuda(:\d+)?", device):
        raise InputError(f"unknown device '{device}'. Give cpu, cuda or cuda:N.")
    if device != "cpu" and (reason := probe_gpu(device)):
        raise InputError(f"torch sees no {device} that works, so use the CPU or fix this: {reason}")


def has_cuda() -> bool:
    return bool(torch.backends.cuda.is_built())


def probe_gpu(device: str = "cuda") -> str | None:
    """Why torch cannot use the GPU, with the fix, or None if a small computation works on it."""
    if not has_cuda():
        return f"torch {torch.__version__} was built without CUDA. Install a CUDA build: {_BUILDS}"
    try:
        is_right = torch.allclose(_small_computation(device), _small_computation("cpu"), atol=0.01)
    except Exception as error:
        reason = str(error).strip().partition("\n")[0][:300].rstrip(". ")
        fixes = (fix for sign, fix in _FIXES.items() if re.search(sign, reason))
        fix = next(fixes, "Check the card and its driver with nvidia-smi.")
        return f"torch {torch.__version__} cannot use the GPU: {reason}. {fix}"
    return None if is_right else "The GPU gave a wrong result. Check it with nvidia-smi -q."


@torch.no_grad()
def _small_computation(device: str) -> torch.Tensor:
    """On a GPU, this needs torch's own kernels, cuBLAS and cuDNN."""
    values = torch.linspace(-1, 1, 64, device=device).view(8, 8)
    return torch.conv1d((values @ values).tanh()[None], values[..., None]).cpu()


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


def lacks_memory(error: BaseException) -> bool:
    """For the config, or for CUDA's own context, as on a card that others have filled."""
    return is_out_of_memory(error) or bool(_NO_MEMORY.search(str(error)))


def is_out_of_memory(error: BaseException) -> bool:
    """Whether the config needs more memory than there is."""
    if isinstance(error, torch.OutOfMemoryError | MemoryError):
        return True
    return bool(_NO_MEMORY.search(str(error))) and not _NO_MEMORY_TO_START.search(str(error))


def is_device_fault(error: BaseException) -> bool:
    """Whether the card or its driver failed, so that the trial may succeed in another process.

    A device-side assert counts: whatever caused it, this process can never use CUDA again.
    """
    if is_out_of_memory(error) or _REFUSED_CALL.search(str(error)):
        return False
    return bool(_CUDA_ERROR.search(str(error)))


def release_memory(thoroughly: bool) -> None:
    if thoroughly:  # an exception's traceback holds tensors in cycles
        gc.collect()
    if torch.cuda.is_initialized():
        with suppress(RuntimeError):  # after a fault, every call to CUDA fails
            torch.cuda.empty_cache()


def keep_freed_memory() -> None:
    """glibc would hand a step's large tensors back to the system, and fault them in at the next."""
    if platform.libc_ver()[0] == "glibc":
        for option, size in _MALLOC_LIMITS.items():
            ctypes.CDLL(None).mallopt(option, size)


@contextmanager
def threads(count: int | None = None) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count or before)
    try:
        yield
    finally:
        torch.set_num_threads(before)
