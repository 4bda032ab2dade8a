"""Reading a study file. Whatever is wrong with it is said with its line and a fix."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from study.errors import InputError, suggest
from study.spec.measures import PERPLEXITY_REFUSAL, check_margin, check_may_choose, check_rankable
from study.spec.mixtures import corpora_in
from study.spec.requirements import Requirement
from study.spec.schema import SECTIONS, MetricSpec, SideFiles, StudySpec, TranslatedSpec
from study.spec.settings import OWN_CODE, SETTINGS, Value, parse_value, setting_named
from study.spec.space import Range
from study.spec.yaml_source import Key, YamlSource
from study.user_code import Reference, Sources, read_source

log = logging.getLogger(__name__)
StudySource = Path | Mapping[str, Any]
_EXAMPLES = {
    "data": "data: {corpus: toy}",
    "margin": "settle: {margin: 1}",
    "function": "function: metrics.py:comet",
}


@dataclass(frozen=True)
class StudyFile:
    spec: StudySpec
    source: YamlSource
    folder: Path
    sources: Sources  # of the user's own Python files that it names
    name: str  # empty for a mapping
    overrides: Sequence[str]


def read_study_file(given: StudySource, overrides: Sequence[str] = ()) -> StudyFile:
    if isinstance(given, Path):
        path, source = given, YamlSource.read(given)
    else:  # as if it were a file in the working folder
        path, source = Path("study.yaml"), YamlSource.of_mapping(given)
    if not isinstance(source.tree, dict):
        raise source.error(
            (), "a study file is a list of keys. The least is `data: {corpus: toy}`."
        )
    for assignment in overrides:
        source.override(assignment)
    if "space" in source.tree and not source.tree["space"]:
        log.warning("%s: the space is empty, so nothing in it varies.", source.where("space"))
    empty = [key for key in StudySpec.model_fields if source.tree.get(key) is None]
    tree = {key: value for key, value in source.tree.items() if key not in empty}
    tree.setdefault("name", path.stem)
    tree["base"] = _read_values(source, ("base",), tree.get("base", {}))
    for section in ("space", "tune"):
        tree[section] = {
            name: _read_axis(source, (section, name), name, axis)
            for name, axis in _mapping(source, (section,), tree.get(section) or {}).items()
        }
    if "steps" in tree:
        tree["steps"] = _read_steps(source, tree["steps"])
        tree.setdefault("design", "ladder")
    try:
        spec = StudySpec.model_validate(tree)
    except ValidationError as error:
        raise _explain(source, error, ()) from None
    _check_objective(spec, source)
    _check_verdict_metric(spec, source)
    _check_requirements(spec, source)
    _check_test_sets(spec, source)
    _check_corpora(spec, source)
    sources, file_name = _read_user_code(source, path.parent), path.name if path is given else ""
    return StudyFile(spec, source, path.parent, sources, file_name, overrides)


def _read_user_code(source: YamlSource, folder: Path) -> Sources:
    sources: Sources = {}
    for keys, value in _leaves(source.tree, ()):
        is_setting = keys[0] in ("base", "space", "tune", "steps") and {*keys} & {*OWN_CODE}
        if (is_setting or keys[0] == "metrics") and (reference := Reference.parse(value)):
            with source.at(*keys):
                text = read_source(folder / Path(reference.path).expanduser())
                if sources.setdefault(reference.file, text) != text:
                    raise InputError(f"two files are called {reference.file}. Rename one.")
    return sources


def _leaves(tree: Any, keys: tuple[Key, ...]) -> Iterator[tuple[tuple[Key, ...], Any]]:
    if isinstance(tree, dict | list):
        for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from _leaves(value, (*keys, key))
    else:
        yield keys, tree


def _check_objective(spec: StudySpec, source: YamlSource) -> None:
    varies_vocabulary = {"tokenizer", "vocab_size"} & {*spec.varied, *spec.tune}
    if "valid_perplexity" in spec.objective and varies_vocabulary:
        raise source.error(["objective"], PERPLEXITY_REFUSAL)
    for number, name in enumerate(spec.objective):
        with source.at("objective", number):
            check_may_choose(name, spec.measures)
            check_rankable(name, spec.measures)
            _check_has_links(name, spec)


def _check_verdict_metric(spec: StudySpec, source: YamlSource) -> None:
    with source.at("verdict_metric"):
        _check_has_links(spec.verdict_metric, spec)
    if spec.settle:
        with source.at("settle", "margin"):
            check_margin(spec.verdict_metric, spec.settle.margin)


def _check_requirements(spec: StudySpec, source: YamlSource) -> None:
    for number, text in enumerate(spec.require):
        with source.at("require", number):
            metric = Requirement.parse(text).metric
            check_may_choose(metric, spec.measures)
            _check_has_links(metric, spec)


def _check_has_links(metric: str, spec: StudySpec) -> None:
    if metric.startswith("aer") and not (spec.data.alignments or spec.data.corpus == "toy"):
        raise InputError(f"{metric} needs reference links. Add `alignments` under data.")
    if metric.startswith("aer_symmetric") and not spec.data.symmetrize:
        raise InputError(
            f"{metric} needs both directions. Add `symmetrize: true` to `alignments`, as in "
            "{text: gold, links: gold.links, symmetrize: true}."
        )


def _check_test_sets(spec: StudySpec, source: YamlSource) -> None:
    known = ["test", *spec.data.tests]
    for number, name in enumerate(spec.verdict_sets):
        if name not in known:
            raise source.error(
                ["verdict_sets", number],
                f"no test set '{name}'. {suggest(name, known)} Others go in `tests` under data.",
            )
    for name, by_set in spec.baselines.items():
        if name in {"base", *(step.name for step in spec.steps)}:
            raise source.error(["baselines", name], f"an arm is called '{name}' too. Rename one.")
        for set_name in (set_name for set_name in by_set if set_name not in known):
            raise source.error(
                ["baselines", name, set_name],
                f"no test set '{set_name}'. {suggest(set_name, known)}",
            )
        if len({len(paths) for paths in by_set.values()}) > 1:
            raise source.error(
                ["baselines", name],
                f"{name} has more files for one set than for another. Give each set one file for "
                "each seed, in the same order.",
            )


def _check_corpora(spec: StudySpec, source: YamlSource) -> None:
    known = ["train", *spec.data.corpora]
    for keys, train_on in spec.mentions("train_on"):
        for name in (name for name in corpora_in(train_on) if name not in known):
            raise source.error(
                keys,
                f"no corpus '{name}'. {suggest(name, known)} Others go in `corpora` under data.",
            )


def _mapping(source: YamlSource, keys: tuple[Key, ...], value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise source.error(keys, f"{keys[0]} takes settings by name, such as `attention: global`.")
    return value


def _read_values(source: YamlSource, keys: tuple[Key, ...], section: Any) -> dict[str, Value]:
    values = {}
    for name, raw in _mapping(source, keys, section).items():
        with source.at(*keys, name):
            setting_named(name)
            if isinstance(raw, list | dict):
                raise InputError(f"{name} takes one value here. To vary it, move it to `space`.")
            values[name] = parse_value(name, raw)
    return values


def _read_axis(
    source: YamlSource, keys: tuple[Key, ...], name: str, axis: Any
) -> list[Value] | Range:
    with source.at(*keys):
        setting = setting_named(name)
        if axis is None or axis == []:
            raise InputError(f"{name} has no values. List some, or remove the line.")
        if isinstance(axis, dict) and not setting.numeric:
            raise InputError(f"{name} takes no range. List values from: {setting.allowed}.")
        if isinstance(axis, dict):
            axis = axis | {end: parse_value(name, axis[end]) for end in {"low", "high"} & {*axis}}
    if isinstance(axis, dict):
        try:
            return Range.model_validate(axis)
        except ValidationError as error:
            raise _explain(source, error, keys) from None
    values = []
    for number, raw in enumerate(axis if isinstance(axis, list) else [axis]):
        with source.at(*keys, number):
            values.append(parse_value(name, raw))
    return list(dict.fromkeys(values))


def _read_steps(source: YamlSource, steps: Any) -> list[dict[str, Any]]:
    example = "such as `- {name: reversed source, encoder: reversed}`."
    if not isinstance(steps, list):
        raise source.error(("steps",), f"steps is a list, {example}")
    read = []
    for number, step in enumerate(steps):
        if not isinstance(step, dict) or not step.get("name"):
            raise source.error(("steps", number), f"a step needs a name and settings, {example}")
        changes = {name: value for name, value in step.items() if name != "name"}
        read.append(
            {"name": step["name"], "changes": _read_values(source, ("steps", number), changes)}
        )
    return read


def _explain(source: YamlSource, error: ValidationError, above: tuple[Key, ...]) -> InputError:
    # A misspelt key often makes another one missing, and is the one to name.
    problem = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    keys = tuple(key for key in (*above, *problem["loc"]) if key != "[key]")
    name = next((key for key in reversed(keys) if isinstance(key, str)), "")
    if problem["type"] == "extra_forbidden":
        nested: dict[Key, type[BaseModel]] = {"data": SideFiles, "metrics": MetricSpec}
        section = SECTIONS.get(keys[:-1]) or nested.get(keys[0], Range)
        if keys[:2] == ("data", "corpora") and len(keys) == 4:
            section = TranslatedSpec
        advice = suggest(name, section.model_fields)
        if name in SETTINGS:
            advice = "It is a setting: move it under `base` or `space`."
        return source.error(keys, f"unknown key '{name}'. {advice}")
    if problem["type"] == "missing":
        example = f", such as `{_EXAMPLES[name]}`" if name in _EXAMPLES else ""
        return source.error(keys, f"'{name}' is missing. Add it{example}.")
    if problem["type"] == "value_error":
        return source.error(keys, str(problem["ctx"]["error"]))
    advice = problem["msg"].replace("Input should", "It should")
    if problem["type"] == "model_type":
        advice = f"It takes the keys {', '.join(SECTIONS[keys].model_fields)}"
    if keys == ("data", "corpora"):
        advice = "Give each corpus under its name, such as `news: corpus/news`"
    return source.error(keys, f"{name} cannot be {problem['input']!r:.80}. {advice}.")
