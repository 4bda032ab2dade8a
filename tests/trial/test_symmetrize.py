"""`symmetrize: true`, and `study align --reverse`."""

import numpy as np
import pytest
from helpers import (
    data_of,
    markdown_report,
    queue_for,
    results_of,
    run_study,
    train_all,
    write_lines,
)

import study
from study.metrics.alignment import links_of_one_direction
from study.metrics.symmetrization import grow_diag, grow_diag_final_and, symmetrize
from study.nmt.tensors import from_bytes
from study.nmt.training.trainer import Trainer
from study.spec.measures import SYMMETRIZATIONS
from study.store.records import seconds_spent
from study.trial.attempt import Attempt
from study.trial.latency import in_pytorch
from study.trial.training_loop import Diverged

BOTH = ["data.alignments={text: gold, links: gold.links, symmetrize: true}"]
ONE = "seeds: [1]"


def opposite_of(path):
    text = path.read_text().replace("source: xx, target: yy", "source: yy, target: xx")
    (other := path.with_name("opposite.yaml")).write_text(text.replace(", alignments: gold", ""))
    return other


def weights_of(queue, weights_id):
    weights = from_bytes(queue.store.files.first_in(f"weights/{weights_id}"))
    return {name: tensor.tolist() for name, tensor in weights.items()}


def test_the_ways_to_join_links():
    forward, reverse = {(0, 0), (0, 1), (2, 2), (5, 5), (2, 7)}, {(0, 0), (2, 2), (3, 3), (2, 1)}
    grown = {(0, 0), (2, 2), (0, 1), (3, 3)}  # both words of (2, 1) have links by then
    assert grow_diag(forward, reverse) == grown
    assert grow_diag_final_and(forward, reverse) == grown | {(5, 5)}
    forward_TS = np.array([[0.9, 0.1, 0], [0.6, 0, 0.4]])
    reverse_ST = np.array([[0.99, 0.01], [0.8, 0.2], [0, 1]])
    assert symmetrize(forward_TS, reverse_ST, "intersection") == {(0, 0)}
    assert symmetrize(forward_TS, reverse_ST, "union") == {(0, 0), (0, 1), (1, 0), (2, 1)}
    assert symmetrize(forward_TS, reverse_ST, "mean") == {(0, 0), (2, 1)}
    # The best of both its words, the best of one alone, and too weak.
    weights = np.array([[0.4, 0, 0], [0.3, 0, 0], [0, 0, 0.1]])
    assert symmetrize(weights, weights.T, "mean") == {(0, 0)}
    assert links_of_one_direction(weights, "aer_posterior") == {(0, 0)}
    assert links_of_one_direction(weights, "aer") == {(0, 0), (0, 1), (2, 2)}


@pytest.mark.parametrize(
    "overrides",
    [
        [],
        [
            "base.schedule=resumable",
            "data.corpora={more: gold}",
            "data.keep_overlap=true",
            "base.train_on=train + more",
        ],
    ],
)
@pytest.mark.parametrize("shard_pairs", [100_000, 150])
def test_the_second_training_is_that_of_the_opposite_study(
    tiny, overrides, shard_pairs, monkeypatch
):
    monkeypatch.setattr("study.prepare.training_text.SHARD_PAIRS", shard_pairs)
    path = tiny(ONE)
    alone = train_all(opposite_of(path), overrides)
    (theirs,) = alone.finished
    expected = weights_of(alone, theirs.task.weights_id)
    path.with_name("runs").rename(path.with_name("apart"))

    both = train_all(path, BOTH + overrides)
    (record,) = both.finished
    assert record.task.reverse_ids == (theirs.task.weights_id, theirs.task.state_id)
    assert weights_of(both, theirs.task.weights_id) == expected
    assert seconds_spent([record]) > record.training.seconds + record.reverse_training.seconds
    (shared,) = train_all(opposite_of(path), overrides).finished
    assert shared.reused_weights and shared.metrics["test_bleu"] == theirs.metrics["test_bleu"]


def test_it_adds_a_metric_with_verdicts_and_changes_no_other(tiny, cli):
    path = tiny("space: {attention: [none, global, local_m], window: [1]}\nseeds: [1, 2]")
    before = {(r.task.config_id, r.task.seed): r for r in train_all(path).finished}
    planned = cli("plan", path, "--set", *BOTH, "--no-estimate")
    assert "doubles its cost. These trials have 4 trainings to go." in planned.out
    after = train_all(path, BOTH).finished
    assert len(after) == 4  # a model without attention has no links
    for record in after:
        earlier = before[record.task.config_id, record.task.seed]
        assert record.weights == earlier.weights and not record.reused_weights
        assert record.metrics["aer_posterior"] == earlier.metrics["aer_posterior"]
        assert "aer_symmetric" in record.metrics.keys() - earlier.metrics.keys()
    sides = "attention=global", "attention=local_m"
    compared = cli("compare", "tiny", *sides, "--metric", "aer_symmetric", "--json").json
    assert compared["low"] < compared["difference"] < compared["high"]
    assert "Symmetric AER" in markdown_report(cli)
    assert 'class="own"' in (path.parent / "reports/tiny/report.html").read_text()


def test_a_trial_resumes_in_its_second_training(tiny):
    path = tiny(ONE)
    (straight,) = train_all(path, BOTH).finished
    path.with_name("runs").rename(path.with_name("apart"))
    queue = queue_for(path, BOTH)
    task = queue.next_task()

    def attempt():
        return Attempt(task, data_of(queue, task), queue.store.trials, "cpu", in_pytorch, 1e-9)

    first = attempt()
    while not ((now := first.advance().running).is_reverse and now.step > 5):
        pass
    second = attempt()
    steps = iter(second.advance, None)
    resumed = next(each.running for each in steps if each.running.is_reverse)
    assert (now.resumed_step, resumed.resumed_step) == (0, now.step) and resumed.step > now.step
    record = next(each.record for each in steps if each.record)
    assert record.metrics["aer_symmetric"] == straight.metrics["aer_symmetric"]
    assert not queue.store.files.entries("checkpoints", recursive=True)


def test_divergence_in_the_opposite_direction_is_named_and_stops_no_other_study(tiny, monkeypatch):
    path = tiny(ONE)
    queue = train_all(path)

    def diverge(self):
        raise Diverged("The loss is NaN.")

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "train_step", diverge)
        (record,) = train_all(path, BOTH).finished
    assert (record.status, record.error) == (
        "diverged",
        "In the opposite direction: The loss is NaN.",
    )
    queue.store.files.delete_folder("weights")
    (other,) = train_all(path, ["base.beam_size=1"]).finished
    assert other.status == "completed"


def test_align_with_both_exports_gives_the_links_of_the_metric(tiny, cli):
    path = tiny(ONE)
    (record,) = train_all(path, BOTH).finished
    assert cli("clean", "--weights", "--yes").status == 0
    assert train_all(opposite_of(path)).finished[0].reused_weights
    assert cli("export", "tiny", "there").status == cli("export", "opposite", "back").status == 0
    arguments = "align", "there", "gold.xx", "gold.yy"
    found = {
        method: cli(*arguments, "--reverse", "back", "--symmetrize", method).out.splitlines()
        for method in SYMMETRIZATIONS
    }
    default = study.align(*arguments[1:], reverse="back")
    assert default == found[SYMMETRIZATIONS[0]]
    write_lines(path.with_name("found"), default)
    scored = cli("aer", "gold.links", "found", "--json").json
    assert scored["aer"] == pytest.approx(record.metrics["aer_symmetric"])
    nested = "intersection", "grow-diag", "grow-diag-final-and", "union"
    for lines in zip(*(found[method] for method in nested), strict=True):
        first, second, third, fourth = (set(line.split()) for line in lines)
        assert first <= second <= third <= fourth
    assert found["intersection"] != found["union"]

    refused = cli(*arguments, "--reverse", "there")
    assert refused.status == 2 and "--reverse needs a model of yy to xx" in refused.err
    assert "--reverse" in cli(*arguments, "--symmetrize", "union").err
    sides = [write_lines(path.with_name(n), ["", "a", "", "b"]) for n in "ab"]
    assert cli("align", "there", *sides, "--reverse", "back").out.splitlines()[::2] == ["", ""]
    write_lines(sides[0], ["a"] * 10_001)
    write_lines(sides[1], ["a"] * 10_002)
    uneven = cli("align", "there", *sides)
    assert (uneven.status, uneven.out) == (2, "")
    refused = cli("plan", path, "--set", *BOTH, "--set", "base.start_from=there")
    assert "symmetrize trains both directions, and there serves only one" in refused.err


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("objective=aer_symmetric", "Add `symmetrize: true`"),
        ("data.alignments={symmetrize: true}", "symmetrize needs reference links"),
    ],
)
def test_what_is_refused(tiny, cli, override, message):
    refused = cli("plan", tiny(), "--set", override)
    assert refused.status == 2 and message in refused.err


@pytest.mark.ray
def test_through_ray_on_the_toy_corpus(tmp_path):
    (path := tmp_path / "toy.yaml").write_text(
        "data: {corpus: toy, alignments: {symmetrize: true}}\nseeds: [1]\n"
        "objective: aer_symmetric\n"
        "base: {hidden_size: 64, embedding_size: 32, epochs: 2.5, batch_tokens: 600, dropout: 0.1,"
        " learning_rate: 0.01, weight_decay: 0.07, beam_size: 1}"
    )
    for command in (
        ["run", path],
        ["export", "toy", "model"],
        ["plan", "model/study.yaml", "--no-estimate"],
    ):
        done = run_study(tmp_path, *command)
        assert done.returncode == 0, done.stderr
    assert "symmetrize" not in done.stdout
    (config,) = results_of(path).contenders
    assert config.mean("aer_symmetric") < config.mean("aer_diagonal") / 2
