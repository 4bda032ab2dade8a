"""Inputs that the first release misread, and others of their kinds."""

import json
import re
import shutil
from pathlib import Path

import pytest
import sacrebleu
from helpers import corpus_of, markdown_report, one_line, write_lines

import study
from study.data.tokenizer import UNKNOWN
from study.data.vocabulary import learn_vocabulary
from study.errors import InputError
from study.spec.methods import VERSIONS
from study.store.migrations import format_1
from study.store.store import Store

CASES = Path(__file__).parents[1] / "fixtures/cases"


def read(case, name="study.yaml"):
    return corpus_of(CASES / case / name)


def all_pairs(corpus):
    return [p for s in corpus.splits.values() for p in zip(s.source, s.target, strict=True)]


def lines(path):
    return Path(path).read_text().splitlines()


@pytest.fixture
def trained(cli, tmp_path):
    """The reply of `study train`, and the translations of the test set."""

    def train(case, *more):
        shutil.copytree(CASES / case, tmp_path, dirs_exist_ok=True)
        reply = cli("train", "study.yaml", "--json", *more)
        store = Store("runs")
        return reply, store.trials.outputs(store.trials.find(reply.json["trial_id"])).hypotheses

    return train


def test_two_tables_are_joined():
    rows = [row for n in (1, 2) for row in lines(CASES / f"two-tables/part{n}.tsv")]
    assert sorted(map("\t".join, all_pairs(read("two-tables")))) == sorted(rows)


def test_headings_in_any_language():
    pairs = all_pairs(read("language-headings"))
    assert len(pairs) == 40
    assert all(s.startswith("Juna") and t.startswith("Tåg") for s, t in pairs)


def test_regional_columns():
    assert all("ônibus" in target for _, target in all_pairs(read("regional-columns")))
    with pytest.raises(InputError, match="no columns for en and zh-TW"):
        read("regional-columns", "wrong-script.yaml")


def test_a_row_of_data_is_no_header(caplog):
    assert len(all_pairs(read("header-word-in-data"))) == 41
    assert "corpus.tsv:13 may be the header" in caplog.text


def test_empty_first_targets_are_counted():
    corpus = read("empty-first-targets")
    empty = sum(row.endswith("\t") for row in lines(CASES / "empty-first-targets/corpus.tsv"))
    assert (corpus.info.dropped["empty"], len(all_pairs(corpus))) == (empty, 40 - empty)


def test_text_inside_objects():
    pair = "Der Zug Nummer 1 kommt spät.", "Train number 1 is late."
    assert pair in all_pairs(read("nested-cells"))


def test_a_list_of_references():
    test = read("reference-list").splits["test"]
    assert (test.target[0][:9], test.more_references[0][0][:7]) == ("The woman", "A woman")


def test_sgml():
    test = read("sgm-as-text").splits["test"]
    files = sorted((CASES / "sgm-as-text").glob("*.sgm"), key=lambda path: "ref" in path.name)
    segments = [re.findall(r'<seg id="\d+">(.*)</seg>', path.read_text()) for path in files]
    assert [test.source, test.target] == segments
    assert len(test.source) > 1


def test_references_outside_nfc_get_both_scores(cli, trained):
    reply, hypotheses = trained("nfc-references")
    theirs = sacrebleu.corpus_bleu(hypotheses["test"], [lines("test.hi")]).score
    assert theirs < reply.json["test_bleu"] - 10
    both = f"{reply.json['test_bleu']:.2f} here, where both sides are in NFC, but sacrebleu gives "
    for text in (reply.err, markdown_report(cli, "study")):
        assert f"{both}{theirs:.2f}" in one_line(text)


@pytest.mark.parametrize("tokenizer", ["bpe", "unigram", "word"])
@pytest.mark.parametrize("text", ["<unk>", "<s>", "</s>", "<pad>", "▅", "a▁b", "▁", "⁇"])
def test_what_sentencepiece_reserves_is_text(tokenizer, text):
    sentences = [f"One {text} here.", f"{text}, two", "plain"]
    vocabulary = learn_vocabulary(tokenizer, 100, sentences)
    encoded = vocabulary.encode(sentences)
    assert min(map(min, encoded)) > 3 > UNKNOWN
    assert [*map(vocabulary.decode, encoded)] == sentences


@pytest.mark.parametrize(
    ("case", "change", "released"),
    [
        ("literal-unk", "base.tokenizer=bpe", "tcc00f3134ae8c56"),
        ("literal-unk", "base.tokenizer=word", "t2440641092048b9"),
        ("copied-name-space", "base.replace_unknown=true", "t1580ade0eedbe9b"),
        ("copied-name-space", "base.replace_unknown=false", "tff4f0a6acb79c98"),
        ("output-cut", "seeds=[1]", "teb18a14cf6fabdf"),
        ("output-cut", "base.tokenizer=bpe", "tff7bc4e8ad52dfe"),
    ],
)
def test_trials_on_such_text_keep_their_released_ids(cli, monkeypatch, case, change, released):
    then = json.loads(Path(format_1.__file__).with_name("format_1_defaults.json").read_text())
    monkeypatch.setattr("study.spec.current_defaults._TABLE", then["rnn"] | {"vocab_size": 2000})
    monkeypatch.setitem(VERSIONS, "unknown words", 1)
    reply = cli("plan", CASES / case / "study.yaml", "--no-estimate", "--json", "--set", change)
    assert reply.json["trials"][0]["trial_id"] == released


def test_text_in_pieces(tmp_path, caplog):
    with pytest.raises(InputError, match="already cut into SentencePiece pieces"):
        read("spm-pieces")
    write_lines(tmp_path / "all.tsv", [f"Ha@@ us {n}\thouse number {n} here" for n in range(40)])
    (tmp_path / "s.yaml").write_text("data: {source: de, target: en, train: all.tsv}")
    corpus_of(tmp_path / "s.yaml")
    assert "already cut into subword pieces: train.source, valid.source, test.source" in caplog.text


@pytest.mark.slow
def test_long_output_is_not_cut_but_an_old_export_keeps_its_limit(cli, trained, caplog):
    reply, hypotheses = trained("output-cut")
    assert reply.json["cut_lines"] == 0
    assert all(line.endswith("។") for line in hypotheses["test"])
    cli("export", "study", "model")
    assert [*study.Translator("model").translate(lines("test.en"))] == hypotheses["test"]
    manifest = Path("model/settings.json")
    older = manifest.read_text().replace('"format_version": 2', '"format_version": 1')
    manifest.write_text(re.sub(r'"length_ratio": \d+,', "", older))
    cut = [*study.Translator("model").translate(lines("test.en"))]
    assert sum(not line.endswith("។") for line in cut) > 0


@pytest.mark.slow
def test_cut_lines_are_counted(trained, monkeypatch):
    monkeypatch.setattr("study.data.tokens.TokenPairs.length_ratio", lambda _: 2)
    reply, hypotheses = trained("output-cut")
    cut = sum(not line.endswith("។") for each in hypotheses.values() for line in each)
    assert 0 < cut <= reply.json["cut_lines"]
    assert f"{reply.json['cut_lines']} of 60 translations were cut" in reply.err


def test_ordinary_thai_is_kept():
    assert read("thai-length").info.dropped == {"empty": 0, "too_long": 0}


@pytest.mark.slow
def test_a_copied_word_keeps_to_its_bracket(trained):
    _, hypotheses = trained("copied-name-space")
    assert all(re.search(r" \(\w+\)\.$", line) for line in hypotheses["test"])


@pytest.mark.parametrize(
    ("before", "copied", "expected"),
    [("¿", "▁X", "¿X"), ('"', "X", '"X'), ("the", "X", "the X"), ("-", "▁X", "- X")],
)
def test_the_space_before_a_copied_word(before, copied, expected):
    vocabulary = learn_vocabulary("word", 20, [before])
    assert vocabulary.decode([4, UNKNOWN], ["", copied]) == expected


def test_an_unknown_neighbour_is_copied_in_place_of_a_known_word():
    vocabulary = learn_vocabulary("word", 20, ["am See (am) am"])
    copied = vocabulary.stand_ins("am See (Guzo) am Pebo Lavi", range(8))
    assert copied == ["▁am", "▁See", "Guzo", "Guzo", "Guzo", "▁Pebo", "▁Pebo", "▁Lavi"]


def test_short_references_get_advice(caplog):
    read("literal-unk")
    assert "chrF" not in caplog.text
    read("short-bleu-zero")
    assert "30 of 30 validation references have under four words" in caplog.text


def test_validation_in_the_test_set_and_copies_are_counted(caplog, tmp_path):
    read("valid-in-test")
    assert "10 of 11 test sentences also occur in the validation set" in caplog.text
    shutil.copytree(CASES / "valid-in-test", tmp_path, dirs_exist_ok=True)
    shutil.copy(tmp_path / "test.de", tmp_path / "test.en")
    corpus_of(tmp_path / "study.yaml")
    assert "In 11 of 11 test pairs the target is a copy of the source" in caplog.text


def test_a_wide_space_is_a_word_to_aligners(cli, tmp_path):
    gold = CASES / "wide-space-word/gold"
    texts = ["--source", f"{gold}.ja", "--target", f"{gold}.en"]
    assert cli("aer", f"{gold}.links", f"{gold}.links", *texts, "--json").json["aer"] == 0
    sets = ", ".join(f"{key}: '{gold}'" for key in ("train", "valid", "test", "alignments"))
    (tmp_path / "s.yaml").write_text(
        f"data: {{source: ja, target: en, keep_overlap: true, {sets}}}"
    )
    corpus = corpus_of(tmp_path / "s.yaml")
    source, target = (side[1].split() for side in corpus.splits["aligned"].sides.values())
    words = {(source[i], target[j]) for i, j in corpus.gold[1].sure}
    assert words == {("第一", "one"), ("章", "chapter"), ("犬", "dog"), ("話", "story")}
