"""The product's searcher on tables of recorded results (Zhang and Duh 2020).

python -m benchmarks.statistics.search PREFIX... [--json] [--beside random tpe]
"""

import argparse
import json
import os
import random
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

os.environ.setdefault("OMP_NUM_THREADS", "1")

import numpy as np
import optuna

from study.planning.designs.suggester import Suggester

EVALUATIONS = 20


def read_table(prefix):
    settings = np.loadtxt(f"{prefix}.hyps", ndmin=2)
    points = [{f"x{n}": value for n, value in enumerate(row)} for row in settings.tolist()]
    axes = {name: sorted({point[name] for point in points}) for name in points[0]}
    return axes, points, np.loadtxt(f"{prefix}.evals", ndmin=2)[:, 0].tolist()


def ours(axes, points, evaluate, count, seed):
    suggester, untried, rows = Suggester(axes, 1, seed), list(range(len(points))), []
    while len(rows) < count:
        observed = [(points[row], [evaluate(row)]) for row in rows]
        rows.append(untried.pop(suggester.choose([points[row] for row in untried], observed)))
    return rows


def at_random(axes, points, evaluate, count, seed):
    return random.Random(seed).sample(range(len(points)), count)


def stock_tpe(axes, points, evaluate, count, seed):
    """All settings categorical. Repeats and absent combinations cost it nothing."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    row_of, rows = {tuple(point.values()): row for row, point in enumerate(points)}, []
    while len(rows) < count and len(study.get_trials(deepcopy=False)) < 15 * count:
        trial = study.ask()
        row = row_of.get(tuple(trial.suggest_categorical(*axis) for axis in axes.items()))
        if row is None:
            study.tell(trial, state=optuna.trial.TrialState.FAIL)
        else:
            study.tell(trial, evaluate(row))
            rows += [row] * (row not in rows)
    return rows


def measure(searcher, prefixes, repeats):
    gaps, chosen = {}, {}
    for prefix in prefixes:
        axes, points, bleu = read_table(prefix)
        once = partial(searcher, axes, points, bleu.__getitem__, min(EVALUATIONS, len(points)))
        with ProcessPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            rows = chosen[Path(prefix).name] = list(pool.map(once, range(repeats)))
        gaps[Path(prefix).name] = float(
            np.mean([max(bleu) - max(bleu[r] for r in own) for own in rows])
        )
    return {"gap": float(np.mean(list(gaps.values()))), "gaps": gaps, "rows": chosen}


def main():
    others = {"random": at_random, "tpe": stock_tpe}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefixes", nargs="+")
    parser.add_argument("--repeats", type=int, default=100)
    parser.add_argument("--beside", nargs="+", choices=list(others), default=[])
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    result = measure(ours, options.prefixes, options.repeats)
    beside = {
        name: measure(others[name], options.prefixes, options.repeats) for name in options.beside
    }
    if options.json:
        print(json.dumps(result | {"repeats": options.repeats, "beside": beside}))
        return
    for name, found in ({"ours": result} | beside).items():
        tables = ", ".join(f"{table} {gap:.2f}" for table, gap in found["gaps"].items())
        print(f"{name}: gap {found['gap']:.2f} ({tables})")


if __name__ == "__main__":
    main()
