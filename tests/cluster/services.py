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


def workers_under(process):
    found = []
    for child in process.children(recursive=True):
        with contextlib.suppress(psutil.Error):
            found += [child] * ("ray::Worker" in " ".join(child.cmdline()))
    return found


def start_study(folder, *arguments, env=None):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return psutil.Popen([*STUDY, *arguments], cwd=folder, env=env, start_new_session=True, **pipes)


class Cluster:
    """A head without CPUs, and workers of one CPU and one logical GPU each."""

    def __init__(self):
        self._home = tempfile.TemporaryDirectory(prefix="ray", dir="/tmp")  # socket paths are short
        self.home = Path(self._home.name)
        (self.home / "ray_bootstrap_config.yaml").write_text("{}")
        self.port, self.s3_port = free_port(), free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.env = os.environ | {
            "HOME": str(self.home),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "",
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
        self._start("moto.server", "-H", "127.0.0.1", "-p", str(self.s3_port))
        return self

    def start(self):
        head = [
            "--head",
            f"--port={self.port}",
            "--include-dashboard=false",
            f"--temp-dir={self.home}",
        ]
        self._start_node(*head, "--num-cpus=0", "--num-gpus=0")
        self.add_worker()
        self.add_worker()
        wait_for(lambda: answers(self.s3_port))

    def add_worker(self):
        self.workers.append(
            self._start_node(f"--address={self.address}", "--num-cpus=1", "--num-gpus=1")
        )

    def remove_worker(self):
        kill_tree(self.workers.pop(0))

    def __exit__(self, *_):
        for process in self.processes:
            kill_tree(process)
        self._home.cleanup()

    def _start_node(self, *options):
        ports = ["--dashboard-agent-listen-port=0", "--min-worker-port=0", "--max-worker-port=0"]
        common = [
            "--block",
            "--node-ip-address=127.0.0.1",
            "--object-store-memory=100000000",
            *ports,
        ]
        process = self._start("ray.scripts.scripts", "start", *common, *options)
        log = self.home / f"{len(self.processes) - 1}.log"
        wait_for(lambda: "Ray runtime started" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        return process

    def _start(self, module, *arguments):
        with (self.home / f"{len(self.processes)}.log").open("w") as log:
            command = [sys.executable, "-u", "-m", module, *arguments]
            self.processes.append(
                psutil.Popen(command, env=self.env, stdout=log, stderr=log, cwd=self.home)
            )
        return self.processes[-1]
