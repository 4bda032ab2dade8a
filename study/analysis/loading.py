"""A study's results and findings, from a store. The rest of analysis needs none."""

from study.analysis.findings import Findings
from study.analysis.results import Results
from study.store.reader import StudyReader
from study.store.store import Store


def load_results(store: Store, name: str) -> Results:
    study = store.study(name)
    return Results(study, store.records_of(study), StudyReader(store, study))


def load_findings(store: Store, name: str) -> Findings:
    return Findings(load_results(store, name), store.last_pick(name))
