"""A corpus as it was read, and what is made from it once: vocabularies, tokens, silver links."""

import gzip
import logging
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import safetensors.numpy

from study.data.baselines import Run
from study.data.corpus import Corpus
from study.data.info import CorpusInfo
from study.data.links import silver
from study.data.links.files import Links
from study.data.pairs import Pairs, text_digest
from study.data.tokens import LENGTH_RATIO, Sentences, TokenPairs
from study.data.vocabulary import Vocabulary, learn_vocabulary, meets_reserved, vocabulary_class
from study.metrics.translation import score_set
from study.spec.identity import digest_of
from study.spec.settings import Settings
from study.store.files import DamagedFile, Files
from study.store.outputs import Outputs

log = logging.getLogger(__name__)
_MEASURED_PAIRS = 5000


@dataclass(frozen=True)
class TrialData:
    """All that a trial needs of the data."""

    vocabulary_model: bytes
    train: TokenPairs
    valid: Pairs
    test: Pairs
    aligned: Pairs | None
    links: list[Links] | None
    bleu_tokenizer: str
    tests: dict[str, Pairs] = field(default_factory=dict)  # the further test sets
    length_ratio: int = LENGTH_RATIO

    @property
    def translated(self) -> dict[str, Pairs]:
        return {"valid": self.valid, "test": self.test, **self.tests}


class Dataset:
    """Given the corpus just read, it fills and mends the store. Without, it reads the store."""

    def __init__(self, files: Files, info: CorpusInfo, corpus: Corpus | None = None) -> None:
        self.files, self.info = files, info
        self._splits = dict(corpus.splits) if corpus else {}
        self._gold = corpus.gold if corpus else None
        self._unnormalized = corpus.unnormalized if corpus else {}
        self._length_ratios: dict[tuple[str, int], int] = {}
        self._vocabularies: dict[tuple[str, int], Vocabulary] = {}

    def save(self) -> None:
        for name in self.info.texts:
            split, _, side = name.partition(".")
            lines = self._splits[split].sides[side] if side else [*map(str, self._gold or ())]
            self._kept(self._text_folder(name), "txt.gz", partial(_pack, lines))
        for lines in (lines for sides in self._unnormalized.values() for lines in sides):
            self._kept(f"texts/{text_digest(lines)}", "txt.gz", partial(_pack, lines))

    def unnormalized_references(self, split: str) -> list[list[str]]:
        return [_unpack(self._first_in(f"texts/{key}")) for key in self.info.unnormalized[split]]

    def text_names(self, split: str) -> list[str]:
        """Of its source, and then of each reference."""
        return [name for name in self.info.texts if name.startswith(f"{split}.")]

    def text_path(self, name: str) -> str:
        return self._first_path(self._text_folder(name))

    def pairs(self, split: str) -> Pairs:
        if split not in self._splits:
            self._splits[split] = Pairs.from_sides(map(self._lines, self.text_names(split)))
        return self._splits[split]

    def links(self) -> list[Links] | None:
        if self.info.links_kind == "silver":
            folder = f"silver/{self.info.training_digest}"
            return [*map(_parse_links, _unpack(self._kept(folder, "links.gz", self._align)))]
        if self.info.links_kind == "gold":
            return self._gold or [*map(_parse_links, self._lines("links"))]
        return None

    def vocabulary(self, tokenizer: str, size: int) -> Vocabulary:
        """It has fewer than `size` tokens where the text has no more."""
        if (tokenizer, size) not in self._vocabularies:

            def learn() -> bytes:
                train = self.pairs("train")
                return learn_vocabulary(tokenizer, size, train.source + train.target).model

            kind = vocabulary_class(tokenizer)
            learned = kind(
                self._kept(self._vocabulary_folder(tokenizer, size), kind.file_name, learn)
            )
            # Asking for the lowered size outright must give the same vocabulary.
            exact = learned if len(learned) == size else self.vocabulary(tokenizer, len(learned))
            self._vocabularies[tokenizer, size] = exact
        return self._vocabularies[tokenizer, size]

    def length_ratio(self, settings: Settings) -> int:
        if (key := (settings.tokenizer, settings.vocab_size)) not in self._length_ratios:
            sample = self.pairs("train").spread(_MEASURED_PAIRS)
            tokens = TokenPairs.encode(self.vocabulary(*key), sample.source, sample.target)
            self._length_ratios[key] = tokens.length_ratio()
        return self._length_ratios[key]

    def for_trial(self, settings: Settings) -> TrialData:
        vocabulary = self.vocabulary(settings.tokenizer, settings.vocab_size)

        def encode() -> bytes:
            arrays: dict[str, Any] = {}
            for side, lines in self.pairs("train").sides.items():
                encoded = Sentences.encode(vocabulary, lines)
                arrays |= {f"{side}.{name}": array for name, array in vars(encoded).items()}
            return bytes(safetensors.numpy.save(arrays))

        folder = self._vocabulary_folder(settings.tokenizer, len(vocabulary))
        arrays = safetensors.numpy.load(self._kept(folder, "train.safetensors", encode))
        source, target = (
            Sentences(np.asarray(arrays[f"{side}.tokens"]), np.asarray(arrays[f"{side}.starts"]))
            for side in ("source", "target")
        )
        return TrialData(
            vocabulary.model,
            TokenPairs(source, target),
            self.pairs("valid"),
            self.pairs("test"),
            self.pairs("aligned") if self.info.links_kind else None,
            self.links(),
            self.info.bleu_tokenizer,
            {name: self.pairs(name) for name in self.info.tests},
        )

    def add_baseline(self, run: Run) -> str:
        """Scores one output of another system, and returns the key that it is kept under."""

        def score() -> bytes:
            outputs = Outputs(hypotheses=run)
            for name, lines in run.items():
                scores = score_set(lines, self.pairs(name), self.info.bleu_tokenizer)
                outputs.add_statistics(name, scores)
            return outputs.to_bytes()

        key = digest_of({name: text_digest(lines) for name, lines in run.items()}, self.info.digest)
        self._kept(f"baselines/{key}", "outputs.parquet", score)
        return key

    def baseline(self, key: str) -> Outputs:
        return Outputs.from_bytes(self._first_in(f"baselines/{key}"), texts=False)

    def _text_folder(self, name: str) -> str:
        return f"texts/{self.info.texts[name]}"

    def _vocabulary_folder(self, tokenizer: str, size: int) -> str:
        mark = "-reserved" if meets_reserved(tokenizer, self.info.reserved) else ""
        return f"vocabularies/{self.info.vocabulary_digest}-{tokenizer}-{size}{mark}"

    def _lines(self, name: str) -> list[str]:
        return _unpack(self._first_in(self._text_folder(name)))

    def _first_path(self, folder: str) -> str:
        entries = self.files.entries(folder)
        return entries[0].path if entries else f"{folder}/"

    def _first_in(self, folder: str) -> bytes:
        try:
            return self.files.get(self._first_path(folder))
        except DamagedFile as error:
            raise error.with_advice() from None

    def _align(self) -> bytes:
        log.info("Making silver links for the validation set with eflomal.")
        return _pack([*map(str, silver.silver_links(self.pairs("train"), self.pairs("valid")))])

    def _kept(self, folder: str, kind: str, make: Callable[[], bytes]) -> bytes:
        for entry in self.files.entries(folder, kind):
            try:
                return self.files.get(entry.path)
            except DamagedFile as error:
                log.warning("%s. It is made again.", error)
                self.files.delete(entry.path)
        self.files.put(folder, kind, make())
        # Where two drivers made it at once, both go on with the same one.
        return self.files.get(self.files.entries(folder, kind)[0].path)


def _pack(lines: list[str]) -> bytes:
    return gzip.compress("".join(f"{line}\n" for line in lines).encode(), 3, mtime=0)


def _unpack(content: bytes) -> list[str]:
    return gzip.decompress(content).decode().split("\n")[:-1]


def _parse_links(line: str) -> Links:
    marks = {(int(i), int(j)): mark for i, mark, j in re.findall(r"(\d+)([-?])(\d+)", line)}
    return Links(frozenset(link for link in marks if marks[link] == "-"), frozenset(marks))
