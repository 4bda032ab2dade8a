"""False verdicts and power, by running the product's planner and verdicts on simulated studies.

python -m benchmarks.statistics.verdicts [--studies 400] [--only REGEX]
"""

import argparse
import logging
import math
import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.statistics.simulation import World
from study.analysis.comparing.comparisons import Comparisons
from study.planning.designs import design_of
from study.planning.inputs import read_study
from study.planning.plan import Plan
from study.planning.planner import Planner, empty_plan
from study.store.records import Task

# These give the noise of the Multi30k ablation, as `measure_noise` shows.
KNACK, LUCK, SEED_DEVIATION = 0.1, 0.21, 0.14
HOPELESS, FOUR_TIMES = 0.87, 1.17  # for a whole deviation of 0.9, and of 1.2


@dataclass(frozen=True)
class Scenario:
    text: str  # of the study file. Its configs are told apart by `layers`
    gains: tuple[float, ...] = ()  # by `layers`, and 0 for the rest
    noisy: tuple[tuple[int, float], ...] = ()  # `layers`, and that config's seed deviation
    margin: float | None = None
    sentences: int = 1000
    model: Callable[[dict], str] | None = None

    def gain(self, values):
        return dict(enumerate(self.gains, start=1)).get(values["layers"], 0.0)

    def trial(self, world, task):
        deviation = dict(self.noisy).get(task.values["layers"], SEED_DEVIATION)
        model = self.model and self.model(task.values)
        return world.trial(task, self.gain(task.values), deviation, model)


def _ablation(gain):
    gains = 0, gain, 0, 0, 0, 0, -1.5, -4, -12, -22
    return replace(TEN_EQUAL, gains=gains, noisy=((9, HOPELESS), (10, HOPELESS)))


def _noisier(scenario, layers):
    return replace(scenario, noisy=(*scenario.noisy, (layers, FOUR_TIMES)))


TEN_EQUAL = Scenario("design: ablation\nspace: {layers: [2, 3, 4, 5, 6, 7, 8, 9, 10]}")
TWO = Scenario("space: {layers: [1, 2]}")
GRID = Scenario("space: {layers: [1, 2, 3], cell: [lstm, gru], encoder: [forward, reversed]}")
BOTH_WAYS = {
    "Ten-arm ablation": _ablation(1),
    "The same, one arm four times as noisy": _noisier(_ablation(1), 3),
    "The same, the base four times as noisy": _noisier(_ablation(1), 1),
    "Ten equal arms": TEN_EQUAL,
    "Ten equal arms, the base four times as noisy": _noisier(TEN_EQUAL, 1),
    "Two equal configs": TWO,
    "Two equal configs, one four times as noisy": _noisier(TWO, 2),
    "A grid of 12 equal configs, with its effects": GRID,
    "A grid of two models and two beam sizes": Scenario(
        "space: {layers: [1, 2], beam_size: [1, 5]}",
        noisy=((1, 0.5), (2, 0.5)),
        model=lambda values: str(values["layers"]),
    ),
    "A tuned ladder of equal steps": Scenario(
        "design: ladder\nsteps: [{name: a, layers: 2}, {name: b, layers: 3}]\n"
        "tune: {dropout: [0.1, 0.2, 0.3]}\nseeds: [1, 2, 3, 4]"
    ),
}
SCENARIOS = {
    **BOTH_WAYS,
    **{f"{name}, settled": replace(each, margin=1) for name, each in BOTH_WAYS.items()},
    "Nine arms at the margin, settled": replace(TEN_EQUAL, gains=(0, *[1] * 9), margin=1),
    "Two configs a margin apart, settled": replace(TWO, gains=(0, 1), margin=1),
    "Gain and margin of 0.5 on 3,500 sentences, settled": replace(
        _ablation(0.5), margin=0.5, sentences=3500
    ),
}


class _InMemory:
    """Stands in for a store, to save writing millions of files."""

    def __init__(self):
        self.outputs = {}

    def statistics(self, record):
        return self.outputs[record.task.trial_id].statistics


def simulate(scenario, studies):
    """Each study's number of trials, and its verdicts with their true differences."""
    settle = f"\nsettle: {{margin: {scenario.margin}, max_seeds: 12}}" if scenario.margin else ""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "simulated.yaml")
        path.write_text(f"data: {{corpus: toy, limit: 100}}\n{scenario.text}{settle}")
        empty = empty_plan(read_study(path, (), folder), repair=False)
        for number in range(studies):
            results = _run(scenario, empty, World(number, scenario.sentences, KNACK, LUCK))
            comparisons = Comparisons(results)
            verdicts = [
                (result.verdict, round(sum(w * scenario.gain(c.values) for w, c in each.terms), 9))
                for each, result in (comparisons.planned | comparisons.effects).items()
            ]
            yield len(results.records), verdicts


def _run(scenario, empty, world):
    plan = Plan(empty.study.model_copy(deep=True), empty.corpus, empty.stored)
    reader, design = _InMemory(), design_of(plan.spec, plan.study.defaults)
    design.start(plan)
    planner = Planner(plan, None, design, reader)
    while waiting := [task for key, task in plan.tasks.items() if key not in plan.results]:
        for task in waiting:
            record, reader.outputs[task.trial_id] = scenario.trial(world, task)
            plan.add_result(record)
        planner.extend(may_explore=True)
    return planner.results()


def measure(scenario, studies):
    """The shares of studies with any false verdict, of gains found and of equals so called."""
    trials, wrong, gains, equals = [], [], [], []
    for count, verdicts in simulate(scenario, studies):
        trials.append(count)
        wrong.append(any(_is_false(*each, scenario.margin) for each in verdicts))
        gains += [verdict == "better" for verdict, truth in verdicts if truth > 0]
        equals += [verdict == "equivalent" for verdict, truth in verdicts if truth == 0]
    shares = {"false": wrong, "found": gains, "equivalent": equals, "trials": trials}
    return {name: fmean(values) if values else None for name, values in shares.items()}


def _is_false(verdict, truth, margin):
    if verdict == "equivalent":
        return abs(truth) >= margin
    return (verdict == "better" and truth <= 0) or (verdict == "worse" and truth >= 0)


def measure_noise(sentences, worlds, seeds=12):
    """A seed's deviation, the sentences' error of a difference, and what a gain of 1 comes to."""
    names = {"trial_id": "", "weights_id": "", "values": {}, "data_digest": ""}
    scores = np.empty((worlds, 2, seeds))
    for number, gain, seed in np.ndindex(scores.shape):
        task = Task(config_id=str(gain), seed=seed, **names)
        record, _ = World(number, sentences, KNACK, LUCK).trial(task, gain, SEED_DEVIATION)
        scores[number, gain, seed] = record.metrics["test_bleu"]
    variance, differences = scores.var(2, ddof=1).mean(), np.diff(scores.mean(2))
    sentence_error = math.sqrt(differences.var(ddof=1) - 2 * variance / seeds)
    return math.sqrt(variance), sentence_error, differences.mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=400)
    parser.add_argument("--only", default="", help="the scenarios whose names match this")
    options = parser.parse_args()
    logging.disable()
    for sentences in () if options.only else (1000, 3500):
        text = "{:,} sentences: seed deviation {:.2f}, sentence error {:.2f}, a gain of 1 is {:.2f}"
        print(text.format(sentences, *measure_noise(sentences, options.studies)), flush=True)
    error = 1.96 * math.sqrt(0.05 * 0.95 / options.studies)
    print(f"A true rate of 5% shows as {0.05 - error:.1%} to {0.05 + error:.1%}.\n")
    print("| Scenario | Any false verdict | Gain found | Equals equivalent | Trials |")
    for name, scenario in SCENARIOS.items():
        if re.search(options.only, name):
            *shares, trials = measure(scenario, options.studies).values()
            cells = ["" if share is None else f"{share:.1%}" for share in shares]
            print(f"| {name} | {' | '.join(cells)} | {trials:.0f} |", flush=True)


if __name__ == "__main__":
    main()
