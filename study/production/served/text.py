"""Lines of text to tokens and back, and the command line, for `translate.py`."""

import argparse
import json
import os
import queue
import re
import sys
import threading
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import sentencepiece

PAD, UNKNOWN, START, END = range(4)
SPACE = "▁"
LINES_AT_ONCE = 1024
# Each token of a translation, with the source position that it attended to most.
Hypothesis = list[tuple[int, int]]


class TextTranslator:
    """A subclass loads a model, and searches for the translations of tokens."""

    def __init__(
        self,
        folder: str | os.PathLike[str] = Path(__file__).parent,
        beam_size: int | None = None,
        threads: int = 0,
    ) -> None:
        """0 threads leaves their number to the runtime."""
        folder = Path(folder)
        self.rules = json.loads((folder / "decoding.json").read_bytes())
        if self.rules["word_pattern"]:
            self.pieces = json.loads((folder / "tokenizer.json").read_bytes())
        else:
            model = (folder / "tokenizer.model").read_bytes()
            self._subwords = sentencepiece.SentencePieceProcessor(model_proto=model)
            self.pieces = self._subwords.id_to_piece(list(range(len(self._subwords))))
        self.numbers = {piece: number for number, piece in enumerate(self.pieces)}
        self.beam_size = self.rules["beam_size"] if beam_size is None else beam_size
        if self.beam_size < 1:
            raise ValueError("the beam size must be 1 or more.")
        self.load(folder, threads)

    def load(self, folder: Path, threads: int) -> None:
        raise NotImplementedError

    def search(self, sources: list[list[int]], limits: list[int]) -> list[Hypothesis]:
        """The sources are in order of length. Each limit is the most tokens in a translation."""
        raise NotImplementedError

    def translate(self, lines: Iterable[str]) -> Iterator[str]:
        """One translation for each line, blank for blank. It reads up to 1,024 lines ahead."""
        if isinstance(lines, str):
            raise TypeError("translate takes lines, not one string. Write translate([text]).")
        tidied = (unicodedata.normalize("NFC", line.replace("\ufeff", "")) for line in lines)
        while chunk := [" ".join(line.split()) for line in islice(tidied, LINES_AT_ONCE)]:
            sources = [self._encode(line) for line in chunk]
            rows = sorted((r for r in range(len(chunk)) if chunk[r]), key=lambda r: len(sources[r]))
            ratio, extra = self.rules["length_ratio"], self.rules["length_extra"]
            most = self.rules["most_output_tokens"]
            limits = [min(int(ratio * len(sources[row]) + extra), most) for row in rows]
            best = dict(zip(rows, self.search([sources[r] for r in rows], limits), strict=True))
            for row in (r for r, limit in zip(rows, limits, strict=True) if len(best[r]) >= limit):
                _warn(f"The translation of '{chunk[row]:.40}' was cut at the limit of length.")
            yield from (self._decode(best.get(row, []), line) for row, line in enumerate(chunk))

    def _words(self, line: str) -> list[str]:
        parts = (re.findall(self.rules["word_pattern"], word) for word in line.split())
        return [part if n else SPACE + part for word in parts for n, part in enumerate(word)]

    def _encode(self, line: str) -> list[int]:
        line = line.replace(SPACE, self.rules["escaped_space"] or SPACE)
        if self.rules["word_pattern"]:
            tokens = [self.numbers.get(word, UNKNOWN) for word in self._words(line)]
        else:
            tokens = self._subwords.encode(line)
        if len(tokens) > (most := self.rules["most_tokens"] - 1):
            _warn(f"Only the first {most} tokens of '{line:.40}...' are translated.")
        return [*tokens[:most], END]

    def _decode(self, hypothesis: Hypothesis, line: str) -> str:
        words = self._words(line) if self.rules["replace_unknown"] else []
        pieces, before = [], ""
        for token, at in hypothesis:
            piece = self.pieces[token] if token != UNKNOWN else SPACE + "UNK"
            if token == UNKNOWN and words:
                always, as_in_source = (re.search(end, before) for end in self.rules["joins"])
                piece = words[at] if always or as_in_source else SPACE + words[at]
                piece = piece.removeprefix(SPACE) if always else piece
            pieces.append(piece)
            before = self.pieces[token]
        text = "".join(pieces).replace(SPACE, " ")
        return " ".join(text.replace(self.rules["escaped_space"] or SPACE, SPACE).split())

    @classmethod
    def main(cls) -> None:
        parser = argparse.ArgumentParser(description="Translate standard input, line for line.")
        parser.add_argument("--beam-size", type=int, help="By default, the model's own.")
        parser.add_argument("--threads", type=int, default=0, help="By default, all cores.")
        try:
            translator = cls(**vars(parser.parse_args()))
            for lines in _arriving_lines():
                sys.stdout.buffer.writelines(f"{t}\n".encode() for t in translator.translate(lines))
                sys.stdout.buffer.flush()
        except BrokenPipeError:  # the reader has seen enough
            os._exit(1)
        except ValueError as error:
            print(f"Error: {error}", file=sys.stderr, flush=True)
            os._exit(2)


def _warn(text: str) -> None:
    print(f"Warning: {text}", file=sys.stderr)


def _arriving_lines() -> Iterator[list[str]]:
    """As many as have come whenever the input pauses, so that it can be a dialogue."""
    arrived: queue.Queue[bytes] = queue.Queue(LINES_AT_ONCE)

    def read() -> None:
        for line in sys.stdin.buffer if sys.stdin else ():
            arrived.put(line)
        arrived.put(b"")

    threading.Thread(target=read, daemon=True).start()
    waiting: list[str] = []
    number = 0
    while True:
        try:
            line = arrived.get(timeout=0.005 if waiting else None)
        except queue.Empty:
            yield waiting
            waiting = []
            continue
        number += 1
        try:
            waiting += [line.decode()] if line else []
        except UnicodeDecodeError:
            yield waiting
            raise ValueError(f"line {number} is not text in UTF-8. Convert it to that.") from None
        if not line or len(waiting) == LINES_AT_ONCE:
            yield waiting
            waiting = []
        if not line:
            return
