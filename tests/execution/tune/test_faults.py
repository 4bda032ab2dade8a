"""Embedded Ray with logical GPUs, and the faults of injected/sitecustomize.py."""

import contextlib
import json
import os
import shlex
import signal
import subprocess
import sys
from functools import partial

import psutil
import pytest
from helpers import run_study, wait_for
from injection import injecting, steps_in
from safetensors import safe_open
from services import start_study

from study.store.store import Store

pytestmark = pytest.mark.ray
RUN = "run", "sweep.yaml", "--json"
ON_GPUS = *RUN, "--set=resources.gpus=1"
ON_ONE_CPU_OF_A_MAC = """
import json, os, types
from study.execution.tune import connection

os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
connection.platform = types.SimpleNamespace(system=lambda: "Darwin")
with connection.connect(None):
    import ray

    print(json.dumps([ray.cluster_resources(), [*ray.get_runtime_context().runtime_env]]))
"""


def test_a_bad_gpu_is_taken_out_of_use_and_changes_no_result(
    sweep, no_real_gpu, check_equal_to_unbroken
):
    env = injecting(sweep, gpus=2, bad_gpus=["0"])
    changes = "--set=resources.cpus=0.5", "--set=checkpoint_seconds=0.01"
    done = run_study(sweep, *ON_GPUS, *changes, env=env)
    assert (done.returncode, json.loads(done.stdout)["failed"]) == (0, 0), done.stderr
    assert done.stderr.count("Warning: Trials train on the CPU") == 1
    assert f"GPU 0 on {os.uname().nodename} keeps failing, and is taken out" in done.stderr
    steps = steps_in(sweep)
    faults = [step for step in steps if step["fault"]]
    assert len(faults) == len({fault["pid"] for fault in faults}) == 2
    assert sum(step["step"] == 0 for step in steps) == 6  # retries start from a checkpoint
    check_equal_to_unbroken(Store(sweep / "runs"))


@pytest.mark.slow
def test_a_frozen_worker_is_replaced_even_under_a_long_tmpdir(sweep, check_equal_to_unbroken):
    (long := sweep / ("long" * 30)).mkdir()
    env = injecting(sweep, freeze_at=30) | {"TMPDIR": str(long)}
    # With one slot, the study ends only if the frozen worker gives it up.
    on_one_cpu = partial(os.sched_setaffinity, 0, [min(os.sched_getaffinity(0))])
    done = run_study(sweep, *RUN, "--set=checkpoint_seconds=0.01", env=env, preexec_fn=on_one_cpu)
    assert done.returncode == 0 and "restarts from its checkpoint" in done.stderr, done.stderr
    steps = steps_in(sweep)
    assert sum(step["step"] == 0 for step in steps) == 6
    assert not psutil.pid_exists(steps[0]["pid"]) and not [*long.glob("study-*")]
    check_equal_to_unbroken(Store(sweep / "runs"))


def test_where_ray_cannot_start_the_fix_is_given(sweep):
    done = run_study(sweep, *RUN, env=os.environ | {"RAY_TMPDIR": "/dev/null"})
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert "Ray cannot start" in done.stderr and "RAY_TMPDIR" in done.stderr


@pytest.mark.slow
def test_a_config_that_fails_on_every_gpu_fails_alone(sweep, no_real_gpu):
    env = injecting(sweep, gpus=1, bad_attention="global")
    changes = "space={attention: [global, none]}", "seeds=[1, 2]", "base.epochs=1"
    done = run_study(sweep, *ON_GPUS, *(f"--set={change}" for change in changes), env=env)
    counts = json.loads(done.stdout)
    assert (done.returncode, counts["trained"], counts["failed"]) == (1, 2, 2), done.stderr
    assert "its config fails on a GPU that trains others: CUDA error" in done.stderr


def test_a_gpu_that_the_file_asks_for_and_torch_cannot_use_stops_the_study_before_it_trains(
    sweep, no_real_gpu
):
    env = injecting(sweep, gpus=1)
    done = run_study(sweep, *ON_GPUS, "--set=resources.require_gpu=null", env=env)
    assert done.returncode == 1
    assert "requires a GPU, and was stopped at GPU 0 on" in done.stderr
    assert not steps_in(sweep) and not (sweep / "runs/trials").exists()


def test_sigterm_to_every_process_waits_for_a_slow_checkpoint(sweep):
    changes = "space={attention: none}", "seeds=[1]", "base.epochs=9999", "checkpoint_seconds=999"
    env = injecting(sweep, save_seconds=17)  # Tune kills a worker within 15 s of stopping it
    driver = start_study(sweep, *RUN, *(f"--set={change}" for change in changes), env=env)
    # Nothing is saved of a trial that has not yet reported, which it does after 3 s of training.
    wait_for(lambda: (steps := steps_in(sweep)) and steps[-1]["time"] > steps[0]["time"] + 3.1)
    family = [driver, *driver.children(recursive=True)]
    for process in family:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.send_signal(signal.SIGTERM)
    out, err = driver.communicate()
    assert driver.returncode == 130, err
    assert "unfinished" in (sweep / json.loads(out)["report"]).read_text()
    (checkpoint,) = sweep.glob("runs/checkpoints/*/0*")
    training = safe_open(checkpoint, "numpy").metadata()["note"]
    assert json.loads(training)["tokens"] > steps_in(sweep)[-1]["tokens"]  # as its last step began


def test_the_only_gpu_failing_stops_the_study_and_fails_no_trial(sweep, no_real_gpu):
    env = injecting(sweep, gpus=1, bad_gpus=["0"])
    done = run_study(sweep, *ON_GPUS, "--set=space={attention: none}", "--set=seeds=[1]", env=env)
    assert done.returncode == 1
    assert "kept failing, and no other GPU is left: CUDA error" in done.stderr
    assert not (sweep / "runs/trials").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="needs an affinity mask")
def test_rays_defaults_for_a_mask_a_mac_and_uv_are_overridden(tmp_path):
    (tmp_path / "driver.py").write_text(ON_ONE_CPU_OF_A_MAC)
    # Ray knows `uv run` by the command line of a parent process.
    (tmp_path / "run").write_text(f"{shlex.quote(sys.executable)} driver.py; exit $?")
    env = injecting(tmp_path, gpus=1)
    shown = subprocess.check_output(["uv", "run"], executable="bash", cwd=tmp_path, env=env)
    resources, runtime_env = json.loads(shown)
    assert (resources["CPU"], resources.get("GPU")) == (1, None)
    assert not {"working_dir", "py_executable"} & {*runtime_env}
