"""Verdicts and reports on the training data."""

import math
import re

import pytest
from helpers import lengthened, markdown_report, one_line, results_of, simulate, train_all

import study

SIZES = "space: {train_pairs: [25, 100, all]}\n"


@pytest.mark.parametrize("length", ["epochs=2", "updates=6"])
def test_every_verdict_on_unequal_training_says_by_how_much(cli, tiny, length):
    path = tiny("space: {train_pairs: [100, all], cell: [lstm, gru]}\nseeds: [1, 2]")
    train_all(path, [f"base.{length}"])
    rows = study.load_table("tiny").to_pylist()
    few, all_ = (
        next(r["updates_trained"] for r in rows if r["train_pairs"] == n) for n in (100, None)
    )
    effects = {row["axis"]: row["note"] for row in study.load_table("tiny", "effects").to_pylist()}
    pair = study.compare("tiny", "train_pairs=all,cell=gru", "train_pairs=100,cell=gru")["note"]
    texts = effects["train_pairs"], pair, markdown_report(cli), one_line(cli("report", "tiny").out)
    assert "Unequal" not in effects["cell"]
    if length == "updates=6":
        assert few == all_ == 6
        assert not any("Unequal" in text or "fixed number of epochs" in text for text in texts)
    else:
        assert all(f"One had {all_ / few:.3g} times as many" in text for text in texts)
        assert f"train_pairs=all had {all_} updates and train_pairs=100 had {few}." in texts[0]
        assert "give updates" in one_line(cli("plan", path, "--no-estimate").err)


def test_a_search_is_warned_of_it_before_it_starts(cli, tiny):
    assert "give updates" in one_line(
        cli("plan", tiny(f"{SIZES}design: search"), "--no-estimate").err
    )


@pytest.mark.figures
@pytest.mark.parametrize("design", ["grid", "ablation"])
def test_the_report_has_a_curve_and_the_gain_of_a_doubling(cli, tiny, tmp_path, design):
    def outcome(task):
        pairs = {"all": 400}.get(size := task.values["train_pairs"], size)
        return {"gain": 2 * math.log2(pairs / 400), "seed_deviation": 0.1}

    simulate(path := lengthened(tiny(f"{SIZES}design: {design}"), 600), outcome, sentences=600)
    means = {c.values["train_pairs"]: c.mean("test_bleu") for c in results_of(path).contenders}
    report = markdown_report(cli)
    gain, low, high = re.search(
        r"A doubling .* gave an average of (\S+) .*CI (\S+) to (\S+)\)", report
    ).groups()
    assert float(gain) == pytest.approx((means["all"] - means[100]) / 2, abs=0.006)
    assert 0 < float(low) < float(gain) < float(high)
    assert "from 100 to 400 pairs, which is 2 doublings." in report
    assert "25 to 400 training" in report
    assert "Training pairs" in (tmp_path / "reports/tiny/figures/size.svg").read_text()
    assert "A doubling" in cli("report", "tiny").out


def test_only_a_step_of_one_doubling_is_called_the_last_doubling(cli, tiny):
    path = lengthened(tiny("space: {train_pairs: [100, 200, all]}"), 600)
    simulate(path, lambda task: {"gain": 0}, sentences=600)
    printed = one_line(cli("report", "tiny").out)
    assert "The last doubling" in printed and "from 200 to 400 pairs." in printed


@pytest.mark.parametrize(("sizes", "smaller"), [("90, 380", 90), ("300, 380", 300)])
def test_a_size_close_to_the_largest_is_not_taken_for_a_doubling(cli, tiny, sizes, smaller):
    path = lengthened(tiny(f"space: {{train_pairs: [{sizes}, all]}}"), 600)
    simulate(path, lambda task: {"gain": 0}, sentences=600)
    assert f"from {smaller} to 400 pairs" in one_line(cli("report", "tiny").out)


def test_studies_on_other_training_data_are_compared_on_the_same_test_set(cli, tiny, tmp_path):
    for name, data, gain in (("less", ["data.limit=100", "data.valid=test"], -6), ("more", [], 0)):
        path = lengthened(tiny(name=name), 600)
        vocabulary = ["base.vocab_size=60"]  # so that the two configs have one id
        simulate(
            path, lambda t, g=gain: {"gain": g, "model": str(g)}, data + vocabulary, sentences=600
        )
    reply = cli("report", "less", "more")
    assert re.search(r"less: base +more: base +-\d.* worse", reply.out), reply
    simulate(tiny(name="other"), overrides=["data.test=valid"], sentences=600)
    assert "different test sets" in cli("report", "more", "other").err
