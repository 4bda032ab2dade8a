"""How each design makes its arms. spec/designs.py has what other parts need to know of it."""

from study.planning.designs.base import Design
from study.planning.designs.listed import Grid
from study.planning.designs.named_arms import Ablation, Ladder
from study.planning.designs.sampled import RandomSample
from study.planning.designs.search import Search
from study.spec.defaults import Defaults
from study.spec.schema import StudySpec

DESIGNS: dict[str, type[Design]] = {
    "grid": Grid,
    "random": RandomSample,
    "search": Search,
    "ablation": Ablation,
    "ladder": Ladder,
}


def design_of(spec: StudySpec, defaults: Defaults) -> Design:
    return DESIGNS[spec.design](spec, defaults)
