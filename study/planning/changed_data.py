"""What a change to a study's data means for the trials that it has."""

from collections.abc import Iterator

from study.data.info import CorpusInfo
from study.spec.defaults import INHERITED
from study.store.records import StudyRecord
from study.wording import listed

_KEPT = "Results on the old data stay in the store, and are left out of this study."


def about_changed_data(previous: StudyRecord, study: StudyRecord) -> Iterator[str]:
    then, now, lead = previous.corpus, study.corpus, f"The data of '{study.spec.name}' has changed."
    if then.data_digest(then.train) != now.data_digest(now.train):
        again = " The weights still hold, so finished trials are only evaluated again."
        yield f"{lead} {_KEPT}{again if then.shares_training(now) else ''}"
        return
    names = [*dict.fromkeys([*now.corpora, *then.corpora])]
    texts = [{name: corpus.text for name, corpus in info.corpora.items()} for info in (then, now)]
    changed = [name for name in names if texts[0].get(name) != texts[1].get(name)]
    if then.real_text != now.real_text and not (
        now.parents and previous.defaults == study.defaults
    ):
        yield (
            f"{lead} All arms share a vocabulary and defaults that follow from all its corpora, so "
            f"the change to {listed(changed)} trains every trial again. {_KEPT}"
        )
    else:
        if _from_nothing(then) != _from_nothing(now):
            yield (
                "Configs that start from nothing take the shape and vocabulary of the study's "
                "parent, if it has one. That has changed, so any such are trained again."
            )
        changed = [name for name in changed if name in texts[0] and name in texts[1]]
        changed += [
            name
            for name, parent in now.parents.items()
            if then.parents.get(name, parent).digest != parent.digest
        ]
        if changed:
            yield f"{lead} Trials that depend on {listed(changed)} are trained again. {_KEPT}"


def _from_nothing(info: CorpusInfo) -> object:
    """What such a config takes from a parent."""
    parent = next(iter(info.parents.values()), None)
    return parent and (parent.vocabulary, {name: parent.settings.get(name) for name in INHERITED})
