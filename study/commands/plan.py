"""`study plan`"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

from study.analysis.labels import config_labels, counted, show_duration
from study.commands import Outcome
from study.data.corpus import Corpus, read_corpus
from study.data.languages import word_count
from study.render.document import Cell, Table
from study.render.terminal import show_table
from study.spec.study_file import read_study_file
from study.store.store import Store
from study.sweep.plan import Plan
from study.sweep.planning import plan_study


def plan(path: Path, overrides: Sequence[str], location: str, measure: bool) -> Outcome:
    file = read_study_file(path, overrides)
    corpus = read_corpus(file)
    found = plan_study(file, corpus, Store(location, create=True), mend=False).plan
    to_come = found.study.trials_to_come
    left = len(found.tasks) - len(found.results) + to_come
    lines = [*_describe_data(corpus), "", *_describe_trials(found)]
    lines.append(f"{len(found.results):,} done, {counted(left, 'trial')} to run.")
    seconds = None if left else 0.0
    if left and measure:
        from study.sweep.estimate import estimate

        cost = estimate(found)
        seconds = cost.seconds
        lines.append(
            f"About {show_duration(seconds)} here, {cost.slots} at a time on {cost.device}: "
            f"{show_duration(cost.trial_seconds)} of trial time."
            + " Early stopping saves some of that."
            * (file.spec.design == "search")
        )
    data = {
        "name": file.spec.name,
        "trials": [
            {
                **task.model_dump(include={"trial_id", "config_id", "seed"}),
                "done": task.trial_id in found.results,
                "settings": task.settings.as_dict(),
            }
            for task in found.tasks.values()
        ],
        "trials_to_come": to_come,
        **{f"{split}_pairs": corpus.info.pairs[split] for split in ("train", "valid", "test")},
        "dropped": corpus.info.dropped,
        "seen_in_training": corpus.info.seen_in_training,
        "data_digest": corpus.info.digest,
        "estimated_seconds": seconds,
    }
    return Outcome(data, "\n".join(lines))


def _describe_data(corpus: Corpus) -> Iterator[str]:
    info = corpus.info
    name = "The synthetic toy corpus" if info.synthetic else f"{info.source} to {info.target}"
    yield f"{name}, scored with BLEU's tokenizer {info.bleu_tokenizer}."
    for split in ("train", "valid", "test"):
        sample = corpus.splits[split].spread(20_000)
        lengths = [[*map(word_count, side)] for side in (sample.source, sample.target)]
        shown = " and ".join(f"{median(side):g} (longest {max(side)})" for side in lengths)
        origin = ", split from the training file" * (split in info.held_out)
        yield f"  {split}: {info.pairs[split]:,} pairs{origin}; median words {shown}"
    yield "  dropped: {empty} with an empty side, {too_long} too long".format(**info.dropped)
    if info.links_kind:
        reading = f" ({info.links_reading})" * bool(info.links_reading)
        yield f"  links: {info.links_kind}, for {info.pairs['aligned']:,} pairs{reading}"
    shown_pairs = corpus.splits["train"].spread(3)
    for source, target in zip(shown_pairs.source, shown_pairs.target, strict=True):
        yield f"\n  {info.source}: {source:.200}\n  {info.target}: {target:.200}"


def _describe_trials(found: Plan) -> Iterator[str]:
    seeds: dict[str, list[str]] = {}
    for task in found.tasks.values():
        mark = " (done)" * (task.trial_id in found.results)
        seeds.setdefault(task.config_id, []).append(f"{task.seed}{mark}")
    labels = config_labels(found.study)
    rows = [
        [Cell(config), Cell(labels[config]), Cell(", ".join(seeds[config]))] for config in seeds
    ]
    if rows:
        yield show_table(Table(["Id", "Config", "Seeds"], rows))
    if found.study.trials_to_come:
        yield f"Up to {counted(found.study.trials_to_come, 'more trial')} will follow from results."
