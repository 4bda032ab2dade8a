"""Lines of text to tokens and back, and the command line, for `translate.py`."""

import argparse
import hashlib
import json
import os
import sys
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from study.data.tokenizer import END, vocabulary_class
from study.lines import LINES_AT_ONCE, LONGEST_LINE, answer_input, tidy

# Each token of a translation, with the source position that it attended to most.
Hypothesis = list[tuple[int, int]]
_FREE_TO_EDIT = (".md", ".py", ".txt", ".yaml")


def check_files(folder: Path) -> None:
    """A runtime loads damaged weights without complaint, and writes other lines."""
    try:
        checksums = json.loads((folder / "settings.json").read_bytes())["sha256"]
    except (ValueError, KeyError, TypeError):
        raise ValueError(f"{folder / 'settings.json'} is damaged. Export it again.") from None
    for name in (name for name in checksums if not name.endswith(_FREE_TO_EDIT)):
        if hashlib.sha256((folder / name).read_bytes()).hexdigest() != checksums[name]:
            raise ValueError(f"{folder / name} is damaged or was changed. Export it again.")


def about_translation(source: str, translation: str, is_cut: bool) -> str | None:
    if source and not translation.strip():
        return f"The translation of '{source:.40}' is blank."
    return f"The translation of '{source:.40}' was cut at the limit of length." if is_cut else None


class TextTranslator:
    """A subclass loads a model, and searches for the translations of tokens."""

    def __init__(
        self,
        folder: str | os.PathLike[str] = Path(__file__).parent,
        beam_size: int | None = None,
        threads: int = 0,
    ) -> None:
        """0 threads takes all cores."""
        folder = Path(folder)
        check_files(folder)
        self.rules = self.read_rules(folder)
        kind = vocabulary_class(self.rules["tokenizer"])
        self.vocabulary = kind((folder / kind.file_name).read_bytes())
        self.beam_size = self.rules["beam_size"] if beam_size is None else beam_size
        if self.beam_size < 1:
            raise ValueError("the beam size must be 1 or more.")
        self.load(folder, threads)

    def read_rules(self, folder: Path) -> Any:
        return json.loads((folder / "decoding.json").read_bytes())

    def warn(self, text: str) -> None:
        print(f"Warning: {text}", file=sys.stderr)

    def load(self, folder: Path, threads: int) -> None:
        raise NotImplementedError

    def search(self, sources: list[list[int]], limits: list[int]) -> list[Hypothesis]:
        """The sources are in order of length. Each limit is the most tokens in a translation."""
        raise NotImplementedError

    def translate(self, lines: Iterable[str]) -> Iterator[str]:
        """One translation for each line, blank for blank. It reads up to 1,024 lines ahead."""
        if isinstance(lines, str):
            raise TypeError("translate takes lines, not one string. Write translate([text]).")
        tidied = (tidy(line[:LONGEST_LINE]) for line in lines)
        while chunk := [*islice(tidied, LINES_AT_ONCE)]:
            sources = [self._encode(line) for line in chunk]
            rows = sorted((r for r in range(len(chunk)) if chunk[r]), key=lambda r: len(sources[r]))
            ratio, extra = self.rules["length_ratio"], self.rules["length_extra"]
            most = self.rules["most_output_tokens"]
            limits = [min(int(ratio * len(sources[row]) + extra), most) for row in rows]
            best = dict(zip(rows, self.search([sources[r] for r in rows], limits), strict=True))
            texts = [self._decode(best.get(row, []), line) for row, line in enumerate(chunk)]
            for row, limit in zip(rows, limits, strict=True):
                if doubt := about_translation(chunk[row], texts[row], len(best[row]) >= limit):
                    self.warn(doubt)
            yield from texts

    def _encode(self, line: str) -> list[int]:
        (tokens,) = self.vocabulary.encode([line])
        if len(tokens) > (most := self.rules["most_tokens"] - 1):
            self.warn(f"Only the first {most} tokens of '{line:.40}...' are translated.")
        return [*tokens[:most], END]

    def _decode(self, hypothesis: Hypothesis, line: str) -> str:
        attended = [position for _, position in hypothesis]
        replaces = self.rules["replace_unknown"]
        stand_ins = self.vocabulary.stand_ins(line, attended) if replaces else []
        return self.vocabulary.decode([token for token, _ in hypothesis], stand_ins)

    @classmethod
    def main(cls) -> None:
        parser = argparse.ArgumentParser(description="Translate standard input, line for line.")
        parser.add_argument("--beam-size", type=int, help="By default, the model's own.")
        parser.add_argument("--threads", type=int, default=0, help="By default, all cores.")
        try:
            answer_input(cls(**vars(parser.parse_args())).translate, pause=0.005)
        except BrokenPipeError:  # the reader has seen enough
            os._exit(1)
        except (ValueError, OSError) as error:
            print(f"Error: {error}", file=sys.stderr, flush=True)
            os._exit(2 if isinstance(error, (ValueError, FileNotFoundError)) else 1)
