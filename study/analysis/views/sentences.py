"""What can be said sentence by sentence."""

import numpy as np

from study.analysis.results import Config, Results
from study.data.languages import word_count
from study.metrics import aggregate

_LENGTH_BINS = 5
_EXAMPLES_EACH = 3


def bleu_by_length(results: Results, config: Config) -> dict[str, float]:
    """Test BLEU, averaged over seeds, in about equally full bins of source length."""
    lengths = np.array([*map(word_count, results.reader.pairs("test").source)])
    cuts = np.unique(
        np.quantile(lengths, np.linspace(0, 1, _LENGTH_BINS + 1)[1:-1], method="lower")
    )
    bins = np.searchsorted(cuts, lengths)
    statistics = np.stack([results.reader.statistics(r)["test_bleu"] for r in config.trials])
    return {
        "–".join(map(str, np.unique([lengths[inside].min(), lengths[inside].max()]))): float(
            aggregate.bleu(statistics[:, inside].sum(1)).mean()
        )
        for inside in (bins == number for number in np.unique(bins))
    }


def differing_most(
    results: Results, first: Config, second: Config
) -> list[tuple[list[str], float]]:
    """Validation sentences, those where each config is furthest ahead in its first seed.

    Each has its source, its reference and the two translations, and their difference in chrF.
    """
    reader, records = results.reader, (first.trials[0], second.trials[0])
    valid = reader.pairs("valid")
    scores = [aggregate.chrf(reader.statistics(record)["valid_chrf"]) for record in records]
    gaps = scores[0] - scores[1]
    order = np.argsort(-gaps, kind="stable").tolist()
    texts = [reader.translations(record).hypotheses["valid"] for record in records]
    return [
        ([valid.source[row], valid.target[row], texts[0][row], texts[1][row]], float(gaps[row]))
        for row in dict.fromkeys(order[:_EXAMPLES_EACH] + order[-_EXAMPLES_EACH:])
        if gaps[row]
    ]
