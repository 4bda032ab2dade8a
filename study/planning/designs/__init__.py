"""How each design makes its arms. spec/designs.py has what other parts need to know of it."""

from study.planning.designs.ablation import Ablation
from study.planning.designs.base import Design
from study.planning.designs.grid import Grid
from study.planning.designs.ladder import Ladder
from study.planning.designs.random_sample import RandomSample
from study.planning.designs.search import Search
from study.spec.defaults import Defaults
from study.spec.schema import StudySpec

DESIGNS: dict[str, type[Design]] = {
    design.name: design for design in (Grid, RandomSample, Search, Ablation, Ladder)
}


def design_of(spec: StudySpec, defaults: Defaults) -> Design:
    return DESIGNS[spec.design](spec, defaults)
