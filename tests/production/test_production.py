import shutil
import subprocess
import sys
from itertools import count, islice

import pytest
from helpers import STUDY, TINY, queue_for, results_of, run_study, train_all, write_tiny_corpus

import study


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A trained study, with its three configs exported."""
    folder = tmp_path_factory.mktemp("production")
    write_tiny_corpus(folder)
    space = "design: ablation\nspace: {attention: none, tokenizer: word}\nseeds: [1]"
    (folder / "tiny.yaml").write_text(TINY.replace("epochs: 3", "epochs: 6") + space)
    train_all(folder / "tiny.yaml")
    for name, selector in {
        "base": "base",
        "plain": "attention=none",
        "words": "tokenizer=word",
    }.items():
        study.export("tiny", folder / name, config=selector, store=folder / "runs")
    return folder


def base_trial(home):
    results = results_of(home / "tiny.yaml")
    record = next(iter(results.records.values()))
    return record, results.reader.translations(record).hypotheses["test"]


def test_an_export_alone_reproduces_its_trial_without_ray(home, tmp_path):
    shutil.copytree(home / "base", tmp_path / "model")
    names = ["README.md", "model.safetensors", "settings.json", "study.yaml", "tokenizer.model"]
    assert sorted(path.name for path in (tmp_path / "model").iterdir()) == names
    script = "import sys; sys.modules['ray'] = None; from study.cli import main; main()"
    lines = (home / "test.xx").read_text().splitlines()
    text = "\ufeff\r\n" + "\r\n".join([*lines, " ", lines[0]])
    command = [sys.executable, "-c", script, "translate", tmp_path / "model"]
    found = subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout
    expected = base_trial(home)[1]
    assert found.decode().split("\n") == ["", *expected, "", expected[0], ""]


def test_translate_answers_before_its_input_ends(home):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*STUDY, "translate", home / "base"], **pipes) as process:
        print((home / "test.xx").read_text().splitlines()[0], file=process.stdin, flush=True)
        assert process.stdout.readline().strip() == base_trial(home)[1][0]


def test_the_api_streams_endless_input(home):
    found = list(
        islice(
            study.Translator(home / "words").translate("" if n % 2 else "bada" for n in count()), 4
        )
    )
    assert found[1::2] == ["", ""]
    assert found[0] == found[2] != ""


def test_its_study_file_retrains_the_same_trial(cli, home):
    record = base_trial(home)[0]
    row = cli("train", home / "base/study.yaml", "--json").json
    assert (row["trial_id"], row["test_bleu"]) == (
        record.task.trial_id,
        record.metrics["test_bleu"],
    )


def test_ensembles(home):
    lines = (home / "test.xx").read_text().splitlines()

    def translate(*names):
        return list(study.Translator(*(home / name for name in names)).translate(lines))

    assert translate("base", "base") == translate("base") != translate("base", "plain")
    with pytest.raises(study.InputError, match="differ in their vocabulary"):
        translate("base", "words")


def test_align_gives_the_links_that_the_trial_was_scored_on(cli, home, tmp_path):
    (tmp_path / "found").write_text(
        cli("align", home / "base", home / "gold.xx", home / "gold.yy").out
    )
    found = cli("aer", home / "gold.links", "found", "--json").json
    assert found["aer"] == pytest.approx(base_trial(home)[0].metrics["aer_posterior"])
    assert (
        "has no attention" in cli("align", home / "plain", home / "gold.xx", home / "gold.yy").err
    )


def test_align_says_where_it_stops_reading(cli, home, tmp_path):
    word = (home / "gold.xx").read_text().split()[0]
    (tmp_path / "long").write_text(f"{word} " * 1100)
    (tmp_path / "short").write_text(word)
    assert "Only the first 1023 tokens" in cli("align", home / "base", "long", "short").err
    assert not cli("align", home / "base", "short", "short").err


def test_translate_with_its_input_closed(home):
    command = ["sh", "-c", '"$@" <&-', "sh", *STUDY, "translate", home / "base"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2 and "standard input is closed" in done.stderr


def test_export_overwrites_nothing_and_damage_is_noticed(cli, home, tmp_path):
    (tmp_path / "README.md").write_text("mine")
    assert cli("export", "tiny", tmp_path, "--store", home / "runs").status == 2
    assert (tmp_path / "README.md").read_text() == "mine"
    shutil.copytree(home / "base", tmp_path / "model")
    (tmp_path / "model/model.safetensors").write_bytes(b"cut")
    assert "model.safetensors is damaged" in cli("translate", "model").err


@pytest.mark.parametrize("name", ["README.md", "study.yaml", "settings.json", "model.safetensors"])
def test_exporting_again_keeps_an_edit(cli, home, tmp_path, name):
    command = "export", "tiny", "model", "--store", home / "runs"
    assert cli(*command).status == cli(*command).status == 0
    path = tmp_path / "model" / name
    edited = path.read_bytes().replace(b'"beam_size": 2', b'"beam_size": 3') + b"\n"
    path.write_bytes(edited)
    reply = cli(*command)
    assert (reply.status, name in reply.err, path.read_bytes()) == (2, True, edited)


def test_an_untouched_export_gets_a_newer_model_card(cli, tiny, tmp_path):
    cli("train", path := tiny("seeds: [1]"))
    cli("export", "tiny", "model")
    queue_for(path, ["seeds=[1, 2]"])
    assert cli("export", "tiny", "model", "--config", "base").status == 0
    assert "unfinished" in (tmp_path / "model/README.md").read_text()


@pytest.mark.parametrize(
    "arguments", [["--help"], ["report", "tiny"], ["pick", "tiny"], ["status", "tiny"]]
)
def test_reading_commands_import_neither_torch_nor_ray(home, arguments, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    done = run_study(home, *arguments, check=True)
    imported = {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & (
        {"torch", "ray"} | ({"numpy", "pydantic"} if arguments == ["--help"] else set())
    )
