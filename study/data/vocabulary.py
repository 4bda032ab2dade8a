"""Text to tokens and back: one vocabulary for both languages, learned from training text."""

import io
import json
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence

import sentencepiece

from study.data.languages import UNSPACED
from study.errors import InputError

PAD, UNKNOWN, START, END = range(4)
_SPECIALS = ["<pad>", "<unk>", "<s>", "</s>"]
_SPACE = "▁"
# Not "<unk>", which BLEU's tokenizer would count as three wrong words.
_UNKNOWN_WORD = _SPACE + "UNK"
_MOST_LINES = 1_000_000
# Runs of letters with their combining marks, or any other single character.
WORD_PARTS = re.compile(rf"[{UNSPACED}]|(?:[^\W{UNSPACED}]|[\u0300-\u036f\u0900-\u0dff])+|\S")


class Vocabulary(ABC):
    """`model` is all that is needed to load it again."""

    file_name: str
    writes_unknown: bool

    def __init__(self, model: bytes, pieces: list[str]) -> None:
        self.model = model
        self.pieces = pieces

    def __len__(self) -> int:
        return len(self.pieces)

    @abstractmethod
    def encode(self, lines: Sequence[str]) -> list[list[int]]:
        """Token numbers, without an end mark."""

    def word_numbers(self, line: str) -> list[int]:
        """For each token of `line`, which of its space-separated words it belongs to."""
        return [number for number, word in enumerate(self.encode(line.split())) for _ in word]

    def decode(self, tokens: Sequence[int], stand_ins: Sequence[str] = ()) -> str:
        """Detokenized text. An unknown token is written as the stand-in at its place, if any."""
        pieces = [self.pieces[token] for token in tokens]
        for place, token in enumerate(tokens):
            if token == UNKNOWN:
                pieces[place] = _SPACE + stand_ins[place] if stand_ins else _UNKNOWN_WORD
        return " ".join("".join(pieces).replace(_SPACE, " ").split())


class Subwords(Vocabulary):
    file_name = "tokenizer.model"
    writes_unknown = False

    def __init__(self, model: bytes) -> None:
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=model)
        super().__init__(model, self._processor.id_to_piece(list(range(len(self._processor)))))

    def encode(self, lines: Sequence[str]) -> list[list[int]]:
        return list(self._processor.encode(list(lines), num_threads=1))


class Words(Vocabulary):
    """Whole words, apart from their punctuation. SentencePiece would keep "dog." as a word."""

    file_name = "tokenizer.json"
    writes_unknown = True

    def __init__(self, model: bytes) -> None:
        super().__init__(model, json.loads(model))
        self._numbers = {piece: number for number, piece in enumerate(self.pieces)}

    def encode(self, lines: Sequence[str]) -> list[list[int]]:
        return [[self._numbers.get(word, UNKNOWN) for word in split_words(line)] for line in lines]


def split_words(line: str) -> list[str]:
    """Words and punctuation, each marked if a space stood before it."""
    return [
        part if place else _SPACE + part
        for word in line.split()
        for place, part in enumerate(WORD_PARTS.findall(word))
    ]


def vocabulary_class(tokenizer: str) -> type[Words] | type[Subwords]:
    return Words if tokenizer == "word" else Subwords


def least_size(tokenizer: str, lines: Sequence[str]) -> int:
    """The smallest vocabulary that works: subwords need a token for every character."""
    if tokenizer == "word":
        return len(_SPECIALS) + 1
    characters = {_SPACE}
    for line in _sample(lines):
        characters.update(line)
    return len(_SPECIALS) + len(characters - {" "})


def learn_vocabulary(tokenizer: str, size: int, lines: Sequence[str]) -> Vocabulary:
    """A vocabulary of `size` tokens, or fewer if the text has no more."""
    if size < (least := least_size(tokenizer, lines)):
        raise InputError(
            f"vocab_size {size} is too small for this corpus. The least that works is {least}."
        )
    if tokenizer == "word":
        counts = Counter(word for line in lines for word in split_words(line))
        words = sorted(counts, key=lambda word: (-counts[word], word))
        return Words(json.dumps((_SPECIALS + words)[:size], ensure_ascii=False).encode())
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(_sample(lines)),
        model_writer=model,
        model_type=tokenizer,
        vocab_size=size,
        hard_vocab_limit=False,
        character_coverage=1.0,
        max_sentence_length=1 << 22,
        # The default would rewrite full-width punctuation, which then never matches a reference.
        normalization_rule_name="identity",
        pad_id=PAD,
        unk_id=UNKNOWN,
        bos_id=START,
        eos_id=END,
        num_threads=1,  # so that every machine learns the same pieces
        minloglevel=2,
    )
    return Subwords(model.getvalue())


def _sample(lines: Sequence[str]) -> Sequence[str]:
    return lines[:: -(-len(lines) // _MOST_LINES)]
