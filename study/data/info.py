"""What a study keeps of its corpus, and the digests that name it."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import combinations
from typing import Any, Literal

from pydantic import BaseModel

from study.data.mixture import Mixture, TextId
from study.errors import InputError
from study.spec.identity import digest_of
from study.spec.measures import AER_METRICS, ALIGNMENT_METHODS
from study.spec.mixtures import corpora_in

Side = Literal["source", "target"]


class ExportInfo(BaseModel):
    """An export that a study file names, and of which the store has a copy."""

    name: str  # as it is written there
    digest: str
    trial_id: str
    settings: dict[str, Any]
    length_ratio: int
    vocabulary: str  # its digest
    has_same_splits: bool = False  # whether it is known to be trained with this study's data
    # By corpus or set: the pairs or lines that its vocabulary cannot spell, and those looked at.
    unspelled: dict[str, tuple[int, int]] = {}


class Translated(BaseModel):
    """How a corpus gets its missing side."""

    given: TextId  # with the same lines on both sides
    given_side: Side
    model: ExportInfo
    unusable: int = 0  # blank or too long, and left out. It is known once they are made


class FurtherCorpus(BaseModel):
    text: TextId
    pairs: int
    dropped: dict[str, int]
    seen: dict[str, int]  # for each validation or test set, its sentences that are in this too
    copies: int
    in_pieces: list[str]
    translated: Translated | None = None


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
    tests: list[str]  # the names of the further test sets
    seen_in_validation: dict[str, int]
    empty_sources: dict[str, int]
    empty_references: dict[str, int]  # pairs with any
    copies: dict[str, int]  # pairs whose two sides are the same
    in_pieces: list[str]  # such as "train.source"
    short_references: dict[str, int]  # in the sets where most are
    reserved: list[str]  # what SentencePiece reserves, and the training text has
    has_joining_marks: bool  # such as an opening bracket, in the training text
    unnormalized: dict[str, list[str]]  # digests of a set's references, where not in NFC
    corpora: dict[str, FurtherCorpus] = {}
    parents: dict[str, ExportInfo] = {}  # those in `start_from`
    symmetrize: bool = False  # whether each config is also trained in the opposite direction

    @property
    def aer_metrics(self) -> tuple[str, ...]:
        if self.symmetrize:
            return AER_METRICS
        return ALIGNMENT_METHODS if self.links_kind else ()

    @property
    def test_sets(self) -> tuple[str, ...]:
        return "test", *self.tests

    @property
    def sets_seen_in_training(self) -> set[str]:
        counts = self.seen_in_training, *(corpus.seen for corpus in self.corpora.values())
        return {name for each in counts for name, count in each.items() if count}

    @property
    def drops_overlap(self) -> bool:
        counts = self.dropped, *(corpus.dropped for corpus in self.corpora.values())
        return any("overlap" in each for each in counts)

    @property
    def train(self) -> TextId:
        return self.texts["train.source"], self.texts["train.target"]

    @property
    def real_text(self) -> Mixture:
        """All that no model wrote. The vocabulary and the defaults follow from it."""
        return real_text(self.train, self.corpora)

    @property
    def teachers(self) -> list[ExportInfo]:
        return [each.translated.model for each in self.corpora.values() if each.translated]

    @property
    def exports(self) -> dict[str, ExportInfo]:
        return {teacher.name: teacher for teacher in self.teachers} | self.parents

    def mixture(self, train_on: str, train_pairs: int | str) -> Mixture:
        times = Counter[TextId]()
        for name, count in corpora_in(train_on).items():
            times[self.train if name == "train" else self.corpora[name].text] += count
        is_whole = isinstance(train_pairs, str) or train_pairs >= sum(map(self._pairs_read, times))
        return Mixture.of(times, None if is_whole else int(train_pairs))

    def _pairs_read(self, text: TextId) -> int:
        return next((c.pairs for c in self.corpora.values() if c.text == text), self.pairs["train"])

    def translated(self, text: TextId) -> Translated | None:
        return next((c.translated for c in self.corpora.values() if c.text == text), None)

    def size(self, text: TextId) -> int:
        translated = self.translated(text)
        return self._pairs_read(text) - (translated.unusable if translated else 0)

    def pairs_in(self, mixture: Mixture) -> int:
        """Each counts once, however often an epoch sees it."""
        whole = sum(map(self.size, mixture.texts))
        return min(whole, mixture.sample or whole)

    def epoch_pairs(self, mixture: Mixture) -> dict[TextId, float]:
        """About how many of each text an epoch has."""
        share = self.pairs_in(mixture) / sum(map(self.size, mixture.texts))
        parts = zip(mixture.texts, mixture.times, strict=True)
        return {text: share * times * self.size(text) for text, times in parts}

    def sides(self, split: str) -> list[str]:
        """The digests of its source, and then of each reference."""
        return [digest for name, digest in self.texts.items() if name.startswith(f"{split}.")]

    def training_digest(self, train: TextId, is_reverse: bool = False) -> str:
        """Of all the text that shapes weights. Validation does, by choosing the checkpoint."""
        valid = self.sides("valid")[:2]
        return digest_of(digest_of(*train), valid[::-1] if is_reverse else valid)

    def data_digest(self, train: TextId) -> str:
        """Of all that a trial on this training text reads."""
        texts = self.texts | {"train.source": train[0], "train.target": train[1]}
        return digest_of(texts, self.links_kind, self.bleu_tokenizer)

    def check_poolable(self, sets: Sequence[str]) -> None:
        for first, second in combinations(sets, 2):
            if self.texts[f"{first}.source"] == self.texts[f"{second}.source"]:
                raise InputError(
                    f"the sets '{first}' and '{second}' have the same sentences, which pooling "
                    "would count twice. Keep one, and give it both references if they differ."
                )

    def shares_training(self, other: "CorpusInfo") -> bool:
        own, others = (each.training_digest(each.real_text.id) for each in (self, other))
        return own == others

    @cached_property
    def validation_digest(self) -> str:
        """Of all that shapes the scores by which configs are chosen."""
        texts = {n: text for n, text in self.texts.items() if n.split(".")[0] not in self.test_sets}
        return digest_of(texts, self.links_kind, self.bleu_tokenizer, *self._further_inputs)

    @cached_property
    def digest(self) -> str:
        own = self.data_digest(self.train)
        return digest_of(own, *self._further_inputs) if self._further_inputs else own

    @property
    def _further_inputs(self) -> list[object]:
        corpora = [(name, *corpus.text) for name, corpus in self.corpora.items()]
        parents = [(parent.name, parent.digest) for parent in self.parents.values()]
        return [*sorted(corpora), *sorted(parents), *(["symmetrize"] if self.symmetrize else [])]


def real_text(train: TextId, corpora: dict[str, FurtherCorpus]) -> Mixture:
    further = (corpus.text for corpus in corpora.values() if not corpus.translated)
    return Mixture.of(dict.fromkeys([train, *further], 1))
