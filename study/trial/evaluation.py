"""Every score of one set of weights, apart from its latency."""

from importlib.metadata import PackageNotFoundError, version

import numpy as np

from study.data.links.files import Links
from study.data.pairs import Pairs
from study.data.tokenizer import Vocabulary
from study.data.tokens import TokenPairs
from study.metrics import aggregate, alignment
from study.metrics.translation import Scored, score_set
from study.nmt import devices
from study.nmt.decoding.forced import attention_weights, negative_log_likelihoods
from study.nmt.decoding.translation import Search, translate
from study.nmt.models.interface import Model
from study.prepare.inputs import EvaluationData
from study.store.outputs import Outputs
from study.trial.links import Aligner, links_by_metric

_MAPS = 3


class Evaluation:
    def __init__(
        self,
        model: Model,
        vocabulary: Vocabulary,
        search: Search,
        data: EvaluationData,
        reverse: Aligner | None = None,
    ) -> None:
        self._reverse = reverse
        self._model, self._vocabulary, self._search, self._data = model, vocabulary, search, data
        self.metrics = {"parameters": float(sum(weight.numel() for weight in model.parameters()))}
        self.cut_lines = 0
        self.details = {"versions": _versions()}
        self.outputs = Outputs()
        for split in ("valid", "test"):
            for name, scored in self._translate(split).items():
                self.metrics[f"{split}_{name}"] = scored.score
                self.details[f"{name}_signature"] = scored.signature
        self.set_scores = {
            split: {name: scored.score for name, scored in self._translate(split).items()}
            for split in data.sets
            if split not in ("valid", "test")
        }
        self._force_validation(valid := data.sets["valid"])
        if model.has_attention and data.aligned and data.links:
            self._align(data.aligned, data.links)
        if model.has_attention:
            self._draw_maps(data.aligned or valid)

    def _translate(self, split: str) -> dict[str, Scored]:
        pairs = self._data.sets[split]
        translations = [*translate([self._model], self._vocabulary, pairs.source, self._search)]
        hypotheses = self.outputs.hypotheses[split] = [each.text for each in translations]
        self.cut_lines += sum(each.is_cut for each in translations)
        scores = score_set(hypotheses, pairs, self._data.bleu_tokenizer)
        self.outputs.add_statistics(split, scores)
        return scores

    def _force_validation(self, valid: Pairs) -> None:
        pairs = TokenPairs.encode(self._vocabulary, valid.source, valid.target)
        likelihoods = negative_log_likelihoods(self._model, pairs)
        statistics = np.column_stack([likelihoods, pairs.target.lengths])
        self.outputs.statistics["valid_perplexity"] = statistics
        self.metrics["valid_perplexity"] = float(aggregate.perplexity(statistics.sum(0)))
        if self._model.has_attention:
            weights = attention_weights(self._model, pairs)
            entropy, coverage = alignment.entropy_and_coverage(weights)
            self.metrics |= {"attention_entropy": entropy, "source_coverage": coverage}

    def _align(self, pairs: Pairs, links: list[Links]) -> None:
        by_pair = [*links_by_metric((self._model, self._vocabulary), self._reverse, pairs)]
        for name in by_pair[0]:
            scores = alignment.score_links([each[name] for each in by_pair], links)
            self.metrics[name] = scores.aer
            self.metrics[f"{name}_precision"] = scores.precision
            self.metrics[f"{name}_recall"] = scores.recall
            self.outputs.statistics[name] = np.array(scores.statistics, float)
        diagonal = [*map(alignment.diagonal_links, pairs.source, pairs.target)]
        self.metrics["aer_diagonal"] = alignment.score_links(diagonal, links).aer

    def _draw_maps(self, pairs: Pairs) -> None:
        """Of the same few pairs in every trial. Text without spaces is drawn token by token."""
        vocabulary = self._vocabulary
        sizes = [
            len(s) + len(t) if s and t else 0
            for s, t in zip(pairs.source, pairs.target, strict=True)
        ]
        rows = sorted(range(len(pairs)), key=lambda row: abs(sizes[row] - 100))[:_MAPS]
        for row in (row for row in rows if 0 < sizes[row] < 400):
            sides = pairs.source[row], pairs.target[row]
            words = [side.split() for side in sides]
            labels = words.copy()
            units = [vocabulary.word_numbers(side) for side in sides]
            for side, text in enumerate(sides):
                if " " not in text and not self._data.links:
                    labels[side] = [vocabulary.decode([t]) for t in vocabulary.encode([text])[0]]
                    units[side] = list(range(len(labels[side])))
            encoded = TokenPairs.encode(vocabulary, sides[:1], sides[1:])
            weights = alignment.word_weights(next(attention_weights(self._model, encoded)), *units)
            self.outputs.maps.append(
                {
                    "source": labels[0],
                    "target": labels[1],
                    "weights": weights.astype(float).round(2).tolist(),
                    "links": str(self._data.links[row]) if self._data.links else "",
                    **(self._own_links(pairs.select([row])) if labels == words else {}),
                }
            )

    def _own_links(self, pair: Pairs) -> dict[str, str]:
        (links,) = links_by_metric((self._model, self._vocabulary), self._reverse, pair)
        metric = "aer_symmetric" if self._reverse else "aer_posterior"
        return {"own_links": alignment.show_links(links[metric]), "own_metric": metric}


def _versions() -> str:
    versions = [f"torch {devices.torch_version()}"]
    for package in ("nmt-study", "sentencepiece", "sacrebleu"):
        try:
            versions.append(f"{package} {version(package)}")
        except PackageNotFoundError:  # a worker has our code without having installed it
            continue
    return ", ".join(versions)
