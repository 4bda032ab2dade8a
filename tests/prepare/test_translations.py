"""`translate_with`"""

import pytest
from helpers import inputs_of, one_line, queue_for, train_all, write_lines

import study
from study.data.pairs import Pairs
from study.errors import InputError, StudyError
from study.execution.in_process import translate_here
from study.trial import exported

DISTILLED = "data.corpora={made: {source: train.xx, translate_with: parent}}"
BACK = "data.corpora={made: {target: train, translate_with: back}}"
ON_IT = "space: {train_on: [train, made]}\nseeds: [1]"


@pytest.fixture
def translated(monkeypatch):
    """The lines of each call of an export, of which there are several."""
    monkeypatch.setattr("study.prepare.translations.PART_LINES", 128)
    calls, real = [], exported.translator_of

    def translator_of(*arguments):
        translate = real(*arguments)
        return lambda lines: calls.append(lines) or translate(lines)

    monkeypatch.setattr(exported, "translator_of", translator_of)
    return calls


def made_by(plan):
    return Pairs.joined(plan.corpus.texts.parts(plan.study.corpus.corpora["made"].text, ""))


@pytest.mark.parametrize(("corpora", "model"), [(DISTILLED, "parent"), (BACK, "back")])
def test_the_missing_side_is_what_the_export_writes(cli, tiny, exports, corpora, model):
    plan = queue_for(tiny(ON_IT), [corpora]).plan
    translate_here(plan)
    made, real = made_by(plan), plan.corpus.pairs("train")
    given, written = (made.source, made.target)[:: 1 if model == "parent" else -1]
    assert given == (real.source if model == "parent" else real.target)
    assert written == [*study.Translator(model).translate(given)]


def test_a_student_trains_on_it_and_other_trials_keep_their_names(cli, tiny, exports, translated):
    (before,) = train_all(tiny("seeds: [1]")).finished
    planned = cli("plan", path := tiny(ON_IT), "--set", DISTILLED, "--json")
    assert (planned.json["lines_to_translate"], planned.json["least_trials"]) == (400, 1)
    assert "trains every trial again" not in planned.err
    translated.clear()  # of the estimate
    (student,) = train_all(path, [DISTILLED]).finished
    assert student.task.trial_id == planned.json["trials"][1]["trial_id"]
    assert student.training.curve[0].loss != before.training.curve[0].loss
    train_all(path, [DISTILLED, "seeds=[2]", "name=another"])
    assert [*map(len, translated)] == [128, 128, 128, 16]
    assert cli("export", "tiny", "student", "--config", "train_on=made").status == 0
    card = path.with_name("student").joinpath("README.md").read_text()
    assert "whose targets were written by parent (trial " in card
    again = cli("train", "student/study.yaml", "--store", "other", "--json").json
    assert again["valid_perplexity"] == student.metrics["valid_perplexity"]


def test_it_resumes_and_repairs_only_what_is_missing(tiny, exports, translated, monkeypatch):
    def stop_after_two(*_):
        if len(translated) == 2:
            raise KeyboardInterrupt

    with monkeypatch.context() as stopping, pytest.raises(KeyboardInterrupt):
        plan = queue_for(path := tiny(ON_IT), [DISTILLED]).plan
        stopping.setattr("study.progress.Meter.add", stop_after_two)
        translate_here(plan)
    translate_here(plan := queue_for(path, [DISTILLED]).plan)
    assert len(translated) == 4
    whole = made_by(plan)
    for damaged in (
        *path.parent.glob("runs/shards/*/*"),
        *path.parent.glob("runs/translations/*/1/*"),
    ):
        damaged.write_bytes(b"")
    translate_here(plan := queue_for(path, [DISTILLED]).plan)
    assert (made_by(plan), translated[4:]) == (whole, [translated[1]])


def test_what_the_students_vocabulary_cannot_spell_is_counted(tiny, exports, tmp_path, caplog):
    write_lines(tmp_path / "new.xx", ["bi ж", "bi"])
    translate_here(queue_for(tiny(ON_IT), [DISTILLED.replace("train.xx", "new.xx")]).plan)
    assert "The study's vocabulary cannot spell 1 of" in caplog.text


def test_a_corpus_that_no_trial_uses_is_not_translated(tiny, exports, translated):
    translate_here(queue_for(tiny(), [DISTILLED]).plan)
    assert translated == []


def test_blank_translations_are_dropped_and_counted(tiny, exports, monkeypatch, caplog):
    def blanking(count):
        lines_for = lambda lines: [""] * count + lines[count:]  # noqa: E731
        monkeypatch.setattr(exported, "translator_of", lambda *_: lines_for)

    blanking(400)
    with pytest.raises(StudyError, match="All translations by back are blank"):
        translate_here(queue_for(tiny(ON_IT), [BACK]).plan)
    blanking(3)
    train_all(path := tiny(ON_IT), [DISTILLED])
    assert "3 of 400 translations by parent, which were blank" in caplog.text
    queue_for(path, [DISTILLED])
    table = study.load_table("tiny", store=path.parent / "runs")
    assert table["pairs_trained_on"].to_pylist() == [400, 397]


@pytest.mark.parametrize(
    "corpora", [DISTILLED.replace("parent", "back"), BACK.replace("back", "parent")]
)
def test_the_exports_languages_are_checked(tiny, exports, corpora):
    with pytest.raises(
        InputError, match=r"needs a model from (\w+) to (\w+), .* translates \2 to \1"
    ):
        inputs_of(tiny(), [corpora])


def test_an_export_for_serving_is_refused(cli, tiny, exports, tmp_path):
    manifest = tmp_path / "parent/settings.json"
    manifest.write_text(manifest.read_text().replace('"pytorch"', '"onnx"'))
    assert "Export without --format" in one_line(cli("plan", tiny(), "--set", DISTILLED).err)


@pytest.mark.parametrize("side", ["source", "target"])
def test_the_given_side_is_checked_for_overlap_and_may_be_a_column(tiny, exports, tmp_path, side):
    test = inputs_of(path := tiny()).corpus.splits["test"]
    rows = zip(["xx", *test.source[:2], "a"], ["yy", *test.target[:2], "b"], strict=True)
    write_lines(tmp_path / "table.tsv", map("\t".join, rows))
    model = "parent" if side == "source" else "back"
    corpus = inputs_of(
        path, [f"data.corpora.made={{{side}: table.tsv, translate_with: {model}}}"]
    ).corpus
    made = corpus.info.corpora["made"]
    assert made.dropped["overlap"] == 2
    assert corpus.texts.pairs(made.translated.given).source == ["a" if side == "source" else "b"]


def test_a_teacher_never_translates_what_was_held_out_of_train(tiny, exports):
    data = "data={source: xx, target: yy, train: train, limit: 200}"
    info = inputs_of(tiny(), [data, DISTILLED]).corpus.info
    assert info.corpora["made"].translated.given[0] == info.train[0]
