"""Python's functions against the commands, and what helps at a shell or in an editor."""

import inspect
import json
import os
import re
import subprocess
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from helpers import STUDY, TINY, queue_for, simulate, train_all
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

import study
from study.cli import main
from study.store.leases import Lease
from study.store.records import Running

ROOT = Path(__file__).parents[2]
load = YAML(typ="safe").load


@pytest.mark.parametrize("name", ["plan", "run", "compare", "pick", "report", "export", "align"])
def test_a_function_takes_its_commands_arguments(name):
    flags = {each.opts[0].lstrip("-").replace("-", "_") for each in main.commands[name].params}
    taken = {*inspect.signature(getattr(study, name)).parameters} | {"set", "json", "reports"}
    assert flags <= taken


def test_they_return_what_the_commands_print(cli, tiny, tmp_path):
    path = tiny("space: {layers: [1, 2]}\nseeds: [1]")
    train_all(path)
    assert study.plan(path) == cli("plan", path, "--json").json
    pair = "tiny", "layers=1", "layers=2"
    assert study.compare(*pair, on=["valid"]) == cli("compare", *pair, "--on=valid", "--json").json
    picked = study.pick("tiny", require="parameters>=1")
    assert picked == cli("pick", "tiny", "--require=parameters>=1", "--json").json
    assert study.report("tiny") == cli("report", "tiny", "--json").json
    assert study.export("tiny", "m") == cli("export", "tiny", "m", "--json").json
    sides = "m", "gold.xx", "gold.yy"
    assert study.align(*sides) == cli("align", *sides).out.splitlines()
    for call in (
        lambda: study.pick("tiny", confirm=0),
        lambda: study.pick("tiny", runtime="tvm"),
        lambda: study.export("tiny", "n", format="onxx"),
        lambda: study.align(*sides, read_out="best"),
    ):
        with pytest.raises(study.InputError):
            call()


def test_a_mapping_is_read_as_its_file(cli, tiny):
    path, mapping = tiny("space: {layers: [1, 2], dropout: [0, 1e-5]}"), load(TINY)
    mapping["data"]["train"] = Path("train")
    mapping |= {"space": {"layers": np.arange(1, 3), "dropout": (0, 1e-5)}, "seeds": range(1, 4)}
    ours, theirs = (study.plan(each, no_estimate=True) for each in (mapping, path))
    assert ours == theirs | {"name": "study"}
    with pytest.raises(study.InputError, match=re.escape("study['base']['windw']: unknown")):
        study.plan(mapping | {"base": {"windw": 3}})
    with pytest.raises(study.InputError, match="it holds a set"):
        study.plan(mapping | {"seeds": {1, 2}})


def test_status_shows_where_each_running_trial_stands(cli, tiny):
    queue = queue_for(tiny())
    now = Running(share_done=0.5, epoch=1.5, loss=4.25, valid_greedy_bleu=12.5)
    lease = Lease(queue.store.files, "tiny")
    lease.progress = {queue.next_task().trial_id: now}.copy
    with lease:
        assert re.search(r"base, seed 1 +50% +1.50 +4.25 +12.50", cli("status", "tiny").out)
        assert cli("status", "tiny", "--json").json["running_trials"][0]["loss"] == 4.25


def test_version_and_completion_in_bash(cli, tiny):
    assert version("nmt-study") in cli("--version").out
    simulate(tiny())
    script = """
    eval "$(_STUDY_COMPLETE=bash_source study)"
    for line in "study exp" "study pick t" "study init quick" "study export tiny m --format on"; do
      COMP_WORDS=($line); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); COMPREPLY=()
      _study_completion study; echo "${COMPREPLY[@]}"
    done
    """
    env = os.environ | {"PATH": f"{Path(STUDY[0]).parent}{os.pathsep}{os.environ['PATH']}"}
    completed = subprocess.check_output(["bash", "-c", script], env=env, text=True)
    assert completed.split() == ["export", "tiny", "quickstart", "onnx"]


def test_the_json_schema_takes_our_examples_and_not_mistakes(cli):
    written = Path(cli("init", "schema", "--json").json["file"]).read_text()
    assert written == (ROOT / "docs/study.schema.json").read_text(), "run: study init schema"
    Draft202012Validator.check_schema(schema := json.loads(written))
    validator, toy = Draft202012Validator(schema), {"data": {"corpus": "toy"}}
    pages = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    texts = [path.read_text() for path in ROOT.glob("search_spaces/*.yaml")]
    texts += [t for t in re.findall(r"```yaml\n(.*?)```", pages, re.S) if t.count("base:") < 2]
    for text in texts:
        validator.validate(toy | load(text))
    for mistake in ("base: {windw: 3}", "space: {score: [dott]}", "seeds: 3", "tracks: {}"):
        assert not validator.is_valid(toy | load(mistake))
