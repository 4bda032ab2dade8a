"""The designs of a study. Each is one class, and nothing else tests a design's name."""

from collections.abc import Sequence
from dataclasses import replace

from study.planning.designs.ablation import Ablation
from study.planning.designs.base import Design
from study.planning.designs.grid import Grid
from study.planning.designs.ladder import Ladder
from study.planning.designs.random_sample import RandomSample
from study.planning.designs.search import Search
from study.spec.schema import StudySpec
from study.spec.study_file import StudyFile, StudySource, read_study_file

DESIGNS: dict[str, type[Design]] = {
    design.name: design for design in (Grid, RandomSample, Search, Ablation, Ladder)
}


def design_of(spec: StudySpec) -> Design:
    return DESIGNS[spec.design](spec)


def read_study(given: StudySource, overrides: Sequence[str] = ()) -> StudyFile:
    """A study file whose sections make a design together."""
    file = read_study_file(given, overrides)
    design = design_of(file.spec)
    design.check(file.source)
    seeds = file.spec.seeds_up_to(design.fewest_seeds) if file.spec.settle else file.spec.seeds
    return replace(file, spec=file.spec.model_copy(update={"seeds": seeds}))
