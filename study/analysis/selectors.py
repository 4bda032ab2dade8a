"""Naming a config on the command line."""

from study.analysis.results import Config, Results
from study.errors import InputError
from study.spec.settings import parse_value


def select(results: Results, text: str) -> Config:
    """By its id, its arm's name, or settings such as `attention=local_p,window=5`."""
    for arm in results.study.arms:
        if arm.name == text and (arm.chosen or results.configs[arm.configs[0]] in results.unranked):
            return results.of_arm(arm)
    if config := results.configs.get(text):
        return config
    everything = list(results.configs.values())
    if "=" not in text:
        if len(labelled := [config for config in everything if config.label == text]) == 1:
            return labelled[0]
        raise InputError(
            f"'{text}' is no config of {results.name}. Give one of:{_listed(everything)}"
        )
    wanted = {}
    for part in text.split(","):
        name, _, value = (word.strip() for word in part.partition("="))
        wanted[name] = parse_value(name, value)
    matches = [config for config in everything if wanted.items() <= config.values.items()]
    if not matches:
        raise InputError(
            f"no config of {results.name} has {text}. Give one of:{_listed(everything)}"
        )
    if results.spec.tune:  # an arm is represented by its best
        chosen = {arm.chosen for arm in results.study.arms}
        matches = [config for config in matches if config.config_id in chosen] or matches
    matches = [c for c in matches if results.is_comparable(c.values, wanted)] or matches
    if len(matches) > 1:
        raise InputError(
            f"{text} matches {len(matches)} configs. Say more, or give an id:{_listed(matches)}"
        )
    return matches[0]


def _listed(configs: list[Config]) -> str:
    lines = [f"\n  {config.config_id}  {config.label}" for config in configs[:20]]
    return "".join(lines) + (f"\n  and {len(configs) - 20} more" if len(configs) > 20 else "")
