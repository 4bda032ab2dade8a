"""Running Ray with the faults and stand-ins of injected/sitecustomize.py."""

import json
import os
from pathlib import Path

import pytest


def injecting(folder, **faults):
    path = [str(Path(__file__).parent / "injected"), *filter(None, [os.getenv("PYTHONPATH")])]
    return os.environ | {
        "PYTHONPATH": os.pathsep.join(path),
        "INJECTED": json.dumps({"log": str(folder / "steps"), **faults}),
        "CUDA_VISIBLE_DEVICES": "0,1",
    }


def steps_in(folder):
    log = folder / "steps"
    return [*map(json.loads, log.read_text().split("\n")[:-1])] if log.exists() else []


@pytest.fixture
def no_real_gpu():
    import torch

    if torch.cuda.is_available():
        pytest.skip("needs GPUs that torch cannot use")
