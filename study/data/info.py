"""What a study keeps of its corpus, and the digests that name it."""

from functools import cached_property
from typing import Literal

from pydantic import BaseModel

from study.spec.identity import digest_of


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
    # The first release recorded none of the following.
    seen_in_validation: dict[str, int] = {}
    copies: dict[str, int] = {}  # pairs whose two sides are the same
    in_pieces: list[str] = []  # such as "train.source"
    short_references: dict[str, int] = {}  # in the sets where most are
    reserved: list[str] = []  # what SentencePiece reserves, and the training text has
    has_joining_marks: bool = False  # such as an opening bracket, in the training text
    unnormalized: dict[str, list[str]] = {}  # digests of a set's references, where not in NFC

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
