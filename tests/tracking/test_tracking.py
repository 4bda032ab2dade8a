"""Read back with TensorBoard's own reader, and from a real MLflow server."""

import os
import subprocess
import sys

import psutil
import pytest
from helpers import train_all, wait_for
from services import answers, free_port, kill_tree
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.hparams.metadata import parse_session_start_info_plugin_data

from study.nmt.training.trainer import Trainer

os.environ["MLFLOW_DISABLE_TELEMETRY"] = os.environ["DO_NOT_TRACK"] = "true"


@pytest.fixture
def mlflow_server(tmp_path):
    port = free_port()
    flags = f"--host 127.0.0.1 --port {port} --workers 1 --backend-store-uri sqlite:///mlflow.db"
    server = psutil.Popen(
        [sys.executable, "-m", "mlflow", "server", *flags.split()],
        cwd=tmp_path,
        env=os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"},
        stdout=subprocess.DEVNULL,
    )
    try:
        wait_for(lambda: answers(port) or server.poll() is not None)
        yield f"http://127.0.0.1:{port}"
    finally:
        kill_tree(server)


def test_a_resumed_trial_keeps_its_run_and_stored_ones_are_filled_in(
    cli, tiny, tmp_path, monkeypatch, mlflow_server
):
    from mlflow import MlflowClient

    train_all(tiny("seeds: [2]"))
    track = f"track: {{tensorboard: boards, mlflow: '{mlflow_server}'}}"
    path, step = tiny(f"seeds: [1, 2]\ncheckpoint_seconds: 0.01\n{track}"), Trainer.train_step
    client = MlflowClient(mlflow_server)

    def runs():
        experiment = client.get_experiment_by_name("tiny")
        return client.search_runs([experiment.experiment_id]) if experiment else []

    def step_until_seen_live(trainer):
        if trainer.step == 20:
            wait_for(lambda: runs() and "valid_perplexity" in runs()[0].data.metrics)
            assert runs()[0].info.status == "RUNNING"
            raise KeyboardInterrupt
        step(trainer)

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "train_step", step_until_seen_live)
        assert cli("train", path).status == 130
    assert [run.info.status for run in runs()] == ["KILLED"]
    assert cli("train", path, "--json").json["status"] == "completed"
    for _ in range(2):
        reply = cli("run", path, "--json")
        assert reply.json["reused"] == 2 and "Cannot send" not in reply.err

    records = train_all(path).plan.results
    by_trial = {run.data.tags["trial_id"]: run for run in runs()}
    assert len(runs()) == len([*tmp_path.glob("boards/tiny/*")]) == 2
    for trial_id, record in records.items():
        curve = [(point.step, pytest.approx(point.loss)) for point in record.training.curve]
        run, (folder,) = by_trial[trial_id], tmp_path.glob(f"boards/tiny/*{trial_id}")
        history = client.get_metric_history(run.info.run_id, "loss")
        assert sorted((point.step, point.value) for point in history) == curve
        assert run.data.metrics["valid_accuracy"] == record.training.curve[-1].valid_accuracy
        assert run.info.status == "FINISHED" and run.data.params["hidden_size"] == "24"
        assert run.data.metrics["final/test_chrf"] == record.metrics["test_chrf"]
        board = EventAccumulator(str(folder)).Reload()
        assert [(point.step, point.value) for point in board.Scalars("loss")] == curve
        (final,) = board.Scalars("final/test_chrf")
        assert final.value == pytest.approx(record.metrics["test_chrf"])
        (settings,) = board.PluginTagToContent("hparams").values()
        assert parse_session_start_info_plugin_data(settings).hparams["layers"].number_value == 1


def test_an_edited_metric_and_a_deleted_experiment(cli, tiny, tmp_path, mlflow_server):
    from mlflow import MlflowClient

    def run_with(value):
        (tmp_path / "m.py").write_text(f"def own(s, h, r): return [{value}] * len(s)")
        reply = cli("train", path, "--set=base.epochs=0.1")
        assert reply.status == 0 and "Cannot send" not in reply.err

    def sent_to(name):
        (run,) = client.search_runs([client.get_experiment_by_name(name).experiment_id])
        (folder,) = tmp_path.glob("boards/tiny/*")
        board = EventAccumulator(str(folder)).Reload().Scalars("final/test_own")
        return run.data.metrics["final/test_own"], [round(point.value, 3) for point in board]

    track = f"track: {{tensorboard: boards, mlflow: '{mlflow_server}'}}"
    path, client = tiny(f"metrics: {{own: 'm.py:own'}}\n{track}"), MlflowClient(mlflow_server)
    for value in (0.1, 0.7, 0.7):
        run_with(value)
    assert sent_to("tiny") == (pytest.approx(0.7), [0.1, 0.7])
    client.delete_experiment(client.get_experiment_by_name("tiny").experiment_id)
    run_with(0.1)
    assert sent_to("tiny (2)") == (pytest.approx(0.1), [0.1, 0.7, 0.1])


def test_a_tracker_that_is_down_costs_one_warning(cli, tiny, tmp_path):
    (tmp_path / "boards").write_text("a file in the way")
    path = tiny(f"track: {{tensorboard: boards, mlflow: 'http://127.0.0.1:{free_port()}'}}")
    reply = cli("train", path, "--json")
    assert reply.json["status"] == "completed"
    assert [reply.err.count(f"Cannot send to {to}") for to in ("MLflow", "TensorBoard")] == [1, 1]


def test_what_is_missing_is_said_before_training(cli, tiny, monkeypatch):
    assert "'http://HOST:5000'" in cli("plan", tiny("track: {mlflow: 'host:5000'}")).err
    monkeypatch.setitem(sys.modules, "tensorboard", None)
    for command in ("plan", "run", "train"):
        assert "nmt-study[tensorboard]" in cli(command, tiny("track: {tensorboard: b}")).err
