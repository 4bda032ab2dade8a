"""Whether the parts of a study file make a design together."""

import logging
import math
from itertools import pairwise

from study.spec.arms import ablation_arms, ladder_arms, named_arms
from study.spec.located import Located
from study.spec.measures import PERPLEXITY_REFUSAL
from study.spec.schema import StudySpec
from study.spec.settings import DEFAULTS, SETTINGS, resolve
from study.spec.space import MOST_CONFIGS, Range, Space

log = logging.getLogger(__name__)
_MOST_TRIALS = 100_000


def check_design(spec: StudySpec, source: Located) -> None:
    _check_sections(spec, source)
    if spec.design == "ablation":
        _check_ablation(spec, source)
    if spec.design == "ladder":
        _check_ladder(spec, source)
    _check_settings_apply(spec, source)
    _check_size(spec, source)
    varies_vocabulary = {"tokenizer", "vocab_size"} & {*spec.varied, *spec.tune}
    if "valid_perplexity" in spec.objective and varies_vocabulary:
        raise source.error(["objective"], PERPLEXITY_REFUSAL)
    for name in spec.objective:
        if name.startswith("aer") and not (spec.data.alignments or spec.data.corpus == "toy"):
            raise source.error(
                ["objective"], f"{name} needs reference links. Add `alignments` under data."
            )


def stops_early(spec: StudySpec) -> bool:
    """Halving looks at quality alone, so it would cut the cheap end off a Pareto front."""
    on_quality = len(spec.objective) == 1 and spec.objective[0].startswith("valid_")
    return spec.design == "search" and on_quality and spec.early_stopping is not False


def _check_sections(spec: StudySpec, source: Located) -> None:
    sampled = spec.design in ("random", "search")
    if spec.design == "ladder" and (spec.space or not spec.steps):
        key = "space" if spec.space else "design"
        raise source.error([key], "a ladder has `steps:` in place of `space:`.")
    if spec.steps and spec.design != "ladder":
        raise source.error(["steps"], "steps belong to a ladder. Write `design: ladder`.")
    if spec.design in ("random", "search", "ablation") and not spec.space:
        raise source.error(["design"], f"the space is empty. Give the {spec.design} some to vary.")
    if spec.tune and sampled:
        raise source.error(["tune"], f"design {spec.design} has no `tune`. Move it into `space`.")
    if spec.early_stopping and not stops_early(spec):
        raise source.error(
            ["early_stopping"],
            "only a search with one validation objective can stop trials early. Remove this line.",
        )
    for name, axis in spec.space.items():
        if isinstance(axis, Range) and not sampled:
            raise source.error(
                ["space", name], "a range needs `design: random` or `search`. Else list the values."
            )
    for name in spec.tune:
        if name in spec.varied:
            raise source.error(["tune", name], f"{name} is both studied and tuned. Keep one.")


def _check_ablation(spec: StudySpec, source: Located) -> None:
    changed = {name for arm in ablation_arms(spec) for name in arm.changes}
    for name in (name for name in spec.space if name not in changed):
        if SETTINGS[name].applies(DEFAULTS | spec.base):
            advice = "the base already has that value. List another"
        else:
            advice = f"it applies only where {SETTINGS[name].condition}. Change the base to that"
        raise source.error(
            ["space", name], f"this arm would change nothing: {advice}, or remove {name}."
        )


def _check_ladder(spec: StudySpec, source: Located) -> None:
    arms = ladder_arms(spec)
    for number, (last, arm) in enumerate(pairwise(arms)):
        keys = "steps", number + len(spec.steps) - len(arms) + 1
        if resolve(last.values) == resolve(arm.values):
            raise source.error(
                keys,
                f"step '{arm.name}' would change nothing: its settings already have these values, "
                "or do not apply yet. Give the base the opposite value, or move the step later.",
            )
        if arm.name in [earlier.name for earlier in arms[: number + 1]]:
            raise source.error(keys, f"the name '{arm.name}' is taken. Give the step another.")


def _check_settings_apply(spec: StudySpec, source: Located) -> None:
    rungs = [arm.values for arm in ladder_arms(spec)] if spec.steps else [spec.base]
    spaces = [Space(values, spec.space | spec.tune) for values in rungs]
    if spec.design == "ablation":
        spaces = [Space(arm.values, spec.tune) for arm in ablation_arms(spec)]
    places: list[tuple[tuple[str | int, ...], str]] = [
        ((section,), name) for section in ("base", "space", "tune") for name in vars(spec)[section]
    ]
    places += [(("steps", n), name) for n, step in enumerate(spec.steps) for name in step.changes]
    for keys, name in places:
        if not any(space.ever_applies(name) for space in spaces):
            log.warning(
                "%s: %s applies to no config, only where %s. Add such a config, or remove it.",
                source.where(*keys, name),
                name,
                SETTINGS[name].condition,
            )


def _check_size(spec: StudySpec, source: Located) -> None:
    size, budget = Space(spec.base, spec.space).size(), spec.budget.configs
    if spec.design in ("random", "search"):
        timed = spec.design == "search" and spec.budget.trial_hours
        if size > MOST_CONFIGS and not budget and not timed:
            raise source.error(
                ["design"], "this space is too large to use up. Add `budget: {configs: 40}`."
            )
        size = min(size, budget or MOST_CONFIGS)
    else:
        if spec.design != "grid":
            size = len(named_arms(spec))
        if budget and size > budget:
            raise source.error(
                ["budget", "configs"],
                f"the {spec.design} has {size:,} configs, more than the budget of {budget:,}. "
                "Raise the budget, or use `design: random` or `search`.",
            )
        listed = math.prod(
            len(axis) if isinstance(axis, list) else 1 for axis in spec.tune.values()
        )
        size *= spec.budget.tuning or listed
    too_many_trials = spec.design != "search" and size * len(spec.seeds) > _MOST_TRIALS
    if size > MOST_CONFIGS or too_many_trials:
        raise source.error(
            ["space" if spec.space else "tune"],
            f"{size:,.0f} configs on {len(spec.seeds)} seeds is over the limit of {MOST_CONFIGS:,} "
            f"configs or {_MOST_TRIALS:,} trials. Use `design: search` with a smaller budget.",
        )
