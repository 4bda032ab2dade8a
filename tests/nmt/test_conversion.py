"""Models with random weights give the same lines in ONNX Runtime and CTranslate2."""

import os
from itertools import product

import pytest
from architectures import every_architecture, random_model

from study.data.tokenizer import END, PAD, START
from study.data.tokens import Sentences
from study.data.vocabulary import learn_vocabulary
from study.lines import tidy
from study.nmt.conversion import onnx_graphs
from study.nmt.decoding.translation import Search, translate
from study.production.runtimes import RUNTIMES, served_from

TEXT = ["the cat sat, on a mat", "a hat that sat", "no"]
MARKED = ["(cat) a▁b <unk>", "((( ((( («dog» ▁ (((", "mat/hat (emu) (yak)"]
LINES = [*TEXT, "", "   ", "t", "ไม่รู้จัก 未知 cat", "a mat, " * 12, "\ufeffcafe\u0301  the"]
TRANSFORMER = {"architecture": "transformer", "hidden_size": 8, "heads": 2}
# Between them: every attention type, score, encoder, decoder and cell. Tracing one takes seconds.
MODELS = [
    {"tokenizer": "word", "replace_unknown": True, "layer_norm": True, "score": "general"},
    {"attention": "local_m", "score": "location", "cell": "gru", "input_feeding": False},
    {"length_penalty": 0.2},
    {"attention": "hard", "score": "concat", "decoder": "bahdanau", "encoder": "forward"},
    {"attention": "none", "self_attention": "dot", "encoder": "reversed", "layers": 2},
    TRANSFORMER | {"layers": 1, "encoder": "forward"},
    TRANSFORMER | {"layers": 1, "attention": "local_p", "window": 1, "score": "cosine"},
]


def random_translator(values, text=TEXT):
    vocabulary = learn_vocabulary(values.get("tokenizer", "bpe"), 24, text)
    model = random_model(values, len(vocabulary), spread=0.8).float()
    model.output_bias.data[END] += 1
    return vocabulary, model


def compare(runtime, values, folder, beam_sizes, text=TEXT, lines=LINES):
    vocabulary, model = random_translator(values, text)
    RUNTIMES[runtime].write(model, vocabulary, False, folder)
    served, replace = served_from(folder), bool(values.get("replace_unknown"))
    for served.beam_size in beam_sizes:
        search = Search(served.beam_size, replace, length_penalty=model.settings.length_penalty)
        expected = [t.text for t in translate([model], vocabulary, map(tidy, lines), search)]
        assert [*served.translate(lines)] == expected
        assert [*served.translate(lines[-1:])] == expected[-1:]


@pytest.mark.parametrize("values", MODELS)
def test_onnx_gives_the_same_lines(values, tmp_path):
    compare("onnx", values, tmp_path, (1, 4, 30))
    assert not any(b"/study/nmt/" in path.read_bytes() for path in tmp_path.iterdir())


def test_onnx_finds_the_best_tokens_of_a_large_vocabulary_behind_banned_ones(tmp_path):
    lines = [" ".join(map("".join, product("abcdefgh", "ijklmnop", last))) for last in "qrstuv"]
    vocabulary = learn_vocabulary("word", 256, lines)
    assert len(vocabulary) == 256
    model = random_model({"tokenizer": "word"}, len(vocabulary), spread=0.8).float()
    model.output_bias.data[[PAD, START]] += 10
    RUNTIMES["onnx"].write(model, vocabulary, False, tmp_path)
    served, lines = served_from(tmp_path), [line[:23] for line in lines]
    for served.beam_size in (1, 5):
        found = translate([model], vocabulary, lines, Search(served.beam_size))
        assert [*served.translate(lines)] == [t.text for t in found]
    served.beam_size = len(vocabulary)
    (found,) = translate([model], vocabulary, ["aiq"], Search(served.beam_size))
    assert [*served.translate(["aiq"])] == [found.text]


@pytest.mark.parametrize("int8", [False, True])
def test_a_large_models_weights_lie_beside_its_graphs(tmp_path, monkeypatch, int8):
    (vocabulary, model), found = random_translator({"hidden_size": 64}), []
    for most in (1 << 30, 0):
        monkeypatch.setattr(onnx_graphs, "_MOST_BYTES_IN_A_GRAPH", most)
        (folder := tmp_path / str(most)).mkdir()
        RUNTIMES["onnx"].write(model, vocabulary, int8, folder)
        found.append([*served_from(folder.rename(tmp_path / f"moved{most}")).translate(LINES)])
    assert found[0] == found[1]
    beside = {path.relative_to(tmp_path).as_posix() for path in tmp_path.glob("*/*.data")}
    assert beside == {"moved0/encoder.onnx.data", "moved0/decoder.onnx.data"}


def test_int8_writes_only_tokens_that_a_training_target_has(tmp_path):
    vocabulary, model = random_translator({"tokenizer": "word"})
    model.output_bias.data[vocabulary.encode(["cat"])[0][0]] += 30
    model.output_bias.data[vocabulary.encode(["hat"])[0][0]] += 15
    targets = Sentences.encode(vocabulary, TEXT[1:])
    for int8, word in ((False, "cat"), (True, "hat")):
        RUNTIMES["onnx"].write(model, vocabulary, int8, tmp_path, targets=targets)
        (line,) = served_from(tmp_path).translate(["a mat"])
        assert set(line.split()) == {word}


def test_onnx_treats_brackets_and_reserved_text_alike(tmp_path):
    values = {"tokenizer": "word", "replace_unknown": True}
    compare("onnx", values, tmp_path, (1, 3), ["( a▁b"], MARKED)


@pytest.mark.skipif(not os.environ.get("STUDY_EXHAUSTIVE"), reason="set STUDY_EXHAUSTIVE=1")
@every_architecture
def test_onnx_gives_the_same_lines_for_every_combination(values, tmp_path):
    # With random weights, local-p can amplify rounding over the long line until torch's own fp32
    # and fp64 disagree. No runtime can be held to such a line.
    vocabulary, model = random_translator(values)
    single, double = (
        [t.text for t in translate([cast()], vocabulary, map(tidy, LINES), Search(3, False))]
        for cast in (model.float, model.double)
    )
    stable = [line for line, one, other in zip(LINES, single, double, strict=True) if one == other]
    assert len(stable) >= len(LINES) - (values["attention"] == "local_p")
    compare("onnx", values, tmp_path, (3,), lines=stable)


@pytest.mark.parametrize(
    "values", [{}, {"share_embeddings": False, "tie_embeddings": False, "tokenizer": "word"}]
)
def test_ctranslate2_gives_the_same_greedy_lines(values, tmp_path):
    compare("ctranslate2", TRANSFORMER | {"decoder_layers": 3} | values, tmp_path, (1,))


def test_ctranslate2_takes_the_length_penalty(tmp_path):
    lengths = []
    for penalty in (0.0, 3.0):
        vocabulary, model = random_translator(TRANSFORMER | {"length_penalty": penalty})
        model.output_bias.data[END] += 1
        RUNTIMES["ctranslate2"].write(model, vocabulary, False, tmp_path)
        lengths.append(sum(map(len, served_from(tmp_path).translate(TEXT))))
    assert lengths[0] < lengths[1]
