"""What a study file may ask of the exports that it starts from."""

from study.data.info import CorpusInfo, ExportInfo
from study.planning.designs.base import Design
from study.spec.measures import PERPLEXITY_REFUSAL
from study.spec.settings import SETTABLE, SHAPE, show_value
from study.spec.space import Range
from study.spec.study_file import StudyFile
from study.wording import listed


def check_parents(file: StudyFile, corpus: CorpusInfo, design: Design) -> None:
    spec, parents = file.spec, [*corpus.parents.values()]
    for parent in parents:
        _check_shape(file, parent)
        if parent.name in {"base", *spec.baselines, *(step.name for step in spec.steps)}:
            raise file.source.error(
                _place_of_parents(file),
                f"an arm or a baseline is called '{parent.name}' too. Rename that, or the folder.",
            )
    if len({parent.vocabulary for parent in parents}) > 1 and "valid_perplexity" in spec.objective:
        raise file.source.error(["objective"], PERPLEXITY_REFUSAL)
    if parents[1:] and _has_arm_without_parent(design) and (differing := _differences(parents)):
        raise file.source.error(
            _place_of_parents(file),
            f"`start_from: none` takes the parent's shape and vocabulary, and "
            f"{listed([*corpus.parents])} differ in {listed(differing)}. Compare each of them with "
            "none in a study of its own.",
        )


def _check_shape(file: StudyFile, parent: ExportInfo) -> None:
    for name in (name for name in SETTABLE if name in SHAPE and name in parent.settings):
        for keys, value in file.spec.mentions(name):
            if value != (own := parent.settings[name]):
                asked = "a range" if isinstance(value, Range) else show_value(value)
                raise file.source.error(
                    keys,
                    f"{name} cannot be {asked}: {parent.name} has {show_value(own)}, and every "
                    f"config of a study with start_from takes its shape. Remove {name}.",
                )


def _place_of_parents(file: StudyFile) -> tuple[str | int, ...]:
    return [keys for keys, _ in file.spec.mentions("start_from")][-1]


def _has_arm_without_parent(design: Design) -> bool:
    return any(
        space.holds("start_from", "none")
        if "start_from" in space.axes
        else space.base.get("start_from", "none") == "none"
        for space in design.spaces()
    )


def _differences(parents: list[ExportInfo]) -> list[str]:
    names = sorted(n for n in SHAPE if len({parent.settings.get(n) for parent in parents}) > 1)
    if len({parent.vocabulary for parent in parents}) > 1:
        names.append("their vocabularies")
    return names
