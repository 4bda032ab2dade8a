"""AER between two files of links, with a word on how they were read."""

import logging
from pathlib import Path
from typing import Any

from study.data.links.files import Reading, read_links
from study.data.pairs import Pairs
from study.metrics.alignment import LinkScores, score_links

log = logging.getLogger(__name__)
_FAR_BETTER = 0.1
Overrides = tuple[int | None, bool | None]  # the first index, and whether to swap the columns


def score_files(
    gold_path: Path,
    hypothesis_path: Path,
    pairs: Pairs | None,
    gold_overrides: Overrides,
    hypothesis_overrides: Overrides,
) -> dict[str, Any]:
    gold, hypothesis = read_links(gold_path), read_links(hypothesis_path)
    count = len(pairs) if pairs else gold.sentences
    if not pairs and (gold.lines or hypothesis.sentences) >= hypothesis.sentences > count:
        count = hypothesis.sentences  # the gold file's last sentences have no links

    def score(gold_reading: Reading, hypothesis_reading: Reading) -> LinkScores:
        hypotheses = [links.possible for links in hypothesis.read_as(hypothesis_reading, count)]
        return score_links(hypotheses, gold.read_as(gold_reading, count))

    used = gold.work_out(pairs, *gold_overrides), hypothesis.work_out(pairs, *hypothesis_overrides)
    log.info("Read %s as %s links, %s.", gold_path, gold.format, used[0])
    log.info("Read %s as %s links, %s.", hypothesis_path, hypothesis.format, used[1])
    scores = score(*used)
    others = [
        (Reading(gold_index, used[0].swapped), Reading(index, swapped))
        for gold_index in gold.first_indexes()
        for index in hypothesis.first_indexes()
        for swapped in (False, True)
    ]
    best = min(others, key=lambda readings: score(*readings).aer)
    if (lowest := score(*best).aer) < scores.aer - _FAR_BETTER:
        log.warning(
            "Another reading scores far better, AER %.3f. If it is the right one, give "
            "--gold-index %d --hypothesis-index %d %s.",
            *(lowest, best[0].first_index, best[1].first_index),
            "--swap-hypothesis" if best[1].swapped else "--no-swap-hypothesis",
        )
    return {
        "aer": scores.aer,
        "precision": scores.precision,
        "recall": scores.recall,
        "sentences": count,
        "gold_reading": str(used[0]),
        "hypothesis_reading": str(used[1]),
    }
