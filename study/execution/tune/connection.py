"""Starting Ray on loopback, or joining a cluster. Nothing here imports Ray before it is set up."""

import logging
import os
import platform
import secrets
import shutil
import signal
import socket
import sys
import tempfile
import threading
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from study.errors import StudyError
from study.execution.machine import usable_cpus

_PACKAGE = Path(__file__).parents[2]
_LONGEST_TMPDIR = 30
_QUIET = {
    "RAY_AIR_NEW_OUTPUT": "0",
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",
    "TUNE_PRINT_ALL_TRIAL_ERRORS": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",  # Tune's own state is scratch
    "TUNE_MAX_PENDING_TRIALS_PG": "10000",  # our searcher sets the pace
    "TUNE_FORCE_TRIAL_CLEANUP_S": "30",  # until a worker that hangs as it stops is killed
}
_LOOPBACK = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "",
}
# Ray's processes on this machine share one token, and a process reads it only once.
_TOKEN = secrets.token_hex(32)


@contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


def has_own_ray() -> bool:
    return "ray" in sys.modules and bool(sys.modules["ray"].is_initialized())


@contextmanager
def connect(address: str | None) -> Iterator[Path]:
    """Yields a scratch folder. A connection that the caller already has is used and left open."""
    has_own = has_own_ray()
    is_embedded = address is None and not has_own
    private = _LOOPBACK | {"RAY_AUTH_TOKEN": _TOKEN} if is_embedded else {}
    with (
        tempfile.TemporaryDirectory(prefix="study-", ignore_cleanup_errors=True) as scratch,
        _environment(_QUIET | private),
        _short_path_to(Path(scratch)) as short,
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", module=r"ray\b")
        import ray
        from ray._private import ray_constants

        # Under `uv run`, Ray would upload the working folder and build each worker an environment.
        uses_uv = ray_constants.env_bool("RAY_ENABLE_UV_RUN_RUNTIME_ENV", False)
        ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV = uses_uv
        _silence_ray()
        others = set(psutil.Process().children(recursive=True))
        session = None
        try:
            if is_embedded:
                session = _start_embedded(Path(scratch), short)
            elif address and not has_own:
                _join(address)
            _silence_ray()
            yield Path(scratch)
        finally:
            if is_embedded:
                _end_embedded(set(psutil.Process().children(recursive=True)) - others)
            elif not has_own:
                ray.shutdown()
            if session:
                shutil.rmtree(session, ignore_errors=True)


@contextmanager
def _short_path_to(scratch: Path) -> Iterator[str | None]:
    """For Ray's folder, where its usual one leaves no room in a socket's path for its names."""
    usual = os.getenv("RAY_TMPDIR") or os.getenv("TMPDIR") or "/tmp"
    if len(os.fsencode(usual)) <= _LONGEST_TMPDIR or not os.access("/tmp", os.W_OK):
        yield None
        return
    with tempfile.TemporaryDirectory(dir="/tmp", prefix="study-") as folder:
        (link := Path(folder, "ray")).symlink_to(scratch)  # its files stay on the user's disk
        yield str(link)


def _start_embedded(scratch: Path, folder: str | None) -> str:
    import ray
    from ray._private import ray_constants

    # Ray reads this on import, which may have come before we set it.
    ray_constants.ENABLE_RAY_CLUSTER = False
    # With this file in its home, Ray does not ask the metadata addresses which cloud it is on.
    (scratch / "ray_bootstrap_config.yaml").write_text("{}")
    for_workers = {"HOME": str(Path.home()), "PYTHONPATH": _python_path()}
    with _environment({"HOME": str(scratch)}), _sigterm_blocked(), _own_signal_handlers():
        try:
            context = ray.init(
                address="local",
                num_cpus=usable_cpus(),
                # Ray counts Apple Silicon as a GPU, which trials would queue for in vain.
                num_gpus=0 if platform.system() == "Darwin" else None,
                include_dashboard=False,
                log_to_driver=False,
                logging_level=logging.ERROR,
                runtime_env={"env_vars": for_workers},
                _temp_dir=folder,
            )
        except Exception as error:
            raise StudyError(
                f"Ray cannot start: {str(error).strip()[:500].rstrip('.')}. It needs free memory, "
                "loopback, and a writable folder with a short path, which RAY_TMPDIR can name. "
                "`study train` works without Ray."
            ) from None
    return str(context.address_info["session_dir"])


def _python_path() -> str:
    folders = [os.getenv("PYTHONPATH")]
    if str(_PACKAGE.parent) not in sys.path[1:]:
        folders.append(str(_PACKAGE.parent))
    return os.pathsep.join(filter(None, folders))


def _join(address: str) -> None:
    import ray

    if address.startswith("ray://"):
        raise StudyError("Ray Client cannot carry a study. Run on a node, or use `ray job submit`.")
    _check_reachable(address)
    try:
        with _own_signal_handlers():
            ray.init(
                address=address,
                log_to_driver=False,
                logging_level=logging.ERROR,
                runtime_env={"py_modules": [str(_PACKAGE)], "excludes": ["__pycache__"]},
            )
    except Exception as error:
        raise StudyError(
            f"Cannot join the Ray cluster at {address}: {error} Run this on one of its nodes, with "
            "the same versions of Ray and Python, and with its token if it has one."
        ) from None


def _check_reachable(address: str) -> None:
    """Ray itself would keep trying for minutes."""
    if address == "auto":
        return
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
    except (OSError, ValueError, OverflowError) as error:
        raise StudyError(
            f"No Ray cluster answers at {address} ({error}). Give the head's HOST:PORT, or auto."
        ) from None


@contextmanager
def _own_signal_handlers() -> Iterator[None]:
    """ray.init installs a handler for SIGTERM that exits at once."""
    handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    except SystemExit:
        raise KeyboardInterrupt from None
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)


@contextmanager
def _sigterm_blocked() -> Iterator[None]:
    """Processes started here inherit the block, so that a clean stop still has Ray to work with.

    timeout, systemd and Slurm signal every process of a job. Only on Linux does the kernel end
    Ray's processes with the driver: elsewhere Ray needs SIGTERM for that.
    """
    if sys.platform != "linux":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _silence_ray() -> None:
    for name in ("ray", "ray.tune", "ray.train", "ray.air"):
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [logging.NullHandler()], False


def _end_embedded(processes: set[psutil.Process]) -> None:
    import ray
    from ray._private import worker

    # Ray's shutdown would send each process the SIGTERM that it blocks, and wait a second for it.
    node, worker._global_node = worker._global_node, None
    ray.shutdown()
    if node:
        node.kill_all_processes(check_alive=False, allow_graceful=False)
    for process in processes:  # Ray's agents and workers can outlive their node
        with suppress(psutil.Error):
            process.kill()
    psutil.wait_procs(list(processes), timeout=0.5)
