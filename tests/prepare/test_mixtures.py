"""Several corpora, mixtures and samples of them."""

import logging
from collections import Counter

import numpy as np
import pytest
from helpers import corpus_of, data_of, one_line, queue_for, simulate, train_all, write_lines

import study
from study.data.tokenizer import END
from study.errors import InputError
from study.prepare.corpus import PreparedCorpus
from study.spec.settings import parse_value

WITH_EXTRA = "data.corpora={extra: extra}"


@pytest.fixture
def extra(tiny, tmp_path):
    """100 pairs that differ from each other and from all others, with a letter of their own."""
    pairs = [(f"ж{n} {n % 7}", f"{n % 7} ж{n}") for n in range(100)]
    for language, lines in zip(("xx", "yy"), zip(*pairs, strict=True), strict=True):
        write_lines(tmp_path / f"extra.{language}", lines)
    return pairs


def epoch_of(queue, **values):
    """The pairs that a worker gives such a config's trainer, as text."""
    plan = queue.plan
    data = plan.corpus.data_for(plan.resolve(plan.spec.base | values))
    loaded = PreparedCorpus(queue.store.files, plan.study.corpus).load(data).training
    sides = (
        [loaded.vocabulary.decode(row[row != END]) for row in np.split(s.tokens, s.starts[1:-1])]
        for s in (loaded.train.source, loaded.train.target)
    )
    return Counter(zip(*sides, strict=True))


@pytest.mark.parametrize("shard_pairs", [100_000, 64])
def test_an_epoch_has_each_corpus_as_often_as_it_is_named(tiny, extra, monkeypatch, shard_pairs):
    monkeypatch.setattr("study.prepare.training_text.SHARD_PAIRS", shard_pairs)
    own = corpus_of(path := tiny()).splits["train"]
    train, queue = Counter(zip(own.source, own.target, strict=True)), queue_for(path, [WITH_EXTRA])
    assert epoch_of(queue) == train
    assert epoch_of(queue, train_on="extra") == Counter(extra)
    assert epoch_of(queue, train_on="train + 3 * extra") == train + Counter(extra * 3)
    samples = [epoch_of(queue, train_on="train + extra", train_pairs=n) for n in (1, 50, 200, 499)]
    assert [sample.total() for sample in samples] == [1, 50, 200, 499]
    assert samples[0] < samples[1] < samples[2] < samples[3] < train + Counter(extra)
    assert (samples[1] & Counter(extra)).total() == pytest.approx(10, abs=1)
    repeated = epoch_of(queue, train_on="train + 3 * extra", train_pairs=50)
    assert repeated == Counter({p: n * (3 if p in extra else 1) for p, n in samples[1].items()})


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("b+train", "train + b"),
        ("3*b + a + b", "a + 4 * b"),
        ("1 * train", "train"),
        (2024, "2024"),
    ],
)
def test_a_mixture_has_one_spelling(written, meant):
    assert parse_value("train_on", written) == meant


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        (
            "space: {train_on: [train, exra]}",
            "tiny.yaml:4: no corpus 'exra'. Did you mean 'extra'?",
        ),
        ("space: {train_on: [0.5 * extra]}", "each with a whole number before it"),
        ("space: {train_on: [0 * extra]}", "from 1 to 1,000 times"),
        ("space: {train_on: ['train +']}", "Join names of corpora with +"),
        ("space: {train_pairs: [0]}", "a whole number of 1 or more, or all"),
        ("design: ablation\nspace: {train_pairs: [400]}", "would change nothing"),
    ],
)
def test_a_mistake_in_the_space_is_named(tiny, extra, rest, message):
    with pytest.raises(InputError) as error:
        queue_for(tiny(rest), [WITH_EXTRA])
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("corpora", "message"),
    [
        ("{train: extra}", "cannot name a corpus"),
        ("{a+b: extra}", "cannot name a corpus"),
        ("[extra]", "Give each corpus under its name"),
        ("{extra: missing}", "found neither the file"),
        ("{extra: {source: extra.xx}}", "Add the other, or `translate_with: EXPORT`"),
        ("{extra: {source: extra.xx, translate: m}}", "Did you mean 'translate_with'?"),
        ("{extra: {source: a, target: b, translate_with: m}}", "one side from the other"),
    ],
)
def test_a_mistake_in_the_corpora_is_named(cli, tiny, extra, corpora, message):
    reply = cli("plan", tiny(), "--set", f"data.corpora={corpora}")
    assert (reply.status, message in one_line(reply.err)) == (2, True), reply.err


def test_arms_share_a_vocabulary_of_all_corpora(tiny, extra):
    path = tiny("space: {train_on: [train, extra, train + extra], train_pairs: [50, 100, all]}")
    both = queue_for(path, [WITH_EXTRA]).plan
    configs = both.study.configs.values()
    assert (
        len({config.data.train for config in configs}) == len(configs) == 8
    )  # 100 is all of extra
    (key,) = {config.data.vocabulary for config in configs}
    assert "ж" in both.corpus.vocabularies.get(key).pieces


def test_the_defaults_follow_all_corpora_together(tiny, extra, monkeypatch):
    from study.spec.current_defaults import SIZES

    words = corpus_of(path := tiny()).real[0].words
    monkeypatch.setitem(SIZES, "medium", SIZES["medium"]._replace(least_words=words + 100))
    sizes = [queue_for(path, more).plan.study.defaults.corpus_size for more in ([], [WITH_EXTRA])]
    assert sizes == ["small", "medium"]


def test_naming_a_corpus_trains_again_and_renaming_it_does_not(cli, tiny, extra):
    first = simulate(path := tiny())
    reply = cli("plan", path, "--no-estimate", "--set", WITH_EXTRA)
    assert "the change to extra trains every trial again" in one_line(reply.err)
    assert "0 done, 3 trials to run" in reply.out
    named, renamed = (
        queue_for(path, [f"data.corpora={{{name}: extra}}", f"base.train_on={name}"]).plan.tasks
        for name in ("extra", "other")
    )
    weights = [
        {task.weights_id for task in tasks} for tasks in (first, named.values(), renamed.values())
    ]
    assert weights[0].isdisjoint(weights[1])
    assert weights[1] == weights[2]


def test_a_sample_alone_keeps_the_trials_on_all_pairs(tiny):
    simulate(tiny())
    tasks = simulate(tiny("space: {train_pairs: [100, all]}"))
    assert {task.values["train_pairs"] for task in tasks} == {100}


def test_every_corpus_is_checked_for_overlap(tiny, extra, tmp_path, caplog):
    test = corpus_of(path := tiny()).splits["test"]
    write_lines(tmp_path / "extra.xx", [*test.source[:3], "a"])
    write_lines(tmp_path / "extra.yy", [*test.target[:3], "b"])
    assert corpus_of(path, [WITH_EXTRA]).info.corpora["extra"].pairs == 1
    assert "Dropped from the corpus extra: 3 that are also in a validation or test" in caplog.text
    kept = corpus_of(path, [WITH_EXTRA, "data.keep_overlap=true"]).info.corpora["extra"]
    assert (kept.pairs, kept.seen["test"]) == (4, 3)
    assert "3 of 20 test sentences also occur in the corpus extra" in caplog.text


def test_what_we_hold_out_of_train_is_left_out_of_every_corpus(tiny, tmp_path, caplog):
    data = "data={source: xx, target: yy, train: train, corpora: {again: train}}"
    info = corpus_of(tiny(), [data]).info
    again = info.corpora["again"]
    assert (again.text, again.seen) == (info.train, {"valid": 0, "test": 0})
    held_out = info.pairs["valid"] + info.pairs["test"]
    assert f"Dropped from the corpus again: {held_out} that were held out" in caplog.text


def test_trials_train_on_their_own_pairs_and_an_export_trains_again(cli, tiny, extra, tmp_path):
    path = tiny("space: {train_on: [train, train + 2 * extra], train_pairs: [100]}\nseeds: [1]")
    plain, mixed = (queue := train_all(path, [WITH_EXTRA])).finished
    rows = study.load_table("tiny").to_pylist()
    assert [(r["train_on"], r["train_pairs"], r["pairs_trained_on"]) for r in rows] == [
        ("train", 100, 100),
        ("train + 2 * extra", 100, 100),
    ]
    for record in (plain, mixed):
        epoch = epoch_of(queue, **record.task.values)
        vocabulary = data_of(queue, record.task).training.vocabulary
        tokens = sum(1 + len(each) for each in vocabulary.encode([t for _, t in epoch.elements()]))
        assert record.training.tokens == 3 * tokens
    assert cli("export", "tiny", "model", "--config", "train_on=2*extra+train").status == 0
    card = one_line((tmp_path / "model/README.md").read_text()).replace("\\", "")
    assert (
        "a sample of 100 pairs from the corpora train, of 400 pairs; extra, of 100 pairs, 2 times"
    ) in card
    again = cli("train", "model/study.yaml", "--store", "other", "--json").json
    assert again["trial_id"] == mixed.task.trial_id


@pytest.mark.parametrize("design", ["random", "search"])
def test_a_sampled_design_takes_a_range_of_sizes(tiny, extra, design, caplog):
    caplog.set_level(logging.INFO)
    space = "{train_on: [train, extra], train_pairs: {low: 20, high: 800, log: true}}"
    path = tiny(f"design: {design}\nspace: {space}\nbudget: {{configs: 8}}")
    sizes = {task.values["train_pairs"] for task in simulate(path, overrides=[WITH_EXTRA])}
    assert "all" in sizes and len(sizes) > 2 and max(sizes - {"all"}) < 400
    assert simulate(path, overrides=[WITH_EXTRA]) == []
    assert "becomes all" not in caplog.text
