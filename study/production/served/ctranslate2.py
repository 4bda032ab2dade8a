"""Translates with CTranslate2.

python translate.py < input.txt > output.txt

from translate import Translator
print(list(Translator().translate(["A sentence."])))
"""

import os
from itertools import groupby
from pathlib import Path

import ctranslate2

from study.data.tokenizer import PAD, START
from study.production.served.text import Hypothesis, TextTranslator


class Translator(TextTranslator):
    def load(self, folder: Path, threads: int) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        # Its own default is four threads.
        self._model = ctranslate2.Translator(str(folder), intra_threads=threads or cores or 1)
        self._numbers = {piece: number for number, piece in enumerate(self.vocabulary.pieces)}

    def search(self, sources: list[list[int]], limits: list[int]) -> list[Hypothesis]:
        hypotheses: list[Hypothesis] = []
        pieces = self.vocabulary.pieces
        # A call has one limit, so it gets the sources of one length.
        for limit, group in groupby(zip(limits, sources, strict=True), key=lambda pair: pair[0]):
            results = self._model.translate_batch(
                [[pieces[token] for token in source] for _, source in group],
                beam_size=self.beam_size,
                length_penalty=self.rules["length_penalty"],
                max_batch_size=64,
                max_input_length=0,
                max_decoding_length=limit,
                min_decoding_length=0,
                disable_unk=not self.vocabulary.writes_unknown,
                suppress_sequences=[[pieces[PAD]], [pieces[START]]],
            )
            hypotheses += (
                [(self._numbers[piece], 0) for piece in r.hypotheses[0]] for r in results
            )
        return hypotheses


if __name__ == "__main__":
    Translator.main()
