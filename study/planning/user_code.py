"""What the driver does with the code that a study file names, before any trial starts."""

from collections.abc import Iterator
from itertools import product

from study.metrics.user_metrics import user_metrics
from study.planning.designs import design_of
from study.planning.designs.base import Design
from study.planning.plan import Plan
from study.prepare.reading import Corpus
from study.spec.settings import OWN_CODE
from study.spec.space import Values
from study.spec.study_file import StudyFile
from study.user_code import sources_for

_TRIED_SENTENCES = 3


def try_user_code(file: StudyFile, plan: Plan) -> None:
    """Each module with each architecture and attention type that it may meet, and each metric."""
    spec, defaults = file.spec, plan.study.defaults
    for point in _kinds_of_model(design_of(spec, defaults)) if file.sources else ():
        settings = plan.with_code(point | {"heads": 1} if defaults.why_no_config(point) else point)
        if settings.code_digest:
            from study.nmt.checks.user_modules import try_config

            try_config(settings, sources_for(settings.applicable().values(), file.sources))
    pairs = plan.corpus.pairs("valid").spread(_TRIED_SENTENCES)
    for metric in user_metrics(spec, file.sources):
        metric.score(pairs.target, pairs)


def _kinds_of_model(design: Design) -> Iterator[Values]:
    for space in design.spaces():
        first = space.base | {name: space.value_at(name, 0.0) for name in space.axes}
        names = [name for name in ("architecture", "start_from", *OWN_CODE) if name in space.axes]
        for values in product(*map(space.levels, names)):
            yield first | dict(zip(names, values, strict=True))


def score_baselines(corpus: Corpus, plan: Plan) -> None:
    for name, runs in corpus.baselines.items():
        for key, run in zip(plan.study.baselines[name], runs, strict=True):
            plan.user_scores.add(key, run.copy, plan.corpus.pairs)
