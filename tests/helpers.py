"""Small studies, and ways to finish them without Ray."""

import subprocess
import sys
import time
from functools import cache
from itertools import cycle, islice
from pathlib import Path

from benchmarks.statistics.simulation import World
from study.analysis.results import Results
from study.data.builtin import toy
from study.data.corpus import read_corpus
from study.planning.designs import read_study
from study.planning.planner import plan_study
from study.planning.queue import TrialQueue
from study.store.records import TrialRecord
from study.store.store import Store

TINY = """\
data: {source: xx, target: yy, train: train, valid: valid, test: test, alignments: gold}
base: {hidden_size: 24, embedding_size: 16, epochs: 3, beam_size: 2,
  batch_tokens: 200, learning_rate: 0.02}
"""
HELD_OUT = 20
STUDY = [sys.executable, "-m", "study"]
generated = cache(toy.generate)


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


def write_tiny_corpus(folder):
    splits, links = generated()
    for split, pairs in splits.items():
        rows = [row for row, line in enumerate(pairs.source) if len(line.split()) < 8]
        rows = rows[: 400 if split == "train" else HELD_OUT]
        for name in (split, "gold") if split == "valid" else (split,):
            write_lines(folder / f"{name}.xx", pairs.select(rows).source)
            write_lines(folder / f"{name}.yy", pairs.select(rows).target)
        if split == "valid":
            write_lines(folder / "gold.links", [links[row] for row in rows])


def lengthened(path, sentences):
    """A tiny study, with its held-out lines repeated to match so many simulated sentences."""
    for name in ("valid.xx", "valid.yy", "test.xx", "test.yy"):
        lines = (file := path.with_name(name)).read_text().splitlines()
        write_lines(file, islice(cycle(lines), sentences))
    return path


def queue_for(path, overrides=()):
    file = read_study(path, overrides)
    store = Store(path.parent / "runs", create=True)
    queue = TrialQueue(plan_study(file, read_corpus(file), store, repair=True), store)
    queue.plan.dataset.save()
    store.save_study(queue.plan.study)
    return queue


def finish(queue, run_one, most=None):
    """Runs trials one by one, and returns their tasks."""
    tasks = []
    while len(tasks) != most and (task := queue.next_task()):
        tasks.append(task)
        if record := run_one(task):
            queue.on_record(record)
    queue.store.save_study(queue.plan.study)
    return tasks


def train_all(path, overrides=()):
    from study.trial.attempt import Attempt

    queue = queue_for(path, overrides)

    def train(task):
        data = queue.plan.dataset.for_trial(task.settings)
        attempt = Attempt(task, data, queue.store.trials, "cpu", 300)
        while not (progress := attempt.advance()).record:
            if not queue.on_progress(task, progress.running, progress.training):
                return None
        return progress.record

    finish(queue, train)
    return queue


def one_step_of_a_new_attempt(task, data, trials):
    """Its record, if training has ended."""
    from study.trial.attempt import Attempt

    attempt = Attempt(task, data, trials, "cpu", 1e-9)
    return attempt.advance().record if attempt.advance().share_done == 1 else None


def simulate(path, outcome=lambda task: {}, overrides=(), most=None, sentences=HELD_OUT):
    return finish_simulated(queue_for(path, overrides), outcome, most, sentences)


def finish_simulated(queue, outcome=lambda task: {}, most=None, sentences=HELD_OUT):
    """`outcome` gives the arguments of each simulated trial, or None for one that diverges."""

    def pretend(task):
        record, outputs = TrialRecord(task=task, status="diverged", error="NaN"), None
        if (arguments := outcome(task)) is not None:
            world = World(0, sentences, further_sets=queue.plan.study.corpus.tests)
            record, outputs = world.full_trial(task, **arguments)
        queue.store.trials.commit(record, outputs)
        return record

    return finish(queue, pretend, most)


def markdown_report(cli, name="tiny"):
    return Path(cli("report", name, "--json").json["report"]).with_suffix(".md").read_text()


def one_line(text):
    return " ".join(text.split())


def results_of(path):
    return Results.load(Store(path.parent / "runs"), path.stem)


def run_study(folder, *arguments, **options):
    command = [*STUDY, *map(str, arguments)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, **options)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return found
