"""Validation and test sentences in the training text."""

import pytest
from helpers import corpus_of, simulate, train_all, write_lines

FURTHER = "data.tests={news: news}"


def lines_of(path):
    return path.read_text().splitlines()


def leak(folder, split, count=1):
    sources = lines_of(folder / f"{split}.xx")[:count]
    write_lines(folder / "train.xx", [*lines_of(folder / "train.xx"), *sources])
    write_lines(folder / "train.yy", [*lines_of(folder / "train.yy"), *["other"] * count])


@pytest.fixture
def news(tiny, tmp_path):
    """A further test set, of training sentences."""
    for language in ("xx", "yy"):
        write_lines(tmp_path / f"news.{language}", lines_of(tmp_path / f"train.{language}")[:5])


@pytest.fixture
def plan(cli):
    def run(path, *changes):
        return cli("plan", path, "--no-estimate", "--json", *(f"--set={c}" for c in changes))

    return run


@pytest.mark.parametrize("shard_pairs", [100_000, 150])
def test_a_leaky_corpus_gives_the_trials_of_the_clean_one(
    plan, tiny, tmp_path, monkeypatch, shard_pairs
):
    monkeypatch.setattr("study.prepare.training_text.SHARD_PAIRS", shard_pairs)
    clean = plan(path := tiny()).json
    leak(tmp_path, "test", 3)
    leak(tmp_path, "valid", 2)
    for reply in (plan(path), plan(path)):  # read, and then from the store
        assert reply.json["trials"] == clean["trials"]
        assert reply.json["dropped"]["overlap"] == 5
        assert "Dropped from training: 5 pairs whose source is also in" in reply.err


def test_overlap_can_be_kept_and_is_then_counted(plan, tiny, tmp_path):
    leak(tmp_path, "test")
    reply = plan(tiny(), "data.keep_overlap=true")
    assert reply.json["train_pairs"] == 401
    assert reply.json["seen_in_training"] == {"valid": 0, "test": 1}
    assert "Warning: 1 of 20 test sentences also occur in training" in reply.err


def test_a_test_set_that_is_the_training_text_is_refused(plan, tiny):
    reply = plan(tiny(), "data.test=train")
    assert reply.status == 2 and "keep_overlap: true" in reply.err


def test_a_test_set_only_takes_its_own_pairs_out_of_a_sample(tiny, news, tmp_path):
    sample, rest = (
        corpus_of(tiny(), ["data.limit=300", *more]).splits["train"].source
        for more in ([], [FURTHER])
    )
    assert sample != rest == [line for line in sample if line not in lines_of(tmp_path / "news.xx")]


def test_a_set_that_is_added_later_retrains_nothing_unless_asked(plan, tiny, news):
    path = tiny()
    weights = {task.weights_id for task in simulate(path)}
    assert {task.weights_id for task in simulate(path, overrides=[FURTHER])} == weights
    again = plan(path, FURTHER)
    assert all(trial["done"] for trial in again.json["trials"])
    assert "5 of 5 news sentences also occur" in again.err and "keep_overlap: false" in again.err
    assert plan(path, FURTHER, "data.keep_overlap=false").json["train_pairs"] == 395
    assert plan(path, FURTHER, "name=new").json["train_pairs"] == 395


def test_a_study_from_before_overlap_was_dropped_keeps_its_trials(
    plan, tiny, tmp_path, monkeypatch
):
    leak(tmp_path, "test")
    with monkeypatch.context() as earlier:
        earlier.setattr("study.prepare.reading.sets_with_overlap_kept", lambda *_: {"test"})
        simulate(path := tiny())
    assert all(trial["done"] for trial in plan(path).json["trials"])


def test_removing_the_key_drops_the_overlap(plan, tiny, tmp_path):
    leak(tmp_path, "test")
    simulate(path := tiny(), overrides=["data.keep_overlap=true"])
    assert plan(path).json["train_pairs"] == 400


@pytest.mark.parametrize("leaks", [0, 1])
def test_an_export_trains_again_on_the_same_text(cli, plan, tiny, news, tmp_path, leaks):
    leak(tmp_path, "test", leaks)
    train_all(path := tiny("seeds: [1]"))
    train_all(path, [FURTHER])
    assert cli("export", "tiny", "model").status == 0
    assert plan("model/study.yaml").json["train_pairs"] == 400
