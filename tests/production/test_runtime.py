"""Latency in the runtime that will serve: `runtime` in a study file, and `pick --runtime`."""

import pytest
from helpers import markdown_report, one_line, results_of, train_all

from study.commands import timing
from study.production import conversion

QUICK = "base.epochs=0.5", "base.architecture=transformer", "base.layers=1"


@pytest.fixture
def slow_in_pytorch(monkeypatch):
    monkeypatch.setattr("study.trial.latency.latency_ms", lambda *_: 1e6)


@pytest.mark.parametrize(
    ("runtime", "title"), [("onnx", "ONNX Runtime"), ("ctranslate2", "CTranslate2")]
)
def test_the_pick_the_report_and_the_export_use_its_times(
    cli, tiny, tmp_path, slow_in_pytorch, runtime, title
):
    train_all(path := tiny("seeds: [1]\nrequire: latency_ms<=1e5"), QUICK)
    assert "No config meets" in cli("pick", "tiny").err
    queue = train_all(path, [*QUICK, f"runtime={runtime}"])
    assert (queue.counts()["trained"], len(queue.finished)) == (0, 1)
    assert 0 < queue.finished[0].metrics["latency_ms"] < 1e5
    assert cli("pick", "tiny").status == 0
    assert f"{title}, batch size 1" in markdown_report(cli)
    exported = cli("export", "tiny", "model")
    assert exported.status == 0 and "latency" not in exported.err
    assert f"Latency: {title}" in (tmp_path / "model/README.md").read_text()
    (trial,) = cli("plan", "model/study.yaml", "--no-estimate", "--json").json["trials"]
    assert trial["done"] and trial["trial_id"] == queue.finished[0].task.trial_id


def test_a_config_that_it_cannot_take_is_refused_before_any_training(cli, tiny):
    path = tiny("space: {architecture: [transformer, rnn]}\nruntime: ctranslate2")
    reply = cli("run", path)
    assert reply.status == 2 and "tiny.yaml:5" in reply.err and "architecture=rnn" in reply.err


def test_a_pick_considers_a_config_that_the_search_found_too_slow(cli, tiny, monkeypatch):
    def by_rate(model, *_):
        return 1e6 if model.settings.learning_rate > 0.01 else 1.0

    monkeypatch.setattr("study.trial.latency.latency_ms", by_rate)
    search = "design: search\nspace: {learning_rate: [0.02, 1e-6]}\nbudget: {configs: 2}"
    train_all(path := tiny(f"{search}\nseeds: [1, 2]\nrequire: latency_ms<=1e5"))
    assert [config.values["learning_rate"] for config in results_of(path).contenders] == [1e-6]
    picked = cli("pick", "tiny", "--runtime", "onnx", "--json").json
    assert picked["settings"]["learning_rate"] == 0.02


def test_a_later_run_times_its_new_configs_for_the_pick(cli, tiny, monkeypatch):
    def timed(*given):
        readings.append(given)
        return conversion.latency_ms(*given)

    readings, more = [], "space.learning_rate=[1e-6, 0.02]"
    quick = *QUICK[1:], "base.epochs=8"
    monkeypatch.setattr(timing, "latency_ms", timed)
    train_all(path := tiny("space: {learning_rate: [1e-6]}\nseeds: [1]"), quick)
    cli("pick", "tiny", "--runtime", "ctranslate2", "--require", "latency_ms<=1e5")
    train_all(path, [*quick, more])
    for _ in range(2):
        assert cli("run", path, *(f"--set={each}" for each in (*quick, more))).status == 0
        assert len(readings) == 1 + 2
    assert "was not measured" not in one_line(markdown_report(cli))
    best = results_of(path).contenders[0]
    assert best.values["learning_rate"] == 0.02
    assert cli("export", "tiny", "out", "--json").json["config_id"] == best.config_id
