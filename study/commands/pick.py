"""`study pick`"""

import textwrap
from pathlib import Path

from study.analysis import picking
from study.analysis.cautions import cautions
from study.analysis.results import Results
from study.commands import Outcome
from study.render.answer import explain_pick
from study.spec.settings import resolve
from study.store.records import PickRequest
from study.store.store import Store


def pick(
    name: str,
    request: PickRequest,
    confirm: int | None,
    location: str,
    reports: Path,
    address: str | None,
) -> Outcome:
    store = Store(location)
    results = Results(store, name)
    chosen = picking.pick(results, request)
    if confirm:
        from study.render.folder import write_report
        from study.sweep.confirmation import confirm_finalists

        finalists = [config.config_id for config in chosen.finalists]
        interrupted, problem = confirm_finalists(store, name, finalists, confirm, address)
        results = Results(store, name)
        write_report([results], reports)
        if interrupted or problem:
            return Outcome(
                {}, "", problem or "Stopped. Run the same command to go on.", interrupted
            )
        chosen = picking.pick(results, request)
    store.save_pick(name, request)
    config, trial = chosen.config, picking.best_trial(chosen.config, results.objective)
    lines = [f"Among configs with {' and '.join(request.requirements)}:"] * bool(
        request.requirements
    )
    lines += explain_pick(results, chosen)
    if not chosen.cheaper and chosen.tied and chosen.margin is not None:
        lines.append(
            f"No cheaper config is shown to be within {chosen.margin:g} {results.objective}."
        )
    if config.role != "confirm" and chosen.tied:
        lines.append("A top score is partly luck: `--confirm 3` decides on fresh seeds.")
    lines.append(f"`study export` writes trial {trial.task.trial_id}, its best seed on validation.")
    lines += [f"Note: {caution}" for caution in cautions(results, config)]
    data = {
        "config_id": config.config_id,
        "trial_id": trial.task.trial_id,
        "settings": resolve(config.values).as_dict(),
        "tied_with": [tied.config_id for tied in chosen.tied],
        "cheaper": chosen.cheaper.config_id if chosen.cheaper else None,
        "margin": chosen.margin,
        "seeds": [record.task.seed for record in config.judged],
        "metrics": {metric: config.mean(metric) for metric in trial.metrics},
    }
    return Outcome(data, "\n".join(textwrap.fill(line, 100) for line in lines))
