"""A Ray cluster and an S3 server on loopback, and the processes of a running study."""

import contextlib
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
from helpers import STUDY, wait_for

# `ray start --address` refuses to run while Ray is held to loopback. This is how Ray's own
# cluster_utils adds a node.
WORKER_NODE = """
import signal, sys
from ray._private.node import Node
from ray._private.parameter import RayParams

free = dict(min_worker_port=0, max_worker_port=0, dashboard_agent_listen_port=0)
size = dict(num_cpus=1, num_gpus=1, object_store_memory=100_000_000)
node = Node(RayParams(gcs_address=sys.argv[1], node_ip_address="127.0.0.1", **free, **size))
print("Ray runtime started")
signal.pause()
"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def kill_tree(process):
    with contextlib.suppress(psutil.Error):
        for member in [process, *process.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                member.kill()
    process.wait()


def is_alive(process):
    with contextlib.suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


def start_study(folder, *arguments, env=None):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return psutil.Popen([*STUDY, *arguments], cwd=folder, env=env, start_new_session=True, **pipes)


def loopback_environment(home):
    """For a `ray start` that neither listens nor calls outside."""
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    return os.environ | {
        "HOME": str(home),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "",
    }


class Cluster:
    """A head without CPUs, and workers of one CPU and one logical GPU each."""

    def __init__(self):
        self._home = tempfile.TemporaryDirectory(prefix="ray", dir="/tmp")  # socket paths are short
        self.home = Path(self._home.name)
        self.port, self.s3_port = free_port(), free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.env = loopback_environment(self.home) | {
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": os.urandom(32).hex(),
            "RAY_health_check_initial_delay_ms": "1000",
            "RAY_health_check_period_ms": "1000",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        self.processes, self.workers = [], []

    def __enter__(self):
        self._start("-m", "moto.server", "-H", "127.0.0.1", "-p", str(self.s3_port))
        return self

    def start(self):
        flags = "--head --block --include-dashboard=false --num-cpus=0 --num-gpus=0"
        flags += f" --port={self.port} --temp-dir={self.home} --object-store-memory=100000000"
        self._start_node("-m", "ray.scripts.scripts", "start", *flags.split())
        wait_for(lambda: answers(self.s3_port))

    def add_worker(self):
        self.workers.append(self._start_node("-c", WORKER_NODE, self.address))

    def remove_worker(self):
        kill_tree(self.workers.pop(0))

    def __exit__(self, *_):
        for process in self.processes:
            kill_tree(process)
        self._home.cleanup()

    def _start_node(self, *arguments):
        process = self._start(*arguments)
        log = self.home / f"{len(self.processes) - 1}.log"
        wait_for(lambda: "Ray runtime started" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        return process

    def _start(self, *arguments):
        with (self.home / f"{len(self.processes)}.log").open("w") as log:
            command = [sys.executable, "-u", *arguments]
            self.processes.append(
                psutil.Popen(command, env=self.env, stdout=log, stderr=log, cwd=self.home)
            )
        return self.processes[-1]
