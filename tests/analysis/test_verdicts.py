from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest
from helpers import results_of, simulate
from scipy import stats

from benchmarks.statistics import verdicts
from benchmarks.statistics.scenarios import SCENARIOS
from benchmarks.statistics.simulation import World
from study.analysis.comparing.comparisons import Comparisons
from study.metrics import aggregate
from study.stats.corrections import Correction, at_each_look, level_against_a_base
from study.stats.samples import Sample, jackknife
from study.stats.seed_noise import SeedNoise
from study.stats.verdicts import judge
from study.store.records import Task


def versus(a, b, comparisons=1, others=(), margin=None):
    noise = SeedNoise([a, b, *others], 5)
    return judge([(1, a), (-1, b)], noise, Correction.even(comparisons), margin=margin)


def half_width(result):
    return (result.high - result.low) / 2


def scored(family, scores, influences=None):
    return Sample(family, range(len(scores)), np.array(scores, float), influences)


def from_statistics(family, statistics):
    scores, influences = zip(*(jackknife(each, aggregate.bleu) for each in statistics), strict=True)
    return scored(family, scores, np.array(influences))


def statistics_of(config, seeds, gain=0.0, sentences=1000, deviation=0.5):
    names = {"trial_id": "", "weights_id": "", "values": {}, "data_digest": "", "config_id": config}
    trials = (
        World(0, sentences).trial(Task(seed=seed, **names), gain, deviation) for seed in seeds
    )
    return [outputs.statistics["test_bleu"] for _, outputs in trials]


def sample(config, *arguments, **options):
    return from_statistics(config, statistics_of(config, *arguments, **options))


def quiet_configs():
    return [scored(f"q{n}", np.roll([34.8, 35.0, 35.2], n)) for n in range(9)]


def test_without_sentence_noise_it_is_students_t_test_with_one_degree_fewer():
    a, b = [30.0, 31.0, 32.0], [28.5, 27.5, 29.5]
    result, plain = versus(scored("a", a), scored("b", b)), stats.ttest_ind(a, b)
    interval = stats.t.interval(0.95, plain.df - 1, 2.5, 2.5 / plain.statistic)
    assert (result.low, result.high) == pytest.approx(interval)
    assert result.p_value == pytest.approx(2 * stats.t.sf(plain.statistic, plain.df - 1))


def test_hopeless_noisy_arms_widen_only_their_own_intervals():
    a, b = scored("a", [35.0, 35.3, 35.6]), scored("b", [34.3, 34.6, 34.0])
    hopeless = [scored("none", [10, 12, 14]), scored("hard", [19, 21, 23])]
    assert versus(a, b, others=hopeless) == versus(a, b)
    against_hopeless = versus(hopeless[0], b, others=[a, hopeless[1]])
    assert against_hopeless.high - against_hopeless.low > 3 * (versus(a, b).high - versus(a, b).low)


def test_quiet_neighbours_do_not_hide_a_noisy_config():
    quiet = quiet_configs()
    assert versus(scored("steady", [36.0, 36.2, 36.4]), quiet[0], others=quiet).verdict == "better"
    noisy = scored("noisy", [35.0, 36.2, 37.4])
    assert versus(noisy, quiet[0], others=quiet).verdict == "inconclusive"


def test_the_reference_keeps_its_own_noise_sooner_than_an_arm():
    quiet, twice = quiet_configs(), scored("twice", [35.7, 36.0, 36.3])
    noises = (SeedNoise([twice, *quiet], 5, reference) for reference in (None, "twice"))
    terms, nine = [(1, twice), (-1, quiet[0])], Correction.even(9)
    as_arm, as_reference = (half_width(judge(terms, noise, nine)) for noise in noises)
    assert as_reference > 1.3 * as_arm


def test_a_reference_on_two_seeds_gains_little_by_looking_quiet():
    arms = [scored(f"a{n}", np.roll([34.8, 35.2], n)) for n in range(9)]
    base = scored("base", [36.19, 36.21])
    terms, nine = [(1, base), (-1, arms[0])], Correction.even(9)
    noises = (SeedNoise([base, *arms], 5, reference) for reference in (None, "base"))
    assert [judge(terms, noise, nine).verdict for noise in noises] == ["better", "inconclusive"]


def test_the_interval_of_a_known_case_does_not_explode():
    sides = [20.74, 22.67, 21.67], [22.34, 20.68, 22.19]
    for validation in ([20, 24, 22], [21, 21.1, 21.05]):  # even where one side's hardly varies
        a, b = scored("a", sides[0]), scored("b", sides[1])
        a = replace(a, validation_scores=np.array(validation, float))
        b = replace(b, validation_scores=43 - b.scores + [0, 0.01, 0])
        assert 2 < half_width(versus(a, b, 4)) < 7


def test_seeds_that_go_together_narrow_the_interval():
    a = scored("a", [3.49, 2.25, 1.39, 4.84, 4.20, 3.03, 4.28, 1.16])
    b = scored("b", [3.11, 1.94, 1.13, 4.75, 3.97, 4.69, 4.96, 1.17])
    paired, apart = stats.ttest_rel(a.scores, b.scores), stats.ttest_ind(a.scores, b.scores)
    widths = [np.diff(test.confidence_interval())[0] / 2 for test in (paired, apart)]
    assert widths[0] < half_width(versus(a, b)) < 0.6 * widths[1]
    assert versus(a.on(range(3)), b.on(range(3)), 4, margin=2).note.endswith("margin of 2.")
    other_seeds = replace(b, seeds=range(10, 18))
    assert half_width(versus(a, other_seeds)) == pytest.approx(widths[1], rel=0.05)


def test_an_arm_that_does_not_go_with_the_others_gets_no_narrow_interval():
    random = np.random.default_rng(0)
    shared = np.array([-1.0, 0.0, 1.0, 0.5, -0.5])
    base, *alike = (scored(f"c{n}", 30 + shared + random.normal(0, 0.03, 5)) for n in range(9))
    apart = scored("apart", 30 + shared[::-1] * [1, 1, -1, 1, 1])
    exact = np.diff(stats.ttest_rel(apart.scores, base.scores).confidence_interval())[0] / 2
    assert half_width(versus(apart, base, others=alike)) > 0.8 * exact


def test_configs_that_go_together_on_one_side_do_not_average_out():
    a, b = sample("a", [1, 2, 3]), sample("b", [1, 2, 3])
    twins = [
        (w / 4, replace(s, family=f"{s.family}{n}")) for w, s in ((1, a), (-1, b)) for n in range(4)
    ]
    noise = SeedNoise([each for _, each in twins], 5)
    one_pair = judge([(1, twins[0][1]), (-1, twins[-1][1])], noise, Correction.even(1))
    assert half_width(judge(twins, noise, Correction.even(1))) > 0.8 * half_width(one_pair)


def test_a_side_with_one_seed_left_borrows_no_noise():
    assert versus(scored("one", [40.0]), quiet_configs()[0], others=quiet_configs()).low is None


def test_seed_noise_is_never_less_than_the_luck_on_single_sentences():
    a, b = sample("a", [1, 2, 3], deviation=0), sample("b", [1, 2, 3], deviation=0)
    same_by_chance = [replace(each, scores=np.full(3, each.scores.mean())) for each in (a, b)]
    assert half_width(versus(*same_by_chance)) > 0.5 * half_width(versus(a, b))


def test_the_corrections_are_the_published_ones():
    limits = [stats.norm.isf(level_against_a_base(arms) / 2) for arms in (1, 2, 5, 9)]
    assert limits == pytest.approx([1.96, 2.21, 2.51, 2.69], abs=0.005)  # Dunnett 1964
    limits = [stats.norm.isf(each.level / 2) for each in at_each_look(1, 0.05, [1, 2, 3, 4, 5])]
    assert limits == pytest.approx([2.58, 2.49, 2.41, 2.34, 2.28], abs=0.005)  # Lan and DeMets


def test_shared_weights_are_paired_and_are_no_further_seeds():
    greedy, beam = [30.0, 33.0, 36.0], [30.9, 34.0, 37.1]
    paired = versus(scored("one", beam), scored("one", greedy))
    assert paired.p_value == pytest.approx(stats.ttest_rel(beam, greedy).pvalue)
    a, b = scored("a", greedy), scored("b", [32.0, 35.0, 29.0])
    assert versus(a, b, others=[scored("a", beam)] * 5) == versus(a, b)


@pytest.mark.parametrize(
    ("difference", "margin", "verdict", "note"),
    [
        (0.02, 1, "equivalent", "Within the margin of 1."),
        (0.5, 1, "better", "The difference is small: within the margin of 1."),
        (-2, 1, "worse", ""),
        (0.02, 0.1, "inconclusive", "seeds would settle it, if the difference held."),
        (0.02, None, "inconclusive", "seeds would settle it, if the difference held."),
    ],
)
def test_the_margin(difference, margin, verdict, note):
    scores = np.array([29.9, 30.0, 30.1])
    result = versus(scored("a", scores + difference), scored("b", scores[::-1]), margin=margin)
    assert (result.verdict, result.note.endswith(note), bool(result.note)) == (
        verdict,
        True,
        bool(note),
    )


def test_without_seed_noise_it_agrees_with_a_paired_bootstrap():
    (a,), (b,) = statistics_of("a", [1]), statistics_of("b", [1])
    found = versus(from_statistics("a", [a] * 3), from_statistics("b", [b] * 3))
    draws = np.random.default_rng(0).multinomial(1000, [0.001] * 1000, 4000)
    differences = aggregate.bleu(draws @ a) - aggregate.bleu(draws @ b)
    assert (found.low, found.high) == pytest.approx(
        np.quantile(differences, [0.025, 0.975]), abs=0.1
    )


def test_simulated_ablations_find_a_gain_of_one_and_little_that_is_false():
    (plain,) = verdicts.measure([SCENARIOS["Ten-arm ablation"]], 40)
    scenario = SCENARIOS["Ten-arm ablation, settled"]
    settled, correlated = verdicts.measure([scenario, replace(scenario, correlation=0.9)], 10)
    assert correlated["trials"] < 0.8 * settled["trials"]
    assert (plain["false"] <= 0.1, plain["found"] >= 0.4, plain["trials"]) == (True, True, 30)
    assert (settled["false"] <= 0.1, settled["found"] >= 0.9, settled["trials"] <= 55) == (
        (True,) * 3
    )


def test_simulated_studies_on_aer_find_a_gain_and_little_that_is_false():
    (measured,) = verdicts.measure([SCENARIOS["AER, four arms, of which one gains 0.03"]], 40)
    assert measured["false"] <= 0.1 and measured["found"] >= 0.6


@pytest.mark.parametrize("gain", np.linspace(-4, 4, 17))
def test_interval_p_value_and_verdict_agree(gain):
    found = versus(sample("a", [1, 2, 3], gain), sample("b", [1, 2, 3]), 5)
    expected = "better" if found.low > 0 else "worse" if found.high < 0 else "inconclusive"
    assert found.verdict == expected
    assert (found.p_value < 0.05) == (expected != "inconclusive")


@pytest.mark.parametrize("seeds", [[1, 1, 1], [1, 2, 3]])
def test_identical_outputs_are_never_different(seeds):
    found = versus(sample("a", seeds), replace(sample("a", seeds[::-1]), family="b"))
    assert (found.difference, found.p_value, found.verdict) == (0, 1, "inconclusive")


def test_one_seed_gives_no_verdict():
    found = versus(sample("a", [1], gain=20), sample("b", [1]))
    assert (found.verdict, found.low, "seed noise is unknown" in found.note) == (
        "inconclusive",
        None,
        True,
    )


def test_it_says_what_would_settle_it():
    a, b = [30.0, 31.0, 32.0], [30.0, 31.0, 29.0]
    needed = versus(scored("a", a), scored("b", b)).seeds_needed
    assert stats.ttest_ind_from_stats(31, 1, needed, 30, 1, needed).pvalue < 0.05
    assert stats.ttest_ind_from_stats(31, 1, needed - 2, 30, 1, needed - 2).pvalue > 0.05
    influences = np.tile([0.1, -0.1], (3, 50))
    sides = scored("a", a, influences), scored("b", b, 0 * influences)
    few = versus(*sides)
    assert (few.seeds_needed, "too few sentences to resolve" in few.note) == (None, True)
    # Their standard error is 1, so the interval is ±2, and 16 times as many would make it ±0.5.
    assert versus(*sides, margin=1).sentences_needed == 1600
    assert "About 290 would do" in versus(*sides, margin=2.35).note


def test_seeds_can_show_a_large_difference_on_too_few_sentences_for_the_margin():
    influences = np.tile([0.1, -0.1], (3, 50))  # alone, they leave an interval of ±2
    a, b = scored("a", [32, 36, 40], influences), scored("b", [30, 34, 26], 0 * influences)
    result = versus(a, b, margin=1)
    assert (result.verdict, result.sentences_needed) == ("inconclusive", None)
    assert 3 < result.seeds_needed < 12


GRID = "space: {attention: [global, local_m], window: [1, 2], layers: [1, 2]}"


def planted(task):
    return {"gain": 6 * (task.values["layers"] - 1) - 3 * task.values.get("window", 0)}


def test_effects_come_from_matched_configs(tiny):
    simulate(path := tiny(GRID), planted, sentences=4000)
    found = {
        each.axis: (each.pairs, result.difference)
        for each, result in Comparisons(results_of(path)).effects.items()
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
