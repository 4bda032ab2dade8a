"""`gpus: auto` and `cuda_graphs: auto` under Ray, on logical GPUs with stand-in measurements."""

import json
import subprocess
import sys

import pytest
from helpers import run_study
from injection import injecting, steps_in

from study.store.store import Store

pytestmark = pytest.mark.ray
AUTO = "run", "sweep.yaml", "--json", "--set=resources={cpus: 0.25}"
DECIDING = """
import json, logging, sys
from pathlib import Path
from study.execution.memory import largest_to_train
from study.execution.tune.connection import connect
from study.planning.inputs import read_study
from study.planning.planner import plan_study
from study.planning.queue import TrialQueue

logging.basicConfig(stream=sys.stdout, level=logging.INFO, format="%(message)s")
inputs = read_study(Path("sweep.yaml"), ["resources={cpus: 0.25}"], "runs")
queue = TrialQueue(plan_study(inputs, repair=True))
queue.save()
with connect(None):
    from study.execution.tune import cluster, probing

    for card in json.loads(sys.argv[1]):
        print("\\nCASE")
        Path("card").write_text(json.dumps(card))
        first = cluster.place(queue.plan.spec.resources, True)
        placement = probing.probed(first, queue, largest_to_train(queue.plan), True)
        print(placement.gpus, placement.cuda_graphs)
"""
DECISIONS = [
    ({"together": [1, 1.7, 1.8], "graphs": "differs"}, "0.5 False", "off: a captured step is off"),
    ({"together": [1, 1.05, 1.05], "graphs": "crashes"}, "1.0 False", "off: its process died"),
    ({"peak": 4e9, "capture_seconds": 1}, "0.5 False", "a trial needs 4.0 GB of its 16.0 GB"),
    ({"peak": 7e9}, "1.0 True", "CUDA graphs are on"),
    ({"together": [1, 1.9, None]}, "0.5 True", "4 together failed"),
    ({"peak": None}, "1.0 False", "The probe of the GPU failed (OutOfMemoryError"),
]


@pytest.mark.slow
def test_each_decision_follows_from_the_cards_measurements(sweep, no_real_gpu):
    command = [sys.executable, "-c", DECIDING, json.dumps([card for card, *_ in DECISIONS])]
    env = injecting(sweep, gpus=1, card=str(sweep / "card"))
    (sweep / "card").write_text("{}")
    done = subprocess.run(command, cwd=sweep, env=env, capture_output=True, text=True)
    said = done.stdout.split("\nCASE\n")[1:]
    assert [text.strip().splitlines()[-1] for text in said] == [d[1] for d in DECISIONS], (
        done.stderr
    )
    assert [why for text, (*_, why) in zip(said, DECISIONS, strict=True) if why not in text] == []


@pytest.mark.slow
def test_a_trial_that_our_choice_does_not_suit_is_retried_and_never_failed(
    sweep, no_real_gpu, check_equal_to_unbroken
):
    (sweep / "card").write_text("{}")
    faults = {"needs_share": {"hard": 0.5}, "uncapturable": "local_p"}
    done = run_study(sweep, *AUTO, env=injecting(sweep, gpus=1, card=str(sweep / "card"), **faults))
    assert (done.returncode, json.loads(done.stdout)["failed"]) == (0, 0), done.stderr
    assert "Each GPU runs 4 trials at a time: 4 together are 3 times as fast" in done.stderr
    assert "Trials now get 0.5 of a GPU each" in done.stderr
    placed = [(s["attention"], s["share"], s["graphs"]) for s in steps_in(sweep) if "share" in s]
    assert {*placed} == {
        ("global", 0.25, True),
        ("local_p", 0.25, True),
        ("local_p", 0.25, False),
        ("hard", 0.25, True),
        ("hard", 0.5, True),
    }
    store = Store(sweep / "runs")
    assert len(store.files.entries("trials", "record.json", recursive=True)) == 6
    check_equal_to_unbroken(store)


def test_a_laptop_whose_torch_lacks_cuda_says_so_once_and_uses_its_cpus(sweep, no_real_gpu):
    changes = "--set=resources=null", "--set=space={attention: none}", "--set=base.epochs=1"
    done = run_study(sweep, *AUTO, *changes, env=injecting(sweep, gpus=1))
    assert (done.returncode, done.stderr.count("built without CUDA")) == (0, 1), done.stderr
    store = Store(sweep / "runs")
    assert not any(
        "GPU" in r.training.device for r in store.records_of(store.study("sweep")).values()
    )
