from dataclasses import replace
from pathlib import Path

import pytest
from helpers import queue_for

from study.spec import identity
from study.spec.settings import SETTINGS, resolve
from study.store import tasks
from study.store.records import Task
from study.store.store import Store

FIRST_RELEASE = """attention score window encoder decoder self_attention input_feeding cell layers
embedding_size hidden_size maxout_size tie_embeddings dropout tokenizer vocab_size initialization
optimizer learning_rate halve_after halve_every clip_norm batch_tokens epochs label_smoothing
precision beam_size replace_unknown"""


def test_released_trials_keep_their_ids():
    store = Store(Path(__file__).parents[1] / "fixtures/format-1/runs")
    study = store.study("fixture")
    stored = [record.task for record in store.records_of(study).values()]
    assert len(stored) == 4
    assert [tasks.make_task(task.settings, task.seed, study.corpus) for task in stored] == stored


def test_just_the_later_settings_declare_an_old_value():
    """Apart from those that apply to no config that the first release had."""
    later = [{"epochs": ("auto",)}, {"architecture": ("transformer",)}]
    without = [n for n, s in SETTINGS.items() if s.old_value is None and s.needs not in later]
    assert sorted(without) == sorted([*FIRST_RELEASE.split(), "code_digest"])


def ids_of(settings):
    return (
        identity.config_id(settings),
        identity.weights_id(settings, 1, "data", []),
        identity.trial_id(settings, 1, "data", []),
    )


def test_a_new_setting_at_its_old_value_is_in_no_id(monkeypatch):
    before_it_existed = replace(resolve({}), cell=None)
    released = ids_of(before_it_existed)
    monkeypatch.setitem(SETTINGS, "cell", replace(SETTINGS["cell"], old_value="gru"))
    assert ids_of(resolve({"cell": "gru"})) == released
    assert not set(ids_of(resolve({"cell": "lstm"}))) & set(released)
    names = dict.fromkeys(["trial_id", "config_id", "weights_id", "data_digest"], "")
    stored = Task(**names, seed=1, values=before_it_existed.applicable())
    assert stored.values["cell"] == stored.settings.cell == "gru"


@pytest.mark.parametrize("changes_weights", [False, True])
def test_a_fix_renames_only_the_trials_that_it_affects(tiny, monkeypatch, changes_weights):
    path = tiny("space: {cell: [lstm, gru]}\nseeds: [1]")
    lstm, gru = queue_for(path).plan.tasks.values()
    fix = tasks.Fix("a fix", lambda settings, corpus: settings.cell == "gru", changes_weights)
    monkeypatch.setattr(tasks, "FIXES", [fix])
    unaffected, fixed = queue_for(path).plan.tasks.values()
    assert (unaffected, fixed.config_id) == (lstm, gru.config_id)
    assert fixed.trial_id != gru.trial_id
    assert (fixed.weights_id != gru.weights_id) == changes_weights
