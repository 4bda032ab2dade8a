"""The one way from a study file's `data` section to checked sentences."""

import logging
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from study.data import multi30k, silver, splits, toy
from study.data.languages import bleu_tokenizer_for
from study.data.links import Links, read_links
from study.data.pairs import Pairs, read_pairs, text_digest
from study.errors import InputError
from study.spec.identity import digest_of
from study.spec.schema import AlignmentSpec, DataSpec
from study.spec.study_file import StudyFile

log = logging.getLogger(__name__)


class CorpusInfo(BaseModel):
    """What was read. It is kept with a study, and holds no sentences."""

    source: str
    target: str
    synthetic: bool
    bleu_tokenizer: str
    pretokenized: bool
    links_kind: Literal["gold", "silver"] | None
    links_reading: str | None
    pairs: dict[str, int]
    dropped: dict[str, int]
    seen_in_training: dict[str, int]
    held_out: list[str]  # the splits that were taken out of the training file
    texts: dict[str, str]  # digests of "train.source", "valid.target", "links" and so on

    @cached_property
    def vocabulary_digest(self) -> str:
        return digest_of(self.texts["train.source"], self.texts["train.target"])

    @cached_property
    def training_digest(self) -> str:
        """Of all that shapes weights. Validation does, by choosing the checkpoint."""
        valid = self.texts["valid.source"], self.texts["valid.target"]
        return digest_of(self.vocabulary_digest, valid)

    @cached_property
    def validation_digest(self) -> str:
        """Of all that shapes the scores by which configs are chosen."""
        texts = {name: text for name, text in self.texts.items() if not name.startswith("test.")}
        return digest_of(texts, self.links_kind, self.bleu_tokenizer)

    @cached_property
    def digest(self) -> str:
        return digest_of(self.texts, self.links_kind, self.bleu_tokenizer)


@dataclass(frozen=True)
class Corpus:
    info: CorpusInfo
    splits: dict[str, Pairs]  # train, valid, test, and aligned where there are links
    gold: list[Links] | None


def read_corpus(file: StudyFile) -> Corpus:
    spec, folder = file.spec.data, file.folder
    read: dict[str, Pairs] = {}
    gold, reading = None, None
    if spec.corpus == "toy":
        read, gold = toy.generate()
    elif spec.corpus == "multi30k":
        spec = _with_multi30k_languages(spec)
        with file.source.at("data"):
            home = multi30k.fetch((spec.source or "", spec.target or ""))
        read = {name: read_pairs([end], home, spec) for name, end in multi30k.PREFIXES.items()}
    for split in ("train", "valid", "test"):
        if files := getattr(spec, split):
            with file.source.at("data", split):
                read[split] = read_pairs(files, folder, spec)
    held_out = [split for split in ("valid", "test") if split not in read]
    with file.source.at("data", "train"):
        read["train"], dropped = splits.usable(read["train"], spec.max_length)
        if held_out:
            read["train"], taken = splits.hold_out(read["train"], held_out)
            read |= taken
    if spec.limit and spec.limit < len(read["train"]):
        read["train"] = splits.sample(read["train"], spec.limit)
    if spec.alignments or gold:
        read["aligned"] = read["valid"]
    if spec.alignments:
        with file.source.at("data", "alignments"):
            if spec.alignments.text:
                read["aligned"] = read_pairs(spec.alignments.text, folder, spec)
            gold, reading = _read_gold(spec.alignments, folder, read["aligned"])
    texts = {
        f"{split}.{side}": text_digest(getattr(pairs, side))
        for split, pairs in read.items()
        for side in ("source", "target")
    }
    if gold:
        texts["links"] = text_digest(map(str, gold))
    known, references = set(read["train"].source), read["valid"].target
    info = CorpusInfo(
        source=spec.source or "source",
        target=spec.target or "target",
        synthetic=spec.corpus == "toy",
        bleu_tokenizer=spec.bleu_tokenizer or bleu_tokenizer_for(spec.target or "", references),
        pretokenized=4 * sum(line.endswith(" .") for line in references) > len(references),
        links_kind="gold" if gold else "silver" if spec.alignments else None,
        links_reading=reading,
        pairs={split: len(pairs) for split, pairs in read.items()},
        dropped=dropped,
        seen_in_training={
            split: sum(source in known for source in read[split].source)
            for split in ("valid", "test")
        },
        held_out=held_out,
        texts=texts,
    )
    for warning in data_warnings(info):
        log.warning("%s", warning)
    return Corpus(info, read, gold)


def data_warnings(info: CorpusInfo) -> list[str]:
    warnings = [
        f"{count} of {info.pairs[split]} {'validation' if split == 'valid' else split} sentences "
        "also occur in training, which inflates their scores."
        for split, count in info.seen_in_training.items()
        if count
    ]
    if any(info.dropped.values()):
        warnings.append(
            f"Dropped from training: {info.dropped['empty']} pairs with an empty side, and "
            f"{info.dropped['too_long']} over max_length."
        )
    if info.texts["valid.source"] == info.texts["test.source"]:
        warnings.append("The test set is the validation set, so it is no fair test of a choice.")
    return warnings


def _with_multi30k_languages(spec: DataSpec) -> DataSpec:
    source = spec.source or ("en" if spec.target == "de" else "de")
    target = spec.target or ("de" if source == "en" else "en")
    return spec.model_copy(update={"source": source, "target": target})


def _read_gold(
    spec: AlignmentSpec, folder: Path, pairs: Pairs
) -> tuple[list[Links] | None, str | None]:
    if spec.links is None:
        silver.check_installed()
        for side in (pairs.source, pairs.target):
            if 2 * sum(" " not in line for line in side) > len(side):
                raise InputError("links join words, and this text has no spaces. Segment it first.")
        return None, None
    file = read_links(folder / Path(spec.links).expanduser())
    reading = file.work_out(pairs, spec.first_index, spec.swap)
    log.info("Read %s as %s links, %s.", file.path, file.format, reading)
    return file.read_as(reading, len(pairs)), f"{file.format}, {reading}"
