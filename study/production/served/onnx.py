"""Translates with ONNX Runtime.

python translate.py < input.txt > output.txt

from translate import Translator
print(list(Translator().translate(["A sentence."])))
"""

import os
from itertools import count
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from study.data.tokenizer import END, PAD, START
from study.production.served.text import Hypothesis, TextTranslator

TOKENS_TIMES_BEAM = 4096  # source tokens in a batch, for all hypotheses together
LEAST_LIVE_SHARE = 0.8  # below it, ended sentences are dropped, which copies the others
# For each step: its hypotheses' parents and tokens, and where each parent attended.
History = list[tuple[list[int], list[int], list[int]]]


class Translator(TextTranslator):
    def load(self, folder: Path, threads: int) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 3
        self._encoder, self._decoder = (
            onnxruntime.InferenceSession(folder / name, options, ["CPUExecutionProvider"])
            for name in ("encoder.onnx", "decoder.onnx")
        )
        self._parts = [output.name for output in self._encoder.get_outputs()]
        self._states = [name for name in self._parts if name.startswith("state")]
        self._of_sentences = ["source", *(n for n in self._parts if n.startswith("memory"))]

    def search(self, sources: list[list[int]], limits: list[int]) -> list[Hypothesis]:
        hypotheses: list[Hypothesis] = []
        while (first := len(hypotheses)) < len(sources):
            last, room = first + 1, TOKENS_TIMES_BEAM // self.beam_size
            while last < len(sources) and (last + 1 - first) * len(sources[last]) <= room:
                last += 1
            hypotheses += self._beam_search(sources[first:last], limits[first:last])
        return hypotheses

    def _beam_search(self, sources: list[list[int]], limits: list[int]) -> list[Hypothesis]:
        """A hypothesis that ends leaves the beam. Scores are over a power of the length."""
        batch = len(sources)
        source = np.array([each + [PAD] * (len(sources[-1]) - len(each)) for each in sources])
        inputs = dict(zip(self._parts, self._encoder.run(None, {"source": source}), strict=True))
        inputs |= {"source": source, "beam": np.zeros(self.beam_size, np.float32)}
        room, best_scores = np.full(batch, self.beam_size), [-np.inf] * batch
        best: list[Hypothesis] = [[]] * batch
        # A row for each live hypothesis, in the order of the sentences.
        held = sentences = parents = np.arange(batch)  # `inputs` holds the memory of these
        tokens, scores = np.full(batch, START), np.zeros(batch, np.float32)
        history: History = []
        for step in count():
            ranks = _ranks(sentences)
            if len(live := sentences[ranks == 0]) < LEAST_LIVE_SHARE * len(held):
                places, held = held.searchsorted(live), live
                inputs |= {name: inputs[name][places] for name in self._of_sentences}
            grid = np.zeros((len(held), ranks.max() + 1), np.float32)
            slots = held.searchsorted(sentences) * grid.shape[1] + ranks
            inputs.update(
                tokens=tokens, step=np.array([step]), parents=parents, grid=grid, slots=slots
            )
            gains, tokens, end_gains, attended, *state = self._decoder.run(None, inputs)
            inputs.update(zip(self._states, state, strict=True))
            if step >= limits[0]:
                must_end = np.array(limits)[sentences] <= step
                gains[must_end] = -np.inf
                gains[must_end, 0], tokens[must_end, 0] = end_gains[must_end], END
            size = gains.shape[1]
            scores, sentences = (scores[:, None] + gains).ravel(), sentences.repeat(size)
            order = np.lexsort((-scores, sentences))
            kept = order[(_ranks(sentences) < room[sentences]) & (scores[order] > -np.inf)]
            has_ended = tokens.take(kept) == END
            for candidate in kept[has_ended].tolist():
                sentence, score = sentences[candidate], float(scores[candidate])
                score /= (step + 1) ** self.rules["length_penalty"]
                room[sentence] -= 1
                if score > best_scores[sentence]:
                    best_scores[sentence] = score
                    best[sentence] = _trace_back(history, candidate // size)
            if not len(kept := kept[~has_ended]):
                break
            parents, tokens = kept // size, tokens.take(kept)
            scores, sentences = scores[kept], sentences[kept]
            history.append((parents.tolist(), tokens.tolist(), attended.tolist()))
        return best


def _ranks(sentences: NDArray[np.int64]) -> NDArray[np.int64]:
    """Each row's place among those of its sentence."""
    return np.arange(len(sentences)) - sentences.searchsorted(sentences)


def _trace_back(history: History, row: int) -> Hypothesis:
    path = []
    for parents, tokens, attended in reversed(history):
        path.append((tokens[row], attended[parents[row]]))
        row = parents[row]
    return path[::-1]


if __name__ == "__main__":
    Translator.main()
