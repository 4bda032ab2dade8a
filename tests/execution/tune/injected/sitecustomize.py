"""Faults for Ray's processes. Python imports this file at start when its folder is on the path.

INJECTED is a JSON object. Every training step is noted in the file that its `log` names.
"""

import json
import os
import signal
import sys
import time
from importlib.abc import MetaPathFinder
from importlib.machinery import PathFinder
from pathlib import Path

INJECTED = json.loads(os.environ["INJECTED"])
ECC = "CUDA error: uncorrectable ECC error encountered"


def note(**event):
    event |= {
        "time": time.monotonic(),
        "pid": os.getpid(),
        "gpu": os.getenv("CUDA_VISIBLE_DEVICES"),
    }
    with Path(INJECTED["log"]).open("a") as log:
        print(json.dumps(event), file=log)


def logical_gpus(module):
    manager = module.NvidiaGPUAcceleratorManager
    manager.get_current_node_num_accelerators = staticmethod(lambda: INJECTED.get("gpus", 0))
    manager.get_current_node_accelerator_type = staticmethod(lambda: None)


def faulty_steps(module):
    real_step = module.Trainer.train_step

    def train_step(trainer):
        is_bad_gpu = os.getenv("CUDA_VISIBLE_DEVICES") in INJECTED.get("bad_gpus", [])
        is_bad_config = trainer.settings.attention == INJECTED.get("bad_attention")
        is_fault = (is_bad_gpu or is_bad_config) and trainer.step >= 5
        note(step=trainer.step, tokens=trainer.tokens, fault=is_fault)
        if trainer.step == INJECTED.get("freeze_at") and first_to_freeze():
            os.kill(os.getpid(), signal.SIGSTOP)
        if is_fault:
            raise RuntimeError(ECC)
        real_step(trainer)

    module.Trainer.train_step = train_step


def first_to_freeze():
    try:
        Path(INJECTED["log"] + ".frozen").touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def little_patience(module):
    if "freeze_at" in INJECTED:
        module.LEAST_SECONDS["training"] = 5


def slow_checkpoints(module):
    real_save = module.Trials.save_checkpoint

    def save_checkpoint(*arguments):
        time.sleep(INJECTED.get("save_seconds", 0))
        real_save(*arguments)

    module.Trials.save_checkpoint = save_checkpoint


PATCHES = {
    "ray._private.accelerators.nvidia_gpu": logical_gpus,
    "study.nmt.training.trainer": faulty_steps,
    "study.execution.watchdog": little_patience,
    "study.store.trials": slow_checkpoints,
}


class PatchOnImport(MetaPathFinder):
    """Importing torch into each of Ray's processes would take minutes."""

    def find_spec(self, name, path, target=None):
        if name not in PATCHES:
            return None
        spec = PathFinder.find_spec(name, path)
        execute = spec.loader.exec_module

        def execute_and_patch(module):
            execute(module)
            PATCHES[name](module)

        spec.loader.exec_module = execute_and_patch
        return spec


sys.meta_path.insert(0, PatchOnImport())
