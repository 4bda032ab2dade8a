"""The one way from a study file's `data` section to checked sentences."""

import logging
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from study.data.baselines import Run, read_baselines
from study.data.builtin import multi30k, toy
from study.data.info import CorpusInfo, ExportInfo, real_text
from study.data.inspection import TrainingFacts, inspect
from study.data.languages import bleu_tokenizer_for
from study.data.links.aligned_words import to_our_words
from study.data.links.files import Links, read_links
from study.data.mixture import TextId
from study.data.pairs import Pairs
from study.data.readers.reading import files_of, read_as_written, read_pairs, stream
from study.data.warnings import data_warnings, set_title
from study.errors import InputError, require_extra
from study.prepare.corpora import FurtherCorpora
from study.prepare.exports import NamedExports
from study.prepare.overlap import ScoredSets, sets_with_overlap_kept
from study.prepare.training_text import TrainingReader
from study.spec.schema import AlignmentSpec, DataSpec
from study.spec.study_file import StudyFile
from study.store.files import Files
from study.store.records import StudyRecord
from study.store.texts import Texts
from study.store.trials import Trials

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Corpus:
    info: CorpusInfo
    real: list[TrainingFacts]  # of `train` and each other corpus that no model wrote
    splits: dict[str, Pairs]  # valid, each test set, and aligned where there are links
    gold: list[Links] | None
    baselines: dict[str, list[Run]]
    texts: Texts  # all that `info` names
    save: Callable[[], None]  # so that the training files need not be read again


class Earlier(NamedTuple):
    """What a study keeps from its earlier runs."""

    bleu_tokenizer: Callable[[TextId], str | None] = lambda _: None  # its default, on this text
    exports: Callable[[], Mapping[str, ExportInfo]] = dict
    plans: Callable[[], Iterator[StudyRecord]] = lambda: iter(())


def read_corpus(file: StudyFile, store: Files, earlier: Earlier = Earlier()) -> Corpus:  # noqa: B008
    spec, folder, texts = file.spec.data, file.folder, Texts(store)
    read: dict[str, Pairs] = {}
    gold, reading, training_files = None, None, list[list[Path]]()
    if spec.corpus == "toy":
        read, gold = toy.generate()
    elif spec.corpus == "multi30k":
        spec = _with_multi30k_languages(spec)
        built_in = [name for name, files in spec.tests.items() if files is None]
        with file.source.at("data"):
            home = multi30k.fetch((spec.source or "", spec.target or ""), built_in)
        prefixes = multi30k.PREFIXES | {name: name for name in built_in}
        training_files = files_of([prefixes.pop("train")], home, spec)
        read = {name: read_pairs([prefix], home, spec) for name, prefix in prefixes.items()}
    given = {"valid": spec.valid, "test": spec.test}
    held_out = [split for split, files in given.items() if not files and split not in read]
    with file.source.at("data", "train"):
        training_files = files_of(spec.train, folder, spec) if spec.train else training_files
    # These first, so that a mistake in them need not wait for a large training text.
    written: dict[str, Pairs] = {}
    for name, files in (given | spec.tests).items():
        if files:
            keys = ("tests", name) if name in spec.tests else (name,)
            with file.source.at("data", *keys):
                written[name] = read_as_written(files, folder, spec, is_scored=True)
            read[name] = written[name].tidied()
    unnormalized = {name: _references(pairs) for name, pairs in written.items()}
    unnormalized = {n: own for n, own in unnormalized.items() if own != _references(read[n])}
    generated = [read.pop("train")] if "train" in read else []
    parts = partial(stream, training_files, spec, False) if training_files else generated.copy
    overlap_kept = sets_with_overlap_kept(spec, earlier.plans())
    with file.source.at("data", "train"):
        reader = TrainingReader(texts, spec, training_files)
        train = reader.read(parts, held_out, ScoredSets(read, [], overlap_kept).excluded("source"))
    read |= {split: texts.pairs(sides) for split, sides in train.held_out.items()}
    scored, exports = dict(read), NamedExports(file, store, earlier.exports)
    parents = exports.parents(spec.source or "source", spec.target or "target")
    sets = ScoredSets(scored, held_out, overlap_kept)
    further = FurtherCorpora(file, spec, texts, sets, exports)
    if spec.alignments or gold:
        read["aligned"] = Pairs(read["valid"].source, read["valid"].target)
    if spec.alignments and spec.alignments.names_links:
        with file.source.at("data", "alignments"):
            linked = written.get("valid", read["valid"])
            if spec.alignments.text:
                linked = read_as_written(spec.alignments.text, folder, spec, is_scored=False)
                read["aligned"] = linked.tidied()
            gold, reading = _read_gold(spec.alignments, folder, linked)
    lines = {f"{n}.{side}": own for n, pairs in read.items() for side, own in pairs.sides.items()}
    lines |= {"links": [*map(str, gold)]} if gold else {}
    digests = dict(zip(("train.source", "train.target"), train.facts.text, strict=True))
    digests |= {name: texts.add(own) for name, own in lines.items()}
    references = read["valid"].target
    tokenizer = (
        spec.bleu_tokenizer
        or earlier.bleu_tokenizer(real_text(train.facts.text, further.by_name).id)
        or bleu_tokenizer_for(spec.target or "", references)
    )
    with file.source.at("data"):
        facts = inspect(train.facts, scored, tokenizer)
    info = CorpusInfo(
        source=spec.source or "source",
        target=spec.target or "target",
        synthetic=spec.corpus == "toy",
        bleu_tokenizer=tokenizer,
        pretokenized=4 * sum(line.endswith(" .") for line in references) > len(references),
        links_kind="gold" if gold else "silver" if spec.alignments else None,
        links_reading=reading,
        pairs={"train": train.facts.pairs} | {split: len(pairs) for split, pairs in read.items()},
        dropped=train.dropped,
        seen_in_training=sets.seen_in(texts, train.facts.text, "source"),
        held_out=held_out,
        texts=digests,
        tests=list(spec.tests),
        unnormalized={name: [*map(texts.add, own)] for name, own in unnormalized.items()},
        corpora=further.by_name,
        parents=parents,
        symmetrize=spec.symmetrize,
        **facts,
    )
    if spec.symmetrize:
        with file.source.at("data", "alignments", "symmetrize"):
            _add_reversed(info, texts)
    for export in (*parents.values(), *info.teachers):
        record = Trials(store).find(export.trial_id)
        export.has_same_splits = bool(
            record and record.task.data_digest == info.data_digest(info.train)
        )
    for parent in parents.values():
        parent.unspelled = exports.unspelled(parent, _lines_by_name(info, texts, scored))
    with file.source.at("verdict_sets"):
        info.check_poolable(file.spec.verdict_sets)
    for warning in data_warnings(info):
        log.warning("%s", warning)

    def save() -> None:
        for each in (reader, further, exports):
            each.save()

    real = {each.text: each for each in (train.facts, *further.real)}
    return Corpus(info, [*real.values()], read, gold, read_baselines(file, read), texts, save)


def _add_reversed(info: CorpusInfo, texts: Texts) -> None:
    if export := next(iter(info.exports), None):
        raise InputError(
            f"symmetrize trains both directions, and {export} serves only one. Run a study for "
            "each direction, and join their exports with `study align --reverse`."
        )
    for text in info.real_text.texts:
        texts.add_reversed(text)


def _lines_by_name(
    info: CorpusInfo, texts: Texts, scored: dict[str, Pairs]
) -> dict[str, list[str]]:
    """Both sides of each corpus and set. A large corpus is sampled."""
    real = {name: each.text for name, each in info.corpora.items() if not each.translated}
    pairs = {
        name: texts.whole_or_sample(text) for name, text in ({"train": info.train} | real).items()
    }
    named = [(f"the corpus {name}", own) for name, own in pairs.items()]
    named += [(f"the {set_title(name)} set", own) for name, own in scored.items()]
    given = {
        f"the corpus {name}": texts.whole_or_sample(each.translated.given).source
        for name, each in info.corpora.items()
        if each.translated
    }
    return {name: own.source + own.target for name, own in named} | given


def _references(pairs: Pairs) -> list[list[str]]:
    """With single spaces, which change no score."""
    sides = pairs.target, *pairs.more_references
    return [[" ".join(line.replace("\ufeff", "").split()) for line in lines] for lines in sides]


def _with_multi30k_languages(spec: DataSpec) -> DataSpec:
    source = spec.source or ("en" if spec.target == "de" else "de")
    target = spec.target or ("de" if source == "en" else "en")
    return spec.model_copy(update={"source": source, "target": target})


def _read_gold(
    spec: AlignmentSpec, folder: Path, pairs: Pairs
) -> tuple[list[Links] | None, str | None]:
    if spec.links is None:
        require_extra("align", "eflomal")
        for side in (pairs.source, pairs.target):
            if 2 * sum(" " not in line for line in side) > len(side):
                raise InputError("links join words, and this text has no spaces. Segment it first.")
        return None, None
    file = read_links(folder / Path(spec.links).expanduser())
    reading = file.work_out(pairs, spec.first_index, spec.swap)
    log.info("Read %s as %s links, %s.", file.path, file.format, reading)
    links = map(to_our_words, file.read_as(reading, len(pairs)), pairs.source, pairs.target)
    return [*links], f"{file.format}, {reading}"
