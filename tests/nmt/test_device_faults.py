import pytest
import torch

from study.nmt import devices

OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 12040). Please update"
FAULTS = [
    OLD_DRIVER,
    "Found no NVIDIA driver on your system.",
    "No CUDA GPUs are available",
    "CUDA error: out of memory",
    "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
    "Unexpected error from cudaGetDeviceCount(). Error 2: out of memory",
    "CUDA error: uncorrectable ECC error encountered",
    "CUDA error: unspecified launch failure",
    "CUDA error: device-side assert triggered",
    "CUDA unknown error - this may be due to an incorrectly set up environment",
    "CUDA driver initialization failed, you might not have a CUDA gpu.",
    "cuDNN error: CUDNN_STATUS_EXECUTION_FAILED",
]


@pytest.mark.parametrize(
    ("error", "is_fault", "lacks_memory"),
    [
        *((RuntimeError(message), True, False) for message in FAULTS),
        (torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB"), False, True),
        (RuntimeError("cuDNN error: CUDNN_STATUS_ALLOC_FAILED"), False, True),
        (RuntimeError("DefaultCPUAllocator: can't allocate memory"), False, True),
        (MemoryError(), False, True),
        (RuntimeError("cuDNN error: CUDNN_STATUS_NOT_SUPPORTED"), False, False),
        (RuntimeError("CUDA error: invalid configuration argument"), False, False),
        (RuntimeError("mat1 and mat2 shapes cannot be multiplied"), False, False),
    ],
)
def test_whose_failure_an_error_is(error, is_fault, lacks_memory):
    assert devices.is_device_fault(error) == is_fault
    assert devices.is_out_of_memory(error) == lacks_memory


def test_a_build_without_cuda_is_named(monkeypatch):
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: False)
    assert "built without CUDA. Install a CUDA build" in devices.probe_gpu()


@pytest.mark.parametrize(
    ("message", "fix"),
    [
        (OLD_DRIVER, "Update the driver"),
        ("CUDA error: no kernel image is available for execution", "supports this card"),
        ("CUDA error: out of memory", "Another process"),
        ("CUDA error: uncorrectable ECC error encountered", "Check the card"),
    ],
)
def test_the_probe_gives_the_reason_and_the_fix(message, fix, monkeypatch):
    def fail(device):
        raise RuntimeError(f"{message}\nCompile with `TORCH_USE_CUDA_DSA`")

    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setattr(devices, "_small_computation", fail)
    reason = devices.probe_gpu()
    assert message in reason and fix in reason and "\n" not in reason


def test_the_probe_checks_the_result(monkeypatch):
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    assert devices.probe_gpu("cpu") is None
    right = devices._small_computation("cpu")
    monkeypatch.setattr(devices, "_small_computation", lambda device: right * (device == "cpu"))
    assert "wrong result" in devices.probe_gpu()
