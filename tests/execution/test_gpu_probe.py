"""The probe's measurements, on the CPU, and what `study plan` makes of a card's."""

import pytest
from cards import StandInCard
from helpers import data_of, one_line, queue_for

from study.execution.gpu_probe import choice
from study.execution.gpu_probe.processes import CardProcess, ProbeFailed
from study.execution.gpu_probe.workload import training_of
from study.nmt import devices
from study.planning import estimate
from study.spec.schema import Resources
from study.trial.probe import Seconds


@pytest.fixture
def training(tiny):
    queue = queue_for(tiny())
    task = next(iter(queue.plan.tasks.values()))
    return training_of(task.settings, {}, data_of(queue, task), "cpu")


def test_the_workload_has_the_corpus_longest_sentences_and_its_shapes(training):
    workload, sample = training.workload, training.workload.sample
    longest = tuple(int(side.lengths.max()) for side in (sample.source, sample.target))
    assert longest in {shape[1:] for shape in workload.largest_batches}
    assert all(rows * target <= 200 for rows, _, target in workload.largest_batches)
    assert training.updates == 3 * 13 and 1 < training.captures <= 13


def test_real_processes_measure_and_their_failure_is_reported(training, monkeypatch):
    monkeypatch.setattr(choice, "_SECONDS", 0.05)
    chosen = choice.choose(training, Resources(), most_trials=2)
    assert "2 together are" in chosen.reason and "of capture, a trial is" in chosen.reason
    with CardProcess(training.workload) as process:
        with pytest.raises(ProbeFailed, match="AssertionError"):
            process.ask("updates_per_second", 0.01).answer()
        process._process.kill()
        with pytest.raises(ProbeFailed, match="died"):
            process.ask("memory").answer()


@pytest.mark.parametrize(
    ("resources", "trials", "cards", "cpus", "most"),
    [
        ({}, 30, 1, 8, 4),
        ({}, 30, 1, 3, 2),
        ({"cpus": 4}, 30, 1, 4, 1),
        ({}, 3, 1, 8, 4),
        ({}, 8, 8, 8, 1),
        ({"max_concurrent": 2}, 30, 1, 8, 2),
        ({"gpus": 1}, 30, 1, 8, 1),
    ],
)
def test_sharing_needs_cpus_and_trials_to_fill_the_card(resources, trials, cards, cpus, most):
    assert choice.most_trials_on_a_card(Resources(**resources), trials, cards, cpus) == most


def test_the_plan_uses_the_probes_speed_and_share(cli, tiny, monkeypatch):
    monkeypatch.setattr(devices, "device_for", lambda gpus: "cuda")
    monkeypatch.setattr(devices, "gpu_count", lambda: 1)
    monkeypatch.setattr(devices, "describe", lambda device: "a card")
    monkeypatch.setattr("study.commands.measuring.usable_cpus", lambda: 8)
    monkeypatch.setattr("study.trial.probe.probe", lambda *_: Seconds(0.1, 0, 0))
    monkeypatch.setattr(estimate, "_STARTUP_SECONDS", 0)
    monkeypatch.setattr(choice, "CardProcess", StandInCard(capture_seconds=0))
    path = tiny("seeds: [1, 2, 3, 4]")
    fixed = cli("plan", path, "--set=resources={gpus: 1, cuda_graphs: false}", "--json").json
    auto = cli("plan", path, "--set=resources={gpus: auto, cuda_graphs: auto}", "--json").json
    assert fixed["estimated_seconds"] == pytest.approx(4 * 39 * 0.1)
    assert auto["estimated_seconds"] == pytest.approx(fixed["estimated_seconds"] / 3 / 3)
    shown = one_line(cli("plan", path).out)
    assert "Each GPU runs 4 trials at a time" in shown and "4 at a time on a card" in shown
