"""What a release has stored still opens. A released format's fixtures are never made again.

Every test here runs with every default changed, since nothing stored may depend on them.
"""

import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from helpers import markdown_report, results_of, train_all

import study
from study.nmt.training.trainer import Trainer

FIXTURES = Path(__file__).parents[1] / "fixtures"
BY_THE_TEST = ["low", "high", "p_value", "seeds_needed"]
pytestmark = pytest.mark.usefixtures("other_defaults")


@pytest.fixture
def additions(tmp_path):
    return shutil.copytree(FIXTURES / "format-1-additions", tmp_path, dirs_exist_ok=True)


def assert_tables_come_back(cli, changed=()):
    """`changed` names the columns of verdicts whose values have been corrected since."""
    assert cli("report", "fixture", "--reports", "new").status == 0
    tables = sorted(Path("tables").glob("*.parquet"))
    assert len(tables) >= 6
    for old in tables:
        before = pq.read_table(old)
        if old.stem in ("comparisons", "other_comparisons", "effects"):
            before = before.drop_columns([*changed])
        if "note" in before.column_names:  # its wording may change, and its numbers may not
            before = before.drop_columns(["note"])
        now = pq.read_table(Path("new/fixture", old.name), columns=before.column_names)
        assert now.to_pylist() == [pytest.approx(row) for row in before.to_pylist()]
    plan, stored = (
        cli("plan", "fixture.yaml", "--json").json,
        pq.read_table("tables/trials.parquet"),
    )
    assert [trial["trial_id"] for trial in plan["trials"]] == stored["trial_id"].to_pylist()
    assert plan["most_trials"] == 0


def assert_translated_as(trial_id, found):
    rows = pq.read_table("tables/sentences.parquet").to_pylist()
    expected = [r["hypothesis"] for r in rows if (r["trial_id"], r["split"]) == (trial_id, "test")]
    # Another processor may round a near tie the other way.
    differing = sum(a != b for a, b in zip(found, expected, strict=True))
    assert differing <= max(1, 0.02 * len(expected))


@pytest.mark.parametrize(
    ("fixture", "changed"),
    [("format-1", BY_THE_TEST), ("format-2", ())],
)
def test_each_format_still_opens_whole(cli, tmp_path, fixture, changed):
    shutil.copytree(FIXTURES / fixture, tmp_path, dirs_exist_ok=True)
    assert_tables_come_back(cli, changed)
    trial_id = cli("export", "fixture", "again", "--json").json["trial_id"]
    sources = results_of(tmp_path / "fixture.yaml").reader.pairs("test").source
    for folder in ("model", "again"):
        assert_translated_as(trial_id, study.Translator(folder).translate(sources))


def test_a_report_states_the_defaults_that_the_study_ran_with(cli, tmp_path):
    shutil.copytree(FIXTURES / "format-1", tmp_path, dirs_exist_ok=True)
    assert "all have architecture=rnn, score=dot, encoder=bidirectional" in markdown_report(
        cli, "fixture"
    )


def test_a_settled_study_with_a_baseline_and_a_users_metric_still_opens_whole(cli, additions):
    # Today's test settles it one look earlier, with the same verdicts.
    assert_tables_come_back(cli, [*BY_THE_TEST, "difference", "seeds"])


@pytest.mark.parametrize(
    ("folder", "config"),
    [("own-score", "score=scores.py:Weighted"), ("transformer", "architecture=transformer")],
)
def test_a_users_module_and_a_transformer_still_translate(cli, additions, folder, config):
    trial_id = cli("export", "fixture", "again", "--config", config, "--json").json["trial_id"]
    sources = (additions / "corpus/test.xx").read_text().splitlines()
    for model in (folder, "again"):
        assert_translated_as(trial_id, study.Translator(model, trust_code=True).translate(sources))


@pytest.mark.parametrize("folder", ["onnx", "ctranslate2"])
def test_an_export_to_serve_still_runs(cli, additions, folder):
    with (additions / "corpus/test.xx").open() as sources:
        found = subprocess.check_output([sys.executable, f"{folder}/translate.py"], stdin=sources)
    expected = (additions / f"{folder}.yy").read_bytes().splitlines()
    assert sum(a != b for a, b in zip(found.splitlines(), expected, strict=True)) <= 1
    sources = (additions / "corpus/test.xx").read_text().splitlines()
    assert [*study.Translator(folder).translate(sources)] == found.decode().splitlines()


def test_longer_training_still_goes_on_from_the_kept_states(additions, monkeypatch):
    steps, real = [], Trainer.train_step
    monkeypatch.setattr(Trainer, "train_step", lambda self: steps.append(self.step) or real(self))
    longer = train_all(additions / "fixture.yaml", ["base.epochs=13", "seeds=[1]", "settle=null"])
    assert steps == [*range(172, 13 * 18)] * 3
    assert all(record.metrics["valid_perplexity"] < 10 for record in longer.finished)
