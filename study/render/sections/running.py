"""The table of trials in progress."""

from collections.abc import Mapping

from study.render.document import Cell, Table
from study.store.records import Running, StudyRecord


def running_table(
    study: StudyRecord, labels: Mapping[str, str], running: Mapping[str, Running]
) -> Table:
    rows = []
    for trial_id, now in running.items():
        trial = study.trials[trial_id]
        numbers = now.epoch, now.loss, now.valid_greedy_bleu, now.valid_perplexity
        # A trial's end is not known until it has converged.
        is_open = study.configs[trial.config_id].settings.is_open_ended and now.share_done < 0.5
        direction = ", opposite direction" if now.is_reverse else ""
        rows.append(
            [
                Cell(f"{labels[trial.config_id]}, seed {trial.seed}{direction}"),
                Cell("–" if is_open else f"{now.share_done:.0%}", now.share_done),
                *(Cell("–" if number is None else f"{number:.2f}", number) for number in numbers),
            ]
        )
    return Table(["Running", "Done", "Epoch", "Loss", "Valid. BLEU", "Valid. perplexity"], rows)
