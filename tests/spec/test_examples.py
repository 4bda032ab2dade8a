from pathlib import Path

import pytest
from helpers import results_of, simulate

EXAMPLES = sorted(path.stem for path in Path(__file__).parents[2].glob("search_spaces/*.yaml"))
TINY_DATA = "data={source: xx, target: yy, train: train, valid: valid, test: test}"
ON_FILES = ["adaptation", "adaptation-parent", "distillation", "fine-tuning", "mixture"]
OF_THE_DATA = ["verdict_metric=test_bleu", "verdict_sets=[test]"]


def test_init_lists_every_example_and_overwrites_nothing(cli, tmp_path):
    assert list(cli("init", "--json").json["examples"]) == EXAMPLES
    (tmp_path / "grid.yaml").write_text("mine")
    assert cli("init", "grid").status == 2
    assert (tmp_path / "grid.yaml").read_text() == "mine"


@pytest.mark.parametrize("name", ON_FILES)
def test_an_example_on_data_runs_on_the_files_that_it_names(cli, exports, tmp_path, name):
    for folder in ("domain", "general", "captions", "hansards"):
        (tmp_path / folder).symlink_to(tmp_path)
    for side in ("xx", "yy"):
        (tmp_path / f"val.{side}").symlink_to(tmp_path / f"valid.{side}")
    (tmp_path / "teacher").symlink_to(tmp_path / "parent")
    assert cli("init", name).status == 0
    overrides = ["data.source=xx", "data.target=yy", "settle=null", "seeds=[1]"]
    tasks = simulate(tmp_path / f"{name}.yaml", overrides=overrides)
    assert len(tasks) >= (1 if name == "adaptation-parent" else 3)


@pytest.mark.parametrize("name", [name for name in EXAMPLES if name not in ON_FILES])
def test_an_example_runs_through_its_design(cli, tiny, tmp_path, name, caplog):
    assert cli("init", name).status == 0
    smaller = ["budget.configs=7"] if name in ("cluster", "search") else []
    tasks = simulate(tmp_path / f"{name}.yaml", overrides=[TINY_DATA, *OF_THE_DATA, *smaller])
    assert len({task.config_id for task in tasks}) >= (1 if "recipe" in name else 2)
    assert results_of(tmp_path / f"{name}.yaml").contenders[0].role == "verdict"
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


@pytest.mark.parametrize("name", ["sutskever", "bahdanau", "luong"])
def test_a_papers_recipe_trains_when_scaled_down(cli, tiny, name):
    cli("init", name)
    sizes = ["hidden_size=16", "embedding_size=8", "epochs=1", "batch_tokens=400"]
    overrides = [TINY_DATA, "resources.gpus=0", *(f"base.{size}" for size in sizes)]
    row = cli("train", f"{name}.yaml", "--json", *(f"--set={each}" for each in overrides)).json
    assert (row["status"], row["initialization"], row["tokenizer"]) == ("completed", name, "word")
    assert row["valid_perplexity"] < row["vocab_size"]
