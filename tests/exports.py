"""Small trained exports, for studies that start from them or translate with them."""

import shutil

import pytest
from helpers import TINY, train_all, write_tiny_corpus

import study


@pytest.fixture(scope="session")
def _exports(tmp_path_factory):
    write_tiny_corpus(folder := tmp_path_factory.mktemp("exports"))
    text = TINY.replace("epochs: 3", "epochs: 12").replace(", alignments: gold", "") + "seeds: [1]"
    for name, languages in (
        ("parent", "source: xx, target: yy"),
        ("back", "source: yy, target: xx"),
    ):
        (path := folder / f"{name}.yaml").write_text(
            text.replace("source: xx, target: yy", languages)
        )
        train_all(path)
        study.export(name, folder / name, store=folder / "runs")
    return folder


@pytest.fixture
def exports(_exports, tiny, tmp_path):
    """The folders `parent`, from xx to yy, and `back`, the other way round."""
    for name in ("parent", "back"):
        shutil.copytree(_exports / name, tmp_path / name)
