"""Text to tokens and back. Exports carry this file's text, so it imports nothing of ours."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence

import sentencepiece

PAD, UNKNOWN, START, END = range(4)
SPECIALS = ["<pad>", "<unk>", "<s>", "</s>"]
SPACE = "▁"
# Not "<unk>", which BLEU's tokenizer would count as three wrong words.
_UNKNOWN_WORD = SPACE + "UNK"
ESCAPED_SPACE = "\U0010fffd"  # a private character, which stands for a ▁ of the text itself
CHINESE_AND_JAPANESE, THAI = "\u3400-\u9fff\uf900-\ufaff\u3040-\u30ff", "\u0e00-\u0e7f"
UNSPACED = CHINESE_AND_JAPANESE + THAI
_OPENING, _QUOTES, _LINKING = r"[(\[{（「『„‚¿¡]", '["“«»‘]', rf"[-'’/@#$€£{UNSPACED}]"
# A copied word follows the first without a space, and the second if it had none in the source.
JOINS = f"{_OPENING}$", f"({SPACE}{_QUOTES}|{_LINKING})$"
JOINING = re.compile("|".join((_OPENING, _QUOTES, _LINKING)))
# Runs of letters with their combining marks, or any other single character.
WORD_PARTS = re.compile(rf"[{UNSPACED}]|(?:[^\W{UNSPACED}]|[\u0300-\u036f\u0900-\u0dff])+|\S")


class Vocabulary(ABC):
    """`model` is all that is needed to load it again."""

    file_name: str
    writes_unknown: bool

    def __init__(self, model: bytes, pieces: list[str]) -> None:
        self.model = model
        self.pieces = pieces
        self.escapes_space = any(ESCAPED_SPACE in piece for piece in pieces)

    def __len__(self) -> int:
        return len(self.pieces)

    def encode(self, lines: Sequence[str]) -> list[list[int]]:
        """Token numbers, without an end mark."""
        return self._encode([*map(escaped, lines)] if self.escapes_space else lines)

    @abstractmethod
    def _encode(self, lines: Sequence[str]) -> list[list[int]]: ...

    def word_numbers(self, line: str) -> list[int]:
        """For each token of `line`, which of its space-separated words it belongs to."""
        return [number for number, word in enumerate(self.encode(line.split())) for _ in word]

    def stand_ins(self, line: str, attended: Sequence[int]) -> list[str]:
        """The source word to copy for each of these positions.

        A state also holds its neighbours, so attention is often one off. A known word would need
        no copying, so an unknown one beside it is taken.
        """
        words, (tokens,) = split_words(line), self.encode([line])
        unknown = {place for place, token in enumerate(tokens) if token == UNKNOWN}
        near = (next((p for p in (at, at + 1, at - 1) if p in unknown), at) for at in attended)
        return [words[place] for place in near]

    def decode(self, tokens: Sequence[int], stand_ins: Sequence[str] = ()) -> str:
        """Detokenized text. An unknown token is written as the stand-in at its place, if any."""
        pieces = [self.pieces[token] for token in tokens]
        for place, token in enumerate(tokens):
            if token == UNKNOWN:
                before = self.pieces[tokens[place - 1]] if place else ""
                pieces[place] = _spaced(stand_ins[place], before) if stand_ins else _UNKNOWN_WORD
        return " ".join("".join(pieces).replace(SPACE, " ").replace(ESCAPED_SPACE, SPACE).split())


def escaped(line: str) -> str:
    return line.replace(SPACE, ESCAPED_SPACE)


def _spaced(word: str, before: str) -> str:
    if re.search(JOINS[0], before):
        return word.removeprefix(SPACE)
    return word if re.search(JOINS[1], before) else SPACE + word


class Subwords(Vocabulary):
    file_name = "tokenizer.model"
    writes_unknown = False

    def __init__(self, model: bytes) -> None:
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=model)
        super().__init__(model, self._processor.id_to_piece(list(range(len(self._processor)))))

    def _encode(self, lines: Sequence[str]) -> list[list[int]]:
        return list(self._processor.encode(list(lines), num_threads=1))


class Words(Vocabulary):
    """Whole words, apart from their punctuation. SentencePiece would keep "dog." as a word."""

    file_name = "tokenizer.json"
    writes_unknown = True

    def __init__(self, model: bytes) -> None:
        super().__init__(model, json.loads(model))
        self._numbers = {piece: number for number, piece in enumerate(self.pieces)}

    def _encode(self, lines: Sequence[str]) -> list[list[int]]:
        return [[self._numbers.get(word, UNKNOWN) for word in split_words(line)] for line in lines]


def split_words(line: str) -> list[str]:
    """Words and punctuation, each marked if a space stood before it."""
    return [
        part if place else SPACE + part
        for word in line.split()
        for place, part in enumerate(WORD_PARTS.findall(word))
    ]


def vocabulary_class(tokenizer: str) -> type[Words] | type[Subwords]:
    return Words if tokenizer == "word" else Subwords
