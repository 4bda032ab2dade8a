import json
import os
from pathlib import Path
from typing import NamedTuple

import pytest
from click.testing import CliRunner
from helpers import DEFAULTS, TINY, finish_simulated, write_tiny_corpus
from hypothesis import settings

from study.spec.settings import SETTINGS

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")
os.environ["OMP_NUM_THREADS"] = os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.pop("STUDY_STORE", None)
pytest_plugins = ["exports", "injection", "shortcuts", "sweeps", "trainings", "trains"]


class Reply(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs a command in this process, in an empty folder. A traceback fails the test."""
    from study.cli import main

    monkeypatch.chdir(tmp_path)

    def invoke(*arguments):
        result = CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)
        return Reply(result.exit_code, result.stdout, result.stderr)

    return invoke


@pytest.fixture(autouse=True)
def _restore_logging():
    import logging

    yield
    logger = logging.getLogger("study")
    logger.handlers, logger.propagate = [], True


@pytest.fixture
def tiny(tmp_path):
    """Writes a study on a corpus that trains in about a second, and returns its path."""
    write_tiny_corpus(tmp_path)

    def write(rest="", name="tiny"):
        path = tmp_path / f"{name}.yaml"
        path.write_text(TINY + rest, encoding="utf-8")
        return path

    return write


@pytest.fixture
def simulated_confirmation(monkeypatch):
    """`pick --confirm` simulates its trials."""

    def drive(queue, lease, address):
        finish_simulated(queue)

    monkeypatch.setattr("study.execution.confirmation.drive", drive)


@pytest.fixture
def change_defaults(monkeypatch):
    """Calling it stands for a release in which every default is another."""
    from study.spec import current_defaults as module

    def other(name, value):
        setting = SETTINGS[name]
        if name == "epochs":
            return 4.0
        if setting.chooses_inputs:  # whose other values need files
            return value
        if not setting.numeric:
            choices = setting.choices or (True, False)
            return next(choice for choice in choices if choice not in (value, "none"))
        if isinstance(value, setting.kind) and value:
            return 2 * value
        return 8 if setting.kind is int else 0.03

    def change():
        rnn, transformer = DEFAULTS.by_architecture.values()
        table = {name: (other(name, rnn[name]), other(name, transformer[name])) for name in rnn}
        monkeypatch.setattr(module, "_TABLE", table | {"vocab_size": 77})
        monkeypatch.setattr(module, "_ARCHITECTURE", "transformer")
        for name, table in module.current_defaults().by_architecture.items():
            same = [key for key, old in DEFAULTS.by_architecture[name].items() if table[key] == old]
            assert all(SETTINGS[key].chooses_inputs for key in same)

    return change


@pytest.fixture
def other_defaults(change_defaults):
    change_defaults()


@pytest.fixture
def real_data():
    folder = os.environ.get("STUDY_DATA")
    if not folder or not Path(folder, "aer").is_dir():
        pytest.skip("set STUDY_DATA to a folder with the real corpora")
    return Path(folder).resolve()


def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("gpu"):
            import torch

            if not torch.cuda.is_available():
                item.add_marker(pytest.mark.skip(reason="no GPU"))
