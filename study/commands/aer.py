"""`study aer`"""

import logging
from pathlib import Path
from typing import Any

from study.commands import Outcome
from study.data.links.files import Reading, read_links
from study.data.readers.reading import read_two_files
from study.errors import InputError
from study.metrics.alignment import LinkScores, score_links

log = logging.getLogger(__name__)
_FAR_BETTER = 0.1


def aer(source: Path | None, target: Path | None, **given: Any) -> Outcome:
    """`given` has the gold file and the hypothesis, and how to read each."""
    if (source is None) != (target is None):
        raise InputError("give both --source and --target, or neither.")
    pairs = read_two_files(source, target) if source and target else None
    gold, hypothesis = read_links(given["gold"]), read_links(given["hypothesis"])
    count = len(pairs) if pairs else gold.sentences
    if not pairs and (gold.lines or hypothesis.sentences) >= hypothesis.sentences > count:
        count = hypothesis.sentences  # the gold file's last sentences have no links

    def score(gold_reading: Reading, hypothesis_reading: Reading) -> LinkScores:
        hypotheses = [links.possible for links in hypothesis.read_as(hypothesis_reading, count)]
        return score_links(hypotheses, gold.read_as(gold_reading, count))

    used = [
        file.work_out(pairs, given[f"{name}_index"], given[f"swap_{name}"])
        for name, file in (("gold", gold), ("hypothesis", hypothesis))
    ]
    log.info("Read %s as %s links, %s.", gold.path, gold.format, used[0])
    log.info("Read %s as %s links, %s.", hypothesis.path, hypothesis.format, used[1])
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
    data = {"aer": scores.aer, "precision": scores.precision, "recall": scores.recall}
    text = "AER {aer:.1%}, precision {precision:.1%}, recall {recall:.1%}".format(**data)
    readings = {"gold_reading": str(used[0]), "hypothesis_reading": str(used[1])}
    return Outcome({**data, "sentences": count, **readings}, text)
