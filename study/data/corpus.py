"""The one way from a study file's `data` section to checked sentences."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from study.data import splits
from study.data.baselines import Run, read_baselines
from study.data.builtin import multi30k, toy
from study.data.info import CorpusInfo, TextId
from study.data.inspection import inspect
from study.data.languages import bleu_tokenizer_for
from study.data.links.aligned_words import to_our_words
from study.data.links.files import Links, read_links
from study.data.pairs import Pairs, text_digest
from study.data.readers.reading import read_as_written, read_pairs
from study.data.warnings import data_warnings
from study.errors import InputError, require_extra
from study.spec.schema import AlignmentSpec, DataSpec
from study.spec.study_file import StudyFile

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Corpus:
    info: CorpusInfo
    splits: dict[str, Pairs]  # train, valid, each test set, and aligned where there are links
    gold: list[Links] | None
    baselines: dict[str, list[Run]]
    texts: dict[str, list[str]]  # all that `info` names, by digest


def read_corpus(
    file: StudyFile, stored_tokenizer: Callable[[TextId], str | None] = lambda _: None
) -> Corpus:
    """`stored_tokenizer` gives the default for BLEU that the study has on this training text."""
    spec, folder = file.spec.data, file.folder
    read: dict[str, Pairs] = {}
    gold, reading = None, None
    if spec.corpus == "toy":
        read, gold = toy.generate()
    elif spec.corpus == "multi30k":
        spec = _with_multi30k_languages(spec)
        further = [name for name, files in spec.tests.items() if files is None]
        with file.source.at("data"):
            home = multi30k.fetch((spec.source or "", spec.target or ""), further)
        prefixes = multi30k.PREFIXES | {name: name for name in further}
        read = {name: read_pairs([prefix], home, spec) for name, prefix in prefixes.items()}
    if spec.train:
        with file.source.at("data", "train"):
            read["train"] = read_pairs(spec.train, folder, spec)
    written: dict[str, Pairs] = {}
    for name, files in {"valid": spec.valid, "test": spec.test, **spec.tests}.items():
        if files:
            keys = ("tests", name) if name in spec.tests else (name,)
            with file.source.at("data", *keys):
                written[name] = read_as_written(files, folder, spec, is_scored=True)
            read[name] = written[name].tidied()
    unnormalized = {name: _references(pairs) for name, pairs in written.items()}
    unnormalized = {n: own for n, own in unnormalized.items() if own != _references(read[n])}
    held_out = [split for split in ("valid", "test") if split not in read]
    with file.source.at("data", "train"):
        read["train"], dropped = splits.usable(read["train"], spec.max_length)
        if held_out:
            read["train"], taken = splits.hold_out(read["train"], held_out)
            read |= taken
    if spec.limit and spec.limit < len(read["train"]):
        read["train"] = splits.sample(read["train"], spec.limit)
    if spec.alignments or gold:
        read["aligned"] = Pairs(read["valid"].source, read["valid"].target)
    if spec.alignments:
        with file.source.at("data", "alignments"):
            linked = written.get("valid", read["valid"])
            if spec.alignments.text:
                linked = read_as_written(spec.alignments.text, folder, spec, is_scored=False)
                read["aligned"] = linked.tidied()
            gold, reading = _read_gold(spec.alignments, folder, linked)
    lines = {f"{n}.{side}": own for n, pairs in read.items() for side, own in pairs.sides.items()}
    lines |= {"links": [*map(str, gold)]} if gold else {}
    texts = {name: text_digest(own) for name, own in lines.items()}
    by_digest = {texts[name]: own for name, own in lines.items()}
    by_digest |= {text_digest(own): own for sides in unnormalized.values() for own in sides}
    references = read["valid"].target
    tokenizer = (
        spec.bleu_tokenizer
        or stored_tokenizer((texts["train.source"], texts["train.target"]))
        or bleu_tokenizer_for(spec.target or "", references)
    )
    with file.source.at("data"):
        facts = inspect(read, tokenizer)
    info = CorpusInfo(
        source=spec.source or "source",
        target=spec.target or "target",
        synthetic=spec.corpus == "toy",
        bleu_tokenizer=tokenizer,
        pretokenized=4 * sum(line.endswith(" .") for line in references) > len(references),
        links_kind="gold" if gold else "silver" if spec.alignments else None,
        links_reading=reading,
        pairs={split: len(pairs) for split, pairs in read.items()},
        dropped=dropped,
        held_out=held_out,
        texts=texts,
        tests=list(spec.tests),
        unnormalized={name: [*map(text_digest, own)] for name, own in unnormalized.items()},
        **facts,
    )
    with file.source.at("verdict_sets"):
        check_poolable(info, file.spec.verdict_sets)
    for warning in data_warnings(info):
        log.warning("%s", warning)
    return Corpus(info, read, gold, read_baselines(file, read), by_digest)


def _references(pairs: Pairs) -> list[list[str]]:
    """With single spaces, which change no score."""
    sides = pairs.target, *pairs.more_references
    return [[" ".join(line.replace("\ufeff", "").split()) for line in lines] for lines in sides]


def check_poolable(info: CorpusInfo, sets: Sequence[str]) -> None:
    for first, second in combinations(sets, 2):
        if info.texts[f"{first}.source"] == info.texts[f"{second}.source"]:
            raise InputError(
                f"the sets '{first}' and '{second}' have the same sentences, which pooling would "
                "count twice. Keep one, and give it both references if they differ."
            )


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
