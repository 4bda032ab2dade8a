import gzip
import hashlib
import http.server
import threading
import tracemalloc
from functools import partial

import pytest
from helpers import corpus_of, generated, write_lines

from study.data.builtin import multi30k
from study.data.vocabulary import learn_vocabulary
from study.errors import StudyError


def append(folder, split, source, target):
    for side, line in (("xx", source), ("yy", target)):
        with (folder / f"{split}.{side}").open("a") as file:
            file.write(line + "\n")


def plan(cli, path, *more):
    return cli("plan", path, "--no-estimate", "--json", *more)


def test_different_line_counts(cli, tiny, tmp_path):
    write_lines(tmp_path / "test.yy", ["a", "b"])
    reply = plan(cli, tiny())
    assert reply.status == 2
    assert "test.xx has 20 lines but" in reply.err
    assert "test.yy has 2." in reply.err


def test_unusable_training_pairs_are_dropped_and_counted(cli, tiny, tmp_path):
    for source, target in [("", "a"), ("a", " "), ("a " * 101, "a"), ("a", "字" * 101), ("a", "b")]:
        append(tmp_path, "train", source, target)
    found = plan(cli, tiny()).json
    assert (found["train_pairs"], found["dropped"]) == (401, {"empty": 2, "too_long": 2})
    write_lines(tmp_path / "train.xx", [""] * 405)
    assert "no training pair is left" in plan(cli, tiny()).err


def test_empty_and_very_long_held_out_lines_are_scored(cli, tiny, tmp_path):
    for source, target in [
        ("", "kato"),
        ("bada " * 3000, "kato " * 3000),
        ("bada", ""),
        ("a", "b"),
    ]:
        append(tmp_path, "test", source, target)
        append(tmp_path, "valid", source, target)
    row = cli("train", tiny(), "--set", "base.epochs=0.1", "--json").json
    import study

    lines = study.load_table("tiny", "sentences").to_pydict()
    assert row["status"] == "completed"
    assert lines["split"].count("test") == lines["split"].count("valid") == 24
    assert lines["hypothesis"][20] == ""


@pytest.mark.parametrize("tokenizer", ["bpe", "unigram"])
def test_vocabulary_sizes(cli, tiny, tokenizer):
    def with_size(size):
        return plan(
            cli, tiny(), "--set", f"base.vocab_size={size}", "--set", f"base.tokenizer={tokenizer}"
        )

    large = with_size(50_000)
    lowered = large.json["trials"][0]["settings"]["vocab_size"]
    assert f"lowered from 50000 to {lowered}" in large.err
    assert with_size(lowered).json["trials"] == large.json["trials"]
    assert with_size(21).status == 2
    assert "The least that works is 22" in with_size(21).err
    assert with_size(22).status == 0


def test_the_vocabulary_comes_from_training_text_alone(cli, tiny, tmp_path):
    plan(cli, tiny())
    append(tmp_path, "valid", "ж " * 50, "ж " * 50)
    plan(cli, tiny())
    models = list(tmp_path.glob("runs/vocabularies/*-2000/*tokenizer.model"))
    assert len(models) == 1
    assert "ж".encode() not in models[0].read_bytes()


@pytest.mark.parametrize("tokenizer", ["bpe", "unigram", "word"])
def test_text_survives_tokenizing(tokenizer):
    lines = ["It's a dog, (really).", "你好，世界！ ½ ﬁ", "नमस्ते दुनिया"]
    vocabulary = learn_vocabulary(tokenizer, 200, lines)
    assert [vocabulary.decode(tokens) for tokens in vocabulary.encode(lines)] == lines
    assert [len(vocabulary.word_numbers(line)) for line in lines] == [
        *map(len, vocabulary.encode(lines))
    ]


def test_a_huge_line_is_refused_in_little_memory(cli, tiny, tmp_path):
    (tmp_path / "train.xx").unlink()
    with gzip.open(tmp_path / "train.xx.gz", "wb", 1) as file:
        file.writelines([b"word " * 200_000] * 100)
    plan(cli, tiny())
    tracemalloc.start()
    reply = plan(cli, tiny())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "train.xx.gz:1: the line is longer than the limit of 1,000,000" in reply.err
    assert peak < 20e6


def test_a_truncated_archive_and_a_ragged_table(cli, tiny, tmp_path):
    (tmp_path / "cut.tsv.gz").write_bytes(gzip.compress(b"a\tb\n" * 1000)[:30])
    (tmp_path / "ragged.csv").write_text("a,b\nc,d\ne, f,g\n")
    assert "cut short" in plan(cli, tiny(), "--set", "data.train=cut.tsv.gz").err
    assert (
        "ragged.csv:3: the row has 3 cells"
        in plan(cli, tiny(), "--set", "data.train=ragged.csv").err
    )


def read(folder, data):
    (folder / "s.yaml").write_text(f"data: {data}")
    return corpus_of(folder / "s.yaml")


def check_disjoint(corpus):
    train, valid, test = (set(corpus.splits[split].source) for split in ("train", "valid", "test"))
    assert not (train & valid or train & test or valid & test)
    assert len(valid) > 5 < len(test)


def test_splits_share_no_source_and_a_limit_is_a_fair_sample(tmp_path):
    write_lines(tmp_path / "all.tsv", [f"s {n // 3}\tt {n}" for n in range(600)])
    corpus = read(tmp_path, "{source: a, target: b, train: all.tsv}")
    check_disjoint(corpus)
    assert sum(corpus.info.pairs.values()) == 600
    limited = read(tmp_path, "{source: a, target: b, train: all.tsv, limit: 40}")
    assert limited.splits["valid"] == corpus.splits["valid"]
    assert len(limited.splits["train"]) == 40
    assert int(limited.splits["train"].target[-1].split()[1]) > 450


@pytest.mark.parametrize(
    ("source", "target", "tokenizer"), [("en", "zh", "zh"), ("cmn", "eng", "13a")]
)
def test_tatoeba_as_it_is(real_data, tmp_path, source, target, tokenizer):
    corpus = read(
        tmp_path, f"{{source: {source}, target: {target}, train: {real_data}/tatoeba/cmn.txt.gz}}"
    )
    check_disjoint(corpus)
    assert corpus.info.bleu_tokenizer == tokenizer
    assert corpus.splits["test"].source[0].isascii() == (source == "en")
    assert sum(corpus.info.pairs.values()) == 23_610


def test_the_toy_language_has_what_the_axes_need():
    splits, links = generated()
    pairs = splits["valid"]
    words = {}
    for source, target, own in zip(pairs.source, pairs.target, links, strict=True):
        for i, j in own.sure:
            assert words.setdefault(target.split()[j], source.split()[i]) == source.split()[i]
    lengths = [len(source.split()) for source in pairs.source]
    assert min(lengths) < 4 < 20 < max(lengths)
    assert max(abs(i - j) for own in links for i, j in own.sure) > 6
    assert any(len({i for i, _ in own.sure}) < len(own.sure) for own in links)
    assert any(len({i for i, _ in own.sure}) < n for own, n in zip(links, lengths, strict=True))


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    served = tmp_path / "served"
    served.mkdir()
    for name in multi30k.SHA256:
        content = gzip.compress(f"{name}\n".encode())
        (served / f"{name}.gz").write_bytes(content)
        monkeypatch.setitem(multi30k.SHA256, name, hashlib.sha256(content).hexdigest())
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=served)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setattr(multi30k, "URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("STUDY_DATA", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield served
        server.shutdown()


def test_multi30k_is_downloaded_once(mirror, tmp_path):
    assert read(tmp_path, "{corpus: multi30k}").splits["valid"].source == ["val.de"]
    for path in mirror.iterdir():
        path.unlink()
    (tmp_path / "cache/multi30k/val.de.gz").write_bytes(gzip.compress(b"mine\n"))
    assert read(tmp_path, "{corpus: multi30k}").splits["valid"].source == ["mine"]
    with pytest.raises(StudyError, match=r"Could not download .*train\.fr\.gz"):
        read(tmp_path, "{corpus: multi30k, source: fr}")


def test_a_download_with_the_wrong_digest_is_not_kept(mirror, tmp_path):
    (mirror / "train.en.gz").write_bytes(b"something else")
    with pytest.raises(StudyError, match="wrong SHA-256"):
        read(tmp_path, "{corpus: multi30k}")
    assert [path.name for path in (tmp_path / "cache/multi30k").iterdir()] == ["train.de.gz"]


def test_the_digests_are_those_of_the_published_files(real_data):
    for name, digest in multi30k.SHA256.items():
        assert (
            hashlib.sha256((real_data / f"multi30k/{name}.gz").read_bytes()).hexdigest() == digest
        )
