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
        if "PLACED" in os.environ and trainer.step == 5:
            misplaced(trainer.settings.attention)
        real_step(trainer)

    module.Trainer.train_step = train_step


def misplaced(attention):
    share, graphs = json.loads(os.environ["PLACED"])
    if share < INJECTED.get("needs_share", {}).get(attention, 0):
        raise sys.modules["torch"].OutOfMemoryError("CUDA out of memory")
    if graphs and attention == INJECTED.get("uncapturable"):
        raise sys.modules["study.nmt.training.graphs"].CaptureFailed("stream is capturing")


def noting_placements(module):
    real_begin = module.Worker._begin

    def begin(worker):
        if "card" in INJECTED:
            job = worker._job
            assigned = module.ray.get_runtime_context().get_assigned_resources()
            share = max([0, *(v for name, v in assigned.items() if name.startswith("GPU"))])
            graphs = job.resources.cuda_graphs
            os.environ["PLACED"] = json.dumps([share, graphs])  # Ray copies this function's globals
            note(attention=job.task.values["attention"], share=share, graphs=graphs)
        return real_begin(worker)

    module.Worker._begin = begin


def working_gpu(module):
    """For the probe. A trial's worker finds out that it is not, and uses the CPU."""
    if "card" in INJECTED:
        real = module.probe_gpu
        module.probe_gpu = lambda: real() if "study.execution.tune.worker" in sys.modules else None


def stand_in_card(module):
    if "card" in INJECTED:
        sys.path.insert(0, str(Path(__file__).parents[2]))
        from cards import StandInCard

        module.CardProcess = StandInCard(**json.loads(Path(INJECTED["card"]).read_text()))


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
    "study.execution.tune.worker": noting_placements,
    "study.execution.gpu_probe.choice": stand_in_card,
    "study.nmt.devices": working_gpu,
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
