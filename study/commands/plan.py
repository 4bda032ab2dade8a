"""`study plan`"""

from collections.abc import Iterator, Sequence
from statistics import median

from study.analysis.labels import labels_of
from study.commands import Outcome
from study.commands.opening import open_study
from study.data.languages import word_count
from study.execution import memory
from study.planning.designs import design_of
from study.planning.estimate import USUAL_EPOCHS
from study.planning.plan import Plan
from study.planning.planner import plan_study
from study.planning.translating import translations_left
from study.prepare.reading import Corpus
from study.render.document import Cell, Table
from study.render.formats.terminal import show_table
from study.render.sections.data import describe_corpus, describe_export
from study.spec.settings import SHAPE, show_value
from study.spec.sizes import training_bytes
from study.spec.study_file import StudySource
from study.wording import counted, show_duration

_SHOWN_DEFAULTS = ["vocab_size", "embedding_size", "hidden_size", "layers", "dropout"]
_SHOWN_DEFAULTS += ["batch_tokens", "optimizer", "learning_rate", "weight_decay", "epochs"]


def plan(file: StudySource, overrides: Sequence[str], store: str, no_estimate: bool) -> Outcome:
    inputs = open_study(file, overrides, store)
    spec, corpus = inputs.file.spec, inputs.corpus
    planner = plan_study(inputs, repair=False)
    planned, to_settle = planner.plan, planner.most_trials_to_settle()
    to_come = planned.study.trials_to_come
    left = len(planned.tasks) - len(planned.results) + to_come
    trainings = len(planned.trainings_left())
    lines = [*_describe_data(corpus), "", *_describe_defaults(planned), *_describe_trials(planned)]
    lines.append(f"{len(planned.results):,} done, {counted(left, 'trial')} to run.")
    if corpus.info.symmetrize:
        lines.append(
            "With `symmetrize`, each trial with attention also trains in the opposite direction, "
            f"which doubles its cost. These trials have {counted(trainings, 'training')} to go."
        )
        if corpus.info.held_out or spec.data.limit:
            lines.append(
                "A study of the opposite direction draws other held-out sets, and another sample "
                "for `limit`. So it would not share these trainings."
            )
        elif corpus.info.drops_overlap:
            lines.append(
                "A study of the opposite direction drops overlap by the other language, so it may "
                "not share these trainings."
            )
    to_translate = sum(n for each in translations_left(planned) for n in each.sizes_left().values())
    if to_translate:
        lines.append(f"Before them, exports have {counted(to_translate, 'line')} to translate.")
    if to_settle:
        lines.append(f"With `settle`, at least {left:,} and at most {left + to_settle:,}.")
    if largest := memory.largest_to_train(planned):
        lines.append(f"{memory.describe(largest)}.")
        capacity, resources = memory.capacity_here(spec.resources), spec.resources
        if training_bytes(largest) > capacity.size and memory.is_meant_for_elsewhere(resources):
            lines[-1] += " That is more than this machine has, so the time is not estimated."
            no_estimate = True
        else:
            advice = ". If the study is for a cluster, plan it on a worker, or set resources.gpus"
            memory.require_capacity(largest, capacity, advice)
    seconds = most_seconds = None if left else 0.0
    if left and not no_estimate:
        from study.commands.measuring import measure

        cost, slots, device, choice = measure(
            planner, memory.config_to_probe(planned), left + to_settle
        )
        lines += filter(None, [choice.reason])
        seconds, most_seconds = cost.seconds, cost.most_seconds
        trial_time = _show_range(cost.trial_seconds, cost.most_trial_seconds)
        lines.append(
            f"About {_show_range(seconds, most_seconds)} here, {slots} at a time on "
            f"{device}: {trial_time} of trial time."
        )
        if any(task.settings.epochs == "auto" for task in planned.tasks.values()):
            lines[-1] += " That is for trials that converge in {} to {} epochs.".format(
                *USUAL_EPOCHS
            )
        if spec.stops_early:
            lines[-1] += " Early stopping saves some of that."
    data = {
        "name": spec.name,
        "trials": [
            {
                **task.model_dump(include={"trial_id", "config_id", "seed"}),
                "done": task.trial_id in planned.results,
                "settings": vars(task.settings),
            }
            for task in planned.tasks.values()
        ],
        "trials_to_come": to_come,
        "trainings_left": trainings,
        "corpus_size": planned.study.defaults.corpus_size,
        **{f"{split}_pairs": corpus.info.pairs[split] for split in ("train", "valid", "test")},
        "corpora": {
            name: {"pairs": each.pairs, "dropped": each.dropped, "seen_in_training": each.seen}
            for name, each in corpus.info.corpora.items()
        },
        "lines_to_translate": to_translate,
        "dropped": corpus.info.dropped,
        "seen_in_training": corpus.info.seen_in_training,
        "seen_in_validation": corpus.info.seen_in_validation,
        "copies": corpus.info.copies,
        "data_digest": corpus.info.digest,
        "largest_gigabytes": training_bytes(largest) / 1e9 if largest else None,
        "least_trials": left,
        "most_trials": left + to_settle,
        "estimated_seconds": seconds,
        "most_seconds": most_seconds,
    }
    return Outcome(data, "\n".join(lines))


def _show_range(least: float, most: float) -> str:
    return " to ".join(dict.fromkeys(map(show_duration, (least, most))))


def _describe_data(corpus: Corpus) -> Iterator[str]:
    info = corpus.info
    splits = corpus.splits | {"train": corpus.texts.sample(info.train)}
    name = "The synthetic toy corpus" if info.synthetic else f"{info.source} to {info.target}"
    yield f"{name}, scored with BLEU's tokenizer {info.bleu_tokenizer}."
    for split in ("train", "valid", *info.test_sets):
        sample = splits[split].spread(20_000)
        lengths = [[*map(word_count, side)] for side in (sample.source, sample.target)]
        shown = " and ".join(f"{median(side):g} (longest {max(side)})" for side in lengths)
        origin = ", split from the training file" if split in info.held_out else ""
        if sample.more_references:
            origin += f", with {1 + len(sample.more_references)} references"
        yield f"  {split}: {info.pairs[split]:,} pairs{origin}; median words {shown}"
    yield "  dropped: {empty} with an empty side, {too_long} too long".format(**info.dropped)
    yield from (f"  corpus {describe_corpus(info, name)}" for name in info.corpora)
    yield from (f"  parent {describe_export(parent)}" for parent in info.parents.values())
    if info.links_kind:
        reading = f" ({info.links_reading})" if info.links_reading else ""
        yield f"  links: {info.links_kind}, for {info.pairs['aligned']:,} pairs{reading}"
    for baseline, runs in corpus.baselines.items():
        yield f"  baseline {baseline}: {counted(len(runs), 'output')} for {', '.join(runs[0])}"
    shown_pairs = splits["train"].spread(3)
    for source, target in zip(shown_pairs.source, shown_pairs.target, strict=True):
        yield f"\n  {info.source}: {source:.200}\n  {info.target}: {target:.200}"


def _describe_defaults(planned: Plan) -> Iterator[str]:
    spec, defaults = planned.spec, planned.study.defaults
    given = {*spec.base, *spec.varied, *spec.tune}
    title = f"Defaults for a {defaults.corpus_size} corpus" if defaults.corpus_size else "Defaults"
    if planned.study.corpus.corpora and not defaults.parents:
        yield (
            "All arms share a vocabulary and defaults, from every corpus that no model wrote. "
            "Naming another later trains every trial again."
        )
    for parent in defaults.parents:
        values = defaults.resolve(spec.base | {"start_from": parent}).applicable()
        differing = "learning_rate", *defaults.fine_tuning
        names = [name for name in differing if name in values and name not in given]
        own = "".join(f", {name}={show_value(values[name])}" for name in names)
        yield f"Defaults for fine-tuning {parent}: its shape and vocabulary{own}."
    likely = design_of(spec, defaults).likely_configs(planned)
    for architecture in dict.fromkeys(defaults.fill(each)["architecture"] for each in likely):
        own_kind = {"architecture": architecture, "start_from": "none"}
        values = defaults.resolve(spec.base | own_kind).applicable()
        taken = given | (SHAPE if defaults.parents else set())
        names = [name for name in _SHOWN_DEFAULTS if name in values and name not in taken]
        if shown := ", ".join(f"{name}={show_value(values[name])}" for name in names):
            yield f"{title}, with architecture={architecture}: {shown}."


def _describe_trials(planned: Plan) -> Iterator[str]:
    seeds: dict[str, list[str]] = {}
    for task in planned.tasks.values():
        mark = " (done)" if task.trial_id in planned.results else ""
        seeds.setdefault(task.config_id, []).append(f"{task.seed}{mark}")
    labels = labels_of(planned.study)
    rows = [
        [Cell(config), Cell(labels[config]), Cell(", ".join(seeds[config]))] for config in seeds
    ]
    if rows:
        yield show_table(Table(["Id", "Config", "Seeds"], rows))
    if planned.study.trials_to_come:
        more = counted(planned.study.trials_to_come, "more trial")
        yield f"Up to {more} will follow from results."
