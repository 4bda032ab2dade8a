"""The recipes, as far as they can be run without Slurm and Kubernetes."""

import contextlib
import os
import shlex
import signal
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import psutil
import pytest
from helpers import wait_for
from ruamel.yaml import YAML
from services import is_alive, kill_tree, loopback_environment

from study.cli import main
from study.spec.study_file import read_study_file


def test_init_lists_the_recipes(cli):
    recipes = cli("init", "--json").json["recipes"]
    assert [summary.split()[1] for summary in recipes.values()] == ["RayJob", "Slurm"]
    assert cli("init", "slurm.sh", "--json").json == {"file": "slurm.sh"}


def test_the_rayjob_fits_our_ray_our_command_and_the_cluster_example(cli):
    cli("init", "kuberay")
    cli("init", "cluster")
    job = YAML().load(Path("kuberay.yaml"))["spec"]
    _, command, *arguments = shlex.split(job["entrypoint"].replace("/corpus/", ""))
    given = main.commands[command].make_context(command, arguments).params
    trial = read_study_file(given["file"], given["overrides"]).spec.resources
    assert trial.autoscale and trial.needs_gpu
    cluster = job["rayClusterSpec"]
    assert cluster["rayVersion"].split(".")[:2] == version("ray").split(".")[:2]
    limits = cluster["workerGroupSpecs"][0]["template"]["spec"]["containers"][0]["resources"]
    cpus, gpus = (int(limits["limits"][kind]) for kind in ("cpu", "nvidia.com/gpu"))
    assert cpus / trial.cpus >= 2 * gpus  # so that two trials can share a card


def stand_ins(folder, bodies):
    """A PATH on which these commands come first."""
    (commands := folder / "bin").mkdir()
    for name, body in ({"hostname": "echo 127.0.0.1"} | bodies).items():
        (commands / name).write_text(body if body[:2] == "#!" else f"#!/bin/sh\n{body}\n")
        (commands / name).chmod(0o755)
    return os.pathsep.join([str(commands), str(Path(sys.executable).parent), os.environ["PATH"]])


SIGNALLED_NODE = """#!/usr/bin/env python
import os, pathlib, signal, socket, sys
os.kill(os.getpid(), signal.SIGTERM)
ports = [int(word[7:]) for word in sys.argv if word.startswith("--port=")]
pathlib.Path("head" if ports else "other").touch()
if ports:
    socket.create_server(("127.0.0.1", ports[0])).accept()
"""


def test_every_node_of_the_slurm_job_outlasts_sigterm(cli, tmp_path):
    cli("init", "slurm")
    srun = 'while [ "${1#--}" != "$1" ]; do shift; done; "$@"; touch ended'
    study = "until [ -e ended ]; do sleep 0.1; done"
    path = stand_ins(tmp_path, {"ray": SIGNALLED_NODE, "srun": srun, "study": study})
    slurm = {"SLURMD_NODENAME": "a", "SLURM_JOB_NUM_NODES": "2", "SLURM_CPUS_PER_TASK": "1"}
    subprocess.run(["bash", "slurm.sh"], env=os.environ | slurm | {"PATH": path}, check=True)
    assert (tmp_path / "head").exists() and (tmp_path / "other").exists()


@pytest.mark.ray
def test_the_slurm_job_stops_and_requeues_itself_before_the_time_limit(cli, sweep):
    cli("init", "slurm")
    path = stand_ins(sweep, {"scontrol": 'echo "$@" >scontrol'})
    slurm = {"SLURM_JOB_ID": "7", "SLURM_JOB_NUM_NODES": "1", "SLURM_CPUS_PER_TASK": "1"}
    with tempfile.TemporaryDirectory(dir="/tmp") as home:  # socket paths are short
        env = loopback_environment(Path(home)) | slurm
        env |= {"PATH": path, "RAY_TMPDIR": home}
        command = ["bash", "slurm.sh", "sweep.yaml", "--set", "base.epochs=9999"]
        with (sweep / "log").open("w") as log:
            job = psutil.Popen(command, env=env, stderr=log)
        try:
            wait_for(lambda: any(sweep.glob("runs/checkpoints/*/0*")) or not is_alive(job))
            family = job.children(recursive=True)
            job.send_signal(signal.SIGUSR1)
            status, err = job.wait(), (sweep / "log").read_text()
        finally:
            kill_tree(job)
        assert (status, "saving a checkpoint of 1 trial" in err) == (130, True), err
        assert (sweep / "scontrol").read_text() == "requeue 7\n"
        # Ray's agents would wait a minute for their head. Slurm ends them with the job.
        for process in family:
            with contextlib.suppress(psutil.Error):
                if "Agent" in " ".join(process.cmdline()):
                    process.kill()
        wait_for(lambda: not any(map(is_alive, family)))
