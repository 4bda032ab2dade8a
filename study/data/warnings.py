"""What in a corpus makes its scores doubtful."""

from collections.abc import Iterator

from study.data.info import CorpusInfo, FurtherCorpus
from study.wording import counted, listed

_REASONS = {
    "empty": "with an empty side",
    "too_long": "over max_length",
    "held_out": "that were held out of train for validation or test",
    "overlap": "that are also in a validation or test set",
}
_TO_DROP = "To train again without them, write `keep_overlap: false` under data."


def set_title(name: str) -> str:
    return {"train": "training", "valid": "validation"}.get(name, name)


def data_warnings(info: CorpusInfo) -> list[str]:
    return [*_overlaps(info), *_unusable(info), *_in_further_corpora(info), *_unspelled(info)]


def _some(info: CorpusInfo, counts: dict[str, int]) -> Iterator[str]:
    for name, count in counts.items():
        if count:
            yield f"{count} of {info.pairs[name]} {set_title(name)}"


def _overlaps(info: CorpusInfo) -> Iterator[str]:
    for some in _some(info, info.seen_in_training):
        yield f"{some} sentences also occur in training, which inflates their scores. {_TO_DROP}"
    for export in info.exports.values() if info.held_out else ():
        if not export.has_same_splits:
            sets = listed([*map(set_title, info.held_out)])
            yield (
                f"This study holds sentences out of train for {sets}. If {export.name} was trained "
                "on them, that inflates the scores. Give sets that it has not seen."
            )
    same = [n for n in info.test_sets if info.texts["valid.source"] == info.texts[f"{n}.source"]]
    for name in same:
        yield f"The {name} set is the validation set, so it is no fair test of a choice."
    for some in _some(info, {n: k for n, k in info.seen_in_validation.items() if n not in same}):
        yield (
            f"{some} sentences also occur in the validation set, so they are no fair test of a "
            "choice."
        )


def _unusable(info: CorpusInfo) -> Iterator[str]:
    if count := info.dropped.get("overlap"):
        yield (
            f"Dropped from training: {counted(count, 'pair')} whose source is also in a validation "
            "or test set."
        )
    if info.dropped["empty"] or info.dropped["too_long"]:
        yield (
            f"Dropped from training: {info.dropped['empty']} pairs with an empty side, and "
            f"{info.dropped['too_long']} over max_length."
        )
    for side, counts in (("source", info.empty_sources), ("reference", info.empty_references)):
        for some in _some(info, counts):
            yield (
                f"{some} pairs have an empty {side}, which lowers the scores even of a perfect "
                "translation. Fill them in, or remove those pairs."
            )
    for some in _some(info, info.copies):
        yield f"In {some} pairs the target is a copy of the source. Remove any untranslated ones."
    if info.in_pieces:
        yield (
            f"This text is already cut into subword pieces: {', '.join(info.in_pieces)}. Pieces "
            "are then cut again, and scored as if they were words. Give the plain text."
        )
    for some in _some(info, info.short_references):
        yield (
            f"{some} references have under four words. BLEU counts runs of four, so it can be 0 "
            "for perfect output. Read chrF on this set."
        )


def _in_further_corpora(info: CorpusInfo) -> Iterator[str]:
    for name, corpus in info.corpora.items():
        for some in _some(info, corpus.seen):
            yield (
                f"{some} sentences also occur in the corpus {name}, which inflates the scores of "
                f"the configs that train on it. {_TO_DROP}"
            )
        if reasons := [f"{n:,} {_REASONS[why]}" for why, n in corpus.dropped.items() if n]:
            yield f"Dropped from the corpus {name}: {listed(reasons)}."
        if corpus.copies:
            yield (
                f"In {corpus.copies:,} of the {corpus.pairs:,} pairs of the corpus {name}, the "
                "target is a copy of the source. Remove any untranslated ones."
            )
        if corpus.in_pieces:
            yield f"The corpus {name} is already cut into subword pieces. Give the plain text."
        if warning := about_translations(name, corpus):
            yield warning


def about_translations(name: str, corpus: FurtherCorpus) -> str | None:
    if not (corpus.translated and corpus.translated.unusable):
        return None
    return (
        f"Dropped from the corpus {name}: {corpus.translated.unusable:,} of {corpus.pairs:,} "
        f"translations by {corpus.translated.model.name}, which were blank or over max_length."
    )


def _unspelled(info: CorpusInfo) -> Iterator[str]:
    for export in (*info.parents.values(), *info.teachers):
        counts = [f"{n:,} of {total:,} in {name}" for name, (n, total) in export.unspelled.items()]
        if counts:
            yield (
                f"The vocabulary of {export.name} cannot spell some lines: {listed(counts)}. The "
                "model reads what it lacks as unknown, and cannot write it. Give the text in the "
                "form that it was trained on, or train it with this text among its corpora."
            )
