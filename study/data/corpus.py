"""The one way from a study file's `data` section to checked sentences."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from study.data import multi30k, silver, splits, toy
from study.data.baselines import Run, read_baselines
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
    tests: list[str] = []  # the names of the further test sets

    @property
    def test_sets(self) -> tuple[str, ...]:
        return "test", *self.tests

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
        texts = {n: text for n, text in self.texts.items() if n.split(".")[0] not in self.test_sets}
        return digest_of(texts, self.links_kind, self.bleu_tokenizer)

    @cached_property
    def digest(self) -> str:
        return digest_of(self.texts, self.links_kind, self.bleu_tokenizer)


@dataclass(frozen=True)
class Corpus:
    info: CorpusInfo
    splits: dict[str, Pairs]  # train, valid, each test set, and aligned where there are links
    gold: list[Links] | None
    baselines: dict[str, list[Run]]


def read_corpus(file: StudyFile) -> Corpus:
    spec, folder = file.spec.data, file.folder
    read: dict[str, Pairs] = {}
    gold, reading = None, None
    if spec.corpus == "toy":
        read, gold = toy.generate()
    elif spec.corpus == "multi30k":
        spec = _with_multi30k_languages(spec)
        with file.source.at("data"):
            languages = spec.source or "", spec.target or ""
            home = multi30k.fetch(languages)
        further = [name for name, files in spec.tests.items() if files is None]
        with file.source.at("data", "tests"):
            multi30k.fetch_test_sets(languages, further)
        prefixes = multi30k.PREFIXES | {name: name for name in further}
        read = {name: read_pairs([prefix], home, spec) for name, prefix in prefixes.items()}
    for split in ("train", "valid", "test"):
        if files := getattr(spec, split):
            with file.source.at("data", split):
                read[split] = read_pairs(files, folder, spec)
    for name, files in spec.tests.items():
        if files:
            with file.source.at("data", "tests", name):
                read[name] = read_pairs(files, folder, spec)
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
            if spec.alignments.text:
                read["aligned"] = read_pairs(spec.alignments.text, folder, spec)
            gold, reading = _read_gold(spec.alignments, folder, read["aligned"])
    texts = {
        f"{split}.{side}": text_digest(lines)
        for split, pairs in read.items()
        for side, lines in pairs.sides.items()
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
            for split in ("valid", "test", *spec.tests)
        },
        held_out=held_out,
        texts=texts,
        tests=list(spec.tests),
    )
    with file.source.at("verdict_sets"):
        check_poolable(info, file.spec.verdict_sets)
    for warning in data_warnings(info):
        log.warning("%s", warning)
    return Corpus(info, read, gold, read_baselines(file, read))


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
    for name in info.test_sets:
        if info.texts["valid.source"] == info.texts[f"{name}.source"]:
            warnings.append(
                f"The {name} set is the validation set, so it is no fair test of a choice."
            )
    return warnings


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
        silver.check_installed()
        for side in (pairs.source, pairs.target):
            if 2 * sum(" " not in line for line in side) > len(side):
                raise InputError("links join words, and this text has no spaces. Segment it first.")
        return None, None
    file = read_links(folder / Path(spec.links).expanduser())
    reading = file.work_out(pairs, spec.first_index, spec.swap)
    log.info("Read %s as %s links, %s.", file.path, file.format, reading)
    return file.read_as(reading, len(pairs)), f"{file.format}, {reading}"
