"""False verdicts and power, by running the product's planner and verdicts on simulated studies.

python -m benchmarks.statistics.verdicts [--studies 400] [--only REGEX] [--correlations 0 0.5 0.9]
"""

import argparse
import logging
import math
import re
import tempfile
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.statistics.scenarios import FOUR_ON_AER, SCENARIOS, TWO
from study.analysis.comparing.comparisons import Comparisons
from study.planning.designs import design_of
from study.planning.inputs import read_study
from study.planning.plan import Plan
from study.planning.planner import Planner, empty_plan
from study.store.records import Task


class _InMemory:
    """Stands in for a store, to save writing millions of files."""

    def __init__(self):
        self.outputs = {}

    def statistics(self, record):
        return self.outputs[record.task.trial_id].statistics


def simulate(scenario, studies):
    """The comparisons of each study."""
    settle = f"\nsettle: {{margin: {scenario.margin}, max_seeds: 12}}" if scenario.margin else ""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "simulated.yaml")
        path.write_text(f"data: {{corpus: toy, limit: 100}}\n{scenario.text}{settle}")
        empty = empty_plan(read_study(path, (), folder), repair=False)
        for number in range(studies):
            planner = _run(scenario, empty, number)
            comparisons = Comparisons(planner.results())
            comparisons.reader = planner.samples  # which has read the trials already
            yield comparisons


def _run(scenario, empty, number):
    plan = Plan(empty.study.model_copy(deep=True), empty.corpus, empty.stored)
    reader, design = _InMemory(), design_of(plan.spec, plan.study.defaults)
    design.start(plan)
    planner = Planner(plan, None, design, reader)
    while waiting := [task for key, task in plan.tasks.items() if key not in plan.results]:
        for task in waiting:
            record, reader.outputs[task.trial_id] = scenario.trial(number, task)
            plan.add_result(record)
        planner.extend(may_explore=True)
    return planner


def _outcomes(scenario, studies):
    for comparisons in simulate(scenario, studies):
        interactions = {each.question: v for each, v in comparisons.interactions.items()}
        own, others = (
            [(result.verdict, scenario.truth(each)) for each, result in verdicts.items()]
            for verdicts in (comparisons.planned | comparisons.effects, interactions)
        )
        yield {
            "false": [_has_false(own, scenario.margin)],
            "false interactions": [_has_false(others, scenario.margin)] if others else [],
            "found": [verdict == "better" for verdict, truth in own if truth > 0],
            "equivalent": [verdict == "equivalent" for verdict, truth in own if truth == 0],
            "trials": [len(comparisons.results.records)],
        }


def measure(scenarios, studies):
    """For each: the shares of studies with a false verdict, of gains found, of equals so called."""
    by_study = [*zip(*(_outcomes(each, studies) for each in scenarios), strict=True)]
    for outcomes in zip(*by_study, strict=True):
        values = {name: [v for each in outcomes for v in each[name]] for name in outcomes[0]}
        yield {name: fmean(own) if own else None for name, own in values.items()}


def _has_false(verdicts, margin):
    return any(
        (verdict == "equivalent" and abs(truth) >= margin)
        or (verdict == "better" and truth <= 0)
        or (verdict == "worse" and truth >= 0)
        for verdict, truth in verdicts
    )


def measure_noise(scenario, metric, worlds, seeds=12):
    """A seed's deviation, two configs' correlation, the sentences' error, and their difference."""
    names = {"trial_id": "", "weights_id": "", "data_digest": ""}
    scores = np.empty((worlds, 2, seeds))
    for number, config, seed in np.ndindex(scores.shape):
        task = Task(config_id=str(config), seed=seed, values={"layers": config + 1}, **names)
        scores[number, config, seed] = scenario.trial(number, task)[0].metrics[metric]
    differences = scores[:, 1] - scores[:, 0]
    variance, paired = scores.var(2, ddof=1).mean(), differences.var(1, ddof=1).mean()
    sentence_error = math.sqrt(differences.mean(1).var(ddof=1) - paired / seeds)
    return math.sqrt(variance), 1 - paired / variance / 2, sentence_error, differences.mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=400)
    parser.add_argument("--only", default="", help="the scenarios whose names match this")
    parser.add_argument("--correlations", type=float, nargs="+", default=[0, 0.5, 0.9])
    options = parser.parse_args()
    logging.disable()
    error = 1.96 * math.sqrt(0.05 * 0.95 / options.studies)
    print(f"A true rate of 5% shows as {0.05 - error:.1%} to {0.05 + error:.1%}.")
    names = [name for name in SCENARIOS if re.search(options.only, name)]
    for correlation in options.correlations:
        print()
        for metric, scenario, gain in (("test_bleu", TWO, 1), ("aer", FOUR_ON_AER, 0.02)):
            pair = replace(scenario, gains=(0, gain), correlation=correlation)
            noise = measure_noise(pair, metric, min(options.studies, 100))
            text = "deviation {:.2g}, correlation {:.2f}, sentence error {:.2g}, difference {:.3g}"
            print(f"{metric}, with a gain of {gain}: {text.format(*noise)}")
        print("| Scenario | False | False interaction | Found | Equivalent | Trials |")
        scenarios = [replace(SCENARIOS[name], correlation=correlation) for name in names]
        for name, measured in zip(names, measure(scenarios, options.studies), strict=True):
            *shares, trials = measured.values()
            cells = ["" if share is None else f"{share:.1%}" for share in shares]
            print(f"| {name} | {' | '.join(cells)} | {trials:.1f} |", flush=True)


if __name__ == "__main__":
    main()
