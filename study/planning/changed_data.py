"""What a change to a study's data means for the trials that it has."""

from collections.abc import Iterator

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
    elif now.parents and not then.parents:
        yield (
            f"Every config now takes the shape and vocabulary of {listed([*now.parents])}, so "
            "those that start from nothing are trained again too."
        )
    else:
        changed = [name for name in changed if name in texts[0] and name in texts[1]]
        changed += [
            name
            for name, parent in now.parents.items()
            if then.parents.get(name, parent).digest != parent.digest
        ]
        if changed:
            yield f"{lead} Trials that depend on {listed(changed)} are trained again. {_KEPT}"
