"""A training text in many shards is the same data as in one, and is read only once."""

import json
import logging
import os
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import corpus_of, inputs_of, queue_for, train_all, write_lines

from study.data import splits, vocabulary
from study.data.tokens import TokenPairs
from study.errors import InputError, StudyError
from study.prepare import training_text
from study.prepare.token_shards import TokenShards
from study.progress import Interrupted, stopping_when

QUICK = "base.epochs=0.3"


@pytest.fixture
def in_small_parts(monkeypatch):
    def shrink():
        monkeypatch.setattr(training_text, "SHARD_PAIRS", 70)
        monkeypatch.setattr("study.data.readers.sampling.HEAD", 25)
        monkeypatch.setattr("study.data.readers.sampling.MOST_SAMPLED", 30)
        for module in ("sampling", "reading", "delimited"):
            monkeypatch.setattr(f"study.data.readers.{module}.ROWS_AT_ONCE", 16)

    return shrink


@pytest.fixture
def sharded(tiny, in_small_parts):
    in_small_parts()
    return tiny("seeds: [1]")


@pytest.fixture
def cleaned(monkeypatch):
    """The size of each part of the training text that is cleaned."""
    sizes, real = [], splits.usable
    monkeypatch.setattr(splits, "usable", lambda p, most: sizes.append(len(p)) or real(p, most))
    return sizes


def rows():
    """With empty sides, repeats, quotes, a line that is too long and a stretch of blank rows."""
    pairs = [(f"Juna {n // 2} on  myöhässä", f'Tåg {n} är "sent"') for n in range(300)]
    pairs[40], pairs[199], pairs[250] = ("", "Ensam rad"), ("pitkä " * 101, "lång"), ("ok", "ok")
    return [*pairs[:100], *[("", "")] * 40, *pairs[100:]]


def two_files(folder):
    for side, language in enumerate(("fi", "sv")):
        write_lines(folder / f"all.{language}", [row[side] for row in rows()] + [""] * 20 * side)
    return "all"


def quoted_tsv(folder):
    def cell(text):
        return '"{}"'.format(text.replace('"', '""').replace(" är", "\när"))

    return write_lines(folder / "all.tsv", ["fi\tsv", *(f"{a}\t{cell(b)}" for a, b in rows())]).name


def csv_with_a_rare_language(folder):
    lines = [f"{a};{b.replace(chr(34), '')};sv" for a, b in rows() if a]
    lines[211] = "Juna on täällä;Toget er her;da"
    return write_lines(folder / "all.csv", ["source;target;lang", *lines]).name


def json_with_a_rare_spelling(folder):
    objects = [{"fi": a, "sv-SE" if n == 211 else "sv": b} for n, (a, b) in enumerate(rows())]
    return write_lines(folder / "all.jsonl", map(json.dumps, objects)).name


def parquet(folder):
    table = pa.table({"translation": [{"fi": a, "sv": b} for a, b in rows()]})
    pq.write_table(table, folder / "all.parquet", row_group_size=50)
    return "all.parquet"


def tmx(folder):
    unit = '<tu><tuv xml:lang="fi"><seg>{}</seg></tuv><tuv xml:lang="sv"><seg>{}</seg></tuv></tu>'
    lines = ["<tmx><body>", *(unit.format(*row) for row in rows()), "</body></tmx>"]
    return write_lines(folder / "all.tmx", lines).name


@pytest.mark.parametrize("limit", ["null", 50, 150])
@pytest.mark.parametrize(
    "write",
    [two_files, quoted_tsv, csv_with_a_rare_language, json_with_a_rare_spelling, parquet, tmx],
)
def test_it_is_the_same_data_in_small_parts(tmp_path, in_small_parts, caplog, write, limit):
    path = tmp_path / "s.yaml"
    path.write_text(f"data: {{source: fi, target: sv, train: {write(tmp_path)}, limit: {limit}}}")
    whole, said = corpus_of(path), [*caplog.messages]
    caplog.clear()
    in_small_parts()
    parts = corpus_of(path)
    assert (parts.info, parts.real, parts.splits) == (whole.info, whole.real, whole.splits)
    assert caplog.messages == said and whole.info.dropped["too_long"] == 1
    assert bool(parts.texts.sharded(parts.info.train)) == (limit != 50)


def test_held_out_pairs_are_the_same_when_most_candidates_are_dropped(tmp_path, monkeypatch):
    (path := tmp_path / "s.yaml").write_text(
        f"data: {{source: fi, target: sv, train: {two_files(tmp_path)}}}"
    )
    before = corpus_of(path).info
    monkeypatch.setattr(splits, "_CANDIDATES", 64)
    monkeypatch.setattr(training_text, "SHARD_PAIRS", 70)
    assert corpus_of(path).info == before


@pytest.mark.parametrize("tokenizer", ["bpe", "unigram", "word"])
def test_the_shards_tokens_are_those_of_each_line(sharded, tmp_path, tokenizer):
    odd = ["a▁b <unk> (c)", "这是 一个句子。", " ".join(["-".join("abcdefghijkl")] * 90)]
    for side in ("xx", "yy"):
        write_lines(file := tmp_path / f"train.{side}", odd + file.read_text().splitlines())
    plan = queue_for(sharded, [f"base.tokenizer={tokenizer}", "base.vocab_size=60"]).plan
    (data,) = (config.data for config in plan.study.configs.values())
    text, tokens = corpus_of(sharded).splits["train"], plan.corpus.tokens(data)
    expected = TokenPairs.encode(
        plan.corpus.vocabularies.get(data.vocabulary), text.source, text.target
    )
    tokens.save_all(2)
    assert expected.source.lengths.max() == 1024 and len(tokens.shards) == 6
    for found, wanted in zip(vars(tokens.load()).values(), vars(expected).values(), strict=True):
        np.testing.assert_equal(vars(found), vars(wanted))


def test_a_trial_is_the_same_and_its_export_trains_again(cli, tiny, tmp_path, in_small_parts):
    (whole,) = train_all(path := tiny("seeds: [1]"), [QUICK]).finished
    shutil.rmtree(tmp_path / "runs")
    in_small_parts()
    (parts,) = train_all(path, [QUICK]).finished
    assert (parts.task, parts.training.curve) == (whole.task, whole.training.curve)
    assert cli("export", "tiny", "model").status == 0
    for file in tmp_path.glob("train.*"):
        file.unlink()
    (trial,) = cli("plan", "model/study.yaml", "--no-estimate", "--json").json["trials"]
    assert (trial["trial_id"], trial["done"]) == (whole.task.trial_id, True)


@pytest.mark.parametrize("is_sharded", [False, True])
def test_only_an_edit_or_another_reader_parses_again(
    tiny, tmp_path, in_small_parts, cleaned, monkeypatch, is_sharded
):
    def read():
        cleaned.clear()
        return inputs_of(path).corpus.info, sum(cleaned)

    path, file = tiny(), tmp_path / "train.yy"
    if is_sharded:
        in_small_parts()
    first, _ = read()
    file.touch()
    assert read() == (first, 0)
    times, content = file.stat(), file.read_bytes()
    file.write_bytes(content[:-2] + b"Q\n")
    os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))
    edited, parsed = read()
    assert edited.train != first.train and parsed == 400
    monkeypatch.setattr("study.prepare.fingerprint.reader_digest", lambda: "other")
    assert read() == (edited, 400)


def test_what_a_reader_said_is_said_again_and_stored_without_its_path(tmp_path, caplog):
    (path := tmp_path / "s.yaml").write_text(
        f"data: {{source: fi, target: sv, train: {csv_with_a_rare_language(tmp_path)}}}"
    )
    inputs_of(path), inputs_of(path)
    expected = f"{tmp_path / 'all.csv'}: left out the rows in other languages: 1 of da."
    assert caplog.messages.count(expected) == 2
    assert not any(b"all.csv" in file.read_bytes() for file in tmp_path.glob("runs/readings/*/*/*"))


def test_a_file_that_changes_while_it_is_read_is_not_stored(sharded, tmp_path, monkeypatch):
    real = splits.usable
    monkeypatch.setattr(
        splits, "usable", lambda *a: os.utime(tmp_path / "train.xx", (1, 1)) or real(*a)
    )
    with pytest.raises(InputError, match="changed while it was read"):
        inputs_of(sharded)
    assert not [*tmp_path.glob("runs/readings/*/*/*")]


def test_reading_and_tokenizing_resume_by_shard(sharded, tmp_path, cleaned, monkeypatch):
    with stopping_when(lambda: len(cleaned) == 4), pytest.raises(Interrupted):
        inputs_of(sharded)
    plan = queue_for(sharded).plan
    assert cleaned == [70] * 5 + [50]
    tokens = plan.corpus.tokens(next(iter(plan.study.configs.values())).data)
    encoded, real = [], TokenShards._encode
    monkeypatch.setattr(TokenShards, "_encode", lambda *a: encoded.append(a[1].name) or real(*a))
    for shard in tokens.shards[:2]:
        tokens.save(shard)
    with stopping_when(lambda: True), pytest.raises(Interrupted):
        tokens.save_all(1)
    tokens.save_all(1)
    tokens.load()
    assert sorted(encoded) == sorted(shard.name for shard in tokens.shards)


def test_long_work_says_how_far_it_is(sharded, caplog, monkeypatch):
    monkeypatch.setattr("study.progress.FIRST_SECONDS", 0)
    with caplog.at_level(logging.INFO, "study"):
        train_all(sharded, [QUICK])
    assert {"Reading the training text: 70 pairs.", "Tokenizing: 70 of 400 pairs."} < {
        *caplog.messages
    }


@pytest.mark.parametrize(
    "pattern",
    ["shards/*/*", "texts/*/*json", "readings/*/*/*", "overlaps/*/*", "vocabularies/*/*/*"],
)
@pytest.mark.parametrize("harm", [lambda b: b[:-9], lambda b: b[:-9] + bytes(9)])
def test_damage_is_mended(sharded, tmp_path, pattern, harm):
    def tokens():
        plan = queue_for(sharded, ["data.keep_overlap=true"]).plan  # so that it is counted
        shards = plan.corpus.tokens(next(iter(plan.study.configs.values())).data)
        shards.save_all(1)
        return shards.load().target.tokens.tolist(), [
            *plan.corpus.texts.parts(plan.study.corpus.train, "")
        ]

    before, damaged = tokens(), max((tmp_path / "runs").glob(pattern))
    damaged.write_bytes(harm(damaged.read_bytes()))
    try:
        after = tokens()
    except StudyError as error:
        assert f"{damaged} is damaged. Run the study again" in str(error)
        after = tokens()
    assert after == before


def test_a_node_fetches_tokens_once_and_keeps_few(sharded, tmp_path, monkeypatch):
    plan = queue_for(sharded, ["space.vocab_size=[60, 61, 62, 63, 64]"]).plan
    each, node = (
        [plan.corpus.tokens(c.data) for c in plan.study.configs.values()],
        tmp_path / "node",
    )
    first = each[0].load(node)
    expected = first.target.tokens.tolist()
    with monkeypatch.context() as fetching:
        fetching.setattr(TokenShards, "_read", None)
        assert isinstance(each[0].load(node).target.tokens.base, np.memmap)
    for tokens in each:
        tokens.load(node)
    assert len([*node.glob("*/")]) == 4 and first.target.tokens.tolist() == expected


@pytest.mark.parametrize("kind", ["bpe", "unigram"])
def test_a_large_vocabulary_is_learned_in_a_process_that_can_be_stopped(tiny, monkeypatch, kind):
    lines = [*tiny().with_name("train.xx").read_text().splitlines(), "a▁b <unk> ▅ c▅"]
    expected = vocabulary.learn_vocabulary(kind, 80, lines).pieces
    monkeypatch.setattr(vocabulary, "_MOST_CHARACTERS_IN_PROCESS", 300)
    monkeypatch.setattr(vocabulary, "_learn_subwords", None)
    assert vocabulary.learn_vocabulary(kind, 80, lines).pieces == expected
    answers = iter([False, True])
    with stopping_when(answers.__next__), pytest.raises(Interrupted):
        vocabulary.learn_vocabulary(kind, 80, lines)


def test_clean_frees_the_shards_that_no_training_text_has(cli, sharded, tmp_path, monkeypatch):
    (record,) = train_all(sharded, limited := [QUICK, "data.limit=140"]).finished
    cli("clean", "--yes")
    assert len([*tmp_path.glob("runs/shards/*/*")]) == 6 + 2
    monkeypatch.setattr("study.planning.cleaning._READING_SECONDS", -1)
    cli("clean", "--yes")
    assert len([*tmp_path.glob("runs/shards/*/*")]) == 2
    (other,) = train_all(sharded, [*limited, "seeds=[2]"]).finished
    assert other.task.data_digest == record.task.data_digest
