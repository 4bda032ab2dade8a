import numpy as np
import pyarrow.parquet as pq
import pytest
import verdicts
from helpers import results_of, simulate
from scipy import stats
from simulation import World

from study.analysis.comparisons import Comparisons
from study.analysis.statistics import Sample, SeedNoise, judge
from study.metrics import aggregate
from study.store.records import Task


def versus(a, b, comparisons=1):
    return judge([(1, a), (-1, b)], SeedNoise.pooled([a.scores, b.scores]), comparisons)


def statistics_of(config, seeds, gain=0.0, sentences=1000, deviation=0.5):
    names = {"trial_id": "", "weights_id": "", "values": {}, "data_digest": "", "config_id": config}
    trials = (
        World(0, sentences).trial(Task(seed=seed, **names), gain, deviation) for seed in seeds
    )
    return [outputs.statistics["test_bleu"] for _, outputs in trials]


def sample(*arguments, **options):
    return Sample.from_sentences(statistics_of(*arguments, **options), aggregate.bleu)


def test_without_sentence_noise_it_is_students_t_test():
    a, b = [30.0, 31.0, 32.0], [28.5, 27.5, 29.5]
    found, expected = versus(Sample(a), Sample(b)), stats.ttest_ind(a, b)
    assert (found.p_value, found.low, found.high) == pytest.approx(
        (expected.pvalue, *expected.confidence_interval())
    )


def test_without_seed_noise_it_agrees_with_a_paired_bootstrap():
    (a,), (b,) = statistics_of("a", [1]), statistics_of("b", [1])
    found = versus(*(Sample.from_sentences([one] * 3, aggregate.bleu) for one in (a, b)))
    draws = np.random.default_rng(0).multinomial(1000, [0.001] * 1000, 4000)
    differences = aggregate.bleu(draws @ a) - aggregate.bleu(draws @ b)
    assert (found.low, found.high) == pytest.approx(
        np.quantile(differences, [0.025, 0.975]), abs=0.1
    )


def test_few_studies_show_any_false_verdict():
    assert verdicts.false_rate("grid of 12", 100) <= 0.05
    assert verdicts.false_rate("ablation of ten arms", 100) <= 0.05


def test_a_gain_of_three_bleu_is_found():
    assert verdicts.power(3, 50) >= 0.8


@pytest.mark.parametrize("gain", np.linspace(-4, 4, 17))
def test_interval_p_value_and_verdict_agree(gain):
    found = versus(sample("a", [1, 2, 3], gain), sample("b", [1, 2, 3]), 5)
    expected = "better" if found.low > 0 else "worse" if found.high < 0 else "inconclusive"
    assert found.verdict == expected
    assert (found.p_value < 0.05) == (expected != "inconclusive")


@pytest.mark.parametrize("seeds", [[1, 1, 1], [1, 2, 3]])
def test_identical_outputs_are_never_different(seeds):
    found = versus(sample("a", seeds), sample("a", seeds[::-1]))
    assert (found.difference, found.p_value, found.verdict) == (0, 1, "inconclusive")


def test_one_seed_gives_no_verdict():
    found = versus(sample("a", [1], gain=20), sample("b", [1]))
    assert (found.verdict, found.low, "seed noise is unknown" in found.note) == (
        "inconclusive",
        None,
        True,
    )


def test_it_says_what_would_settle_it():
    a, b = [30.0, 31.0, 32.0], [29.0, 30.0, 31.0]
    needed = versus(Sample(a), Sample(b)).seeds_needed
    enough = [
        stats.ttest_ind_from_stats(31, 1, n, 30, 1, n).pvalue < 0.05 for n in (needed - 1, needed)
    ]
    assert enough == [False, True]
    pulls = np.tile([0.1, -0.1], 50)
    few = versus(Sample(a, pulls), Sample(b, 0 * pulls))
    assert (few.seeds_needed, "too small for any number" in few.note) == (None, True)


GRID = "space: {attention: [global, local_m], window: [1, 2], layers: [1, 2]}"


def planted(task):
    return {"gain": 6 * (task.values["layers"] - 1) - 3 * task.values.get("window", 0)}


def test_effects_come_from_matched_configs(tiny):
    simulate(path := tiny(GRID), planted, sentences=4000)
    found = {
        e.matched.axis: (e.matched.pairs, e.result.difference)
        for e in Comparisons(results_of(path)).effects
    }
    expected = {"attention": (4, -4.5), "window": (2, -3), "layers": (3, 6)}
    assert found == {
        axis: (pairs, pytest.approx(gain, abs=1)) for axis, (pairs, gain) in expected.items()
    }


def test_compare_agrees_with_the_table_and_takes_selectors(cli, tiny):
    simulate(tiny(GRID), planted)
    cli("report", "tiny")
    for row in pq.read_table("reports/tiny/comparisons.parquet").to_pylist():
        assert (
            cli("compare", "tiny", row["label_a"], row["config_b"], "--json").json.items()
            <= row.items()
        )
    assert "matches 4 configs" in cli("compare", "tiny", "attention=local-m", "layers=1").err
    assert "no config of tiny has window=9" in cli("compare", "tiny", "window=9", "layers=1").err
    assert "Did you mean 'tiny'" in cli("compare", "tiney", "a", "b").err


def test_where_lower_is_better_the_verdict_follows(cli, tiny):
    simulate(
        tiny("space: {layers: [1, 2]}"), lambda t: {"latency_ms": 9.0 * t.values["layers"] + t.seed}
    )
    found = cli("compare", "tiny", "layers=1", "layers=2", "--metric", "latency_ms", "--json").json
    assert (found["difference"], found["verdict"]) == (-9, "better")
