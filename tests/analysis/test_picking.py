import pytest
from helpers import finish, queue_for, results_of

from benchmarks.statistics.simulation import World
from study.store.records import TrialRecord


def study_with(path, scores, spread=0.1):
    """`scores` gives validation BLEU, test BLEU and latency for each number of layers."""
    queue = queue_for(path)

    def pretend(task):
        if (wanted := scores[task.values["layers"]]) is None or wanted[3:] == (task.seed,):
            record, outputs = TrialRecord(task=task, status="diverged"), None
        else:
            record, outputs = World(0, 20).full_trial(task, latency_ms=wanted[2])
            for split, score in zip(("valid", "test"), wanted, strict=False):
                # BLEU is 100 times the share of matches, where all orders have the same share.
                statistics = outputs.statistics[f"{split}_bleu"]
                luck = (task.seed + task.values["layers"] - 2) % 3 - 1
                score = record.metrics[f"{split}_bleu"] = score + spread * luck
                statistics[:, 2:6] = statistics[:, 6:] * score / 100
        queue.store.trials.commit(record, outputs)
        return record

    finish(queue, pretend)
    return {config.values["layers"]: key for key, config in results_of(path).configs.items()}


SPACE = "space: {layers: [1, 2, 3]}\n"


def test_validation_chooses_and_ties_are_named(cli, tiny):
    ids = study_with(tiny(SPACE), {1: (20, 40, 5), 2: (30, 10, 30), 3: (29.9, 50, 30)})
    found = cli("pick", "tiny", "--json").json
    assert (found["config_id"], found["tied_with"], found["cheaper"]) == (ids[2], [ids[3]], None)
    assert results_of(tiny(SPACE)).records[found["trial_id"]].task.seed == 2
    assert cli("pick", "tiny", "--require", "latency_ms<=20", "--json").json["config_id"] == ids[1]


@pytest.mark.parametrize(("spread", "is_shown"), [(0.05, True), (1.0, False)])
def test_a_cheaper_config_is_recommended_only_when_shown_to_be_close(cli, tiny, spread, is_shown):
    ids = study_with(tiny(SPACE), {1: (29.95, 0.5 + 9, 5), 2: (30, 9, 30), 3: (10, 9, 1)}, spread)
    found = cli("pick", "tiny", "--json").json
    assert (found["tied_with"], found["cheaper"]) == ([ids[1]], ids[1] if is_shown else None)


def test_an_exact_tie_goes_to_the_lower_id(cli, tiny):
    ids = study_with(tiny(SPACE), {1: (30, 1, 5), 2: (30, 2, 4), 3: (30, 3, 3)})
    assert cli("pick", "tiny", "--json").json["config_id"] == min(ids.values())


def test_a_config_that_sometimes_diverges_is_not_picked(cli, tiny):
    ids = study_with(tiny(SPACE), {1: (20, 9, 5), 2: (30, 9, 5, 1), 3: None})
    assert cli("pick", "tiny", "--json").json["config_id"] == ids[1]


def test_the_nearest_miss_is_shown_and_the_test_set_is_refused(cli, tiny):
    ids = study_with(tiny(SPACE), {1: (20, 9, 50), 2: (30, 9, 22), 3: (40, 9, 90)})
    reply = cli("pick", "tiny", "--require", "latency_ms<=20")
    assert reply.status == 1
    assert f"nearest miss is {ids[2]} (layers=2): latency_ms is 22.0, not <= 20" in reply.err
    for bad in ("test_bleu>=3", "latency<=3", "latency_ms=3"):
        assert cli("pick", "tiny", "--require", bad).status == 2


def test_fresh_seeds_can_overturn_the_sweep(cli, tiny, monkeypatch):
    path = tiny(SPACE)
    ids = study_with(path, {1: (10, 9, 5), 2: (30, 9, 5), 3: (29.9, 9, 5)})
    confirmed = []

    def drive(queue, claim, address):
        def pretend(task):
            record, outputs = World(0, 20).full_trial(task, gain=40 * (task.values["layers"] - 2.5))
            queue.store.trials.commit(record, outputs)
            return record

        confirmed.extend(finish(queue, pretend))

    monkeypatch.setattr("study.execution.confirmation.drive", drive)
    found = cli("pick", "tiny", "--confirm", "2", "--json").json
    assert (found["config_id"], found["seeds"]) == (ids[3], [1001, 1002])
    assert [task.config_id for task in confirmed] == [ids[2], ids[3]] * 2
    queue_for(path)
    assert cli("pick", "tiny", "--json").json == found
    assert results_of(path).contenders[0].config_id == ids[2]
