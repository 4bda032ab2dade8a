import itertools

import pytest
from helpers import DEFAULTS, inputs_of, resolve
from hypothesis import given
from hypothesis import strategies as st

from study.spec.settings import SETTINGS
from study.spec.space import Space
from study.spec.study_file import read_study_file

TOY = "data: {corpus: toy}\n"
HUNDRED = list(range(2, 102))
BOMB = "a: &a [1,1,1,1,1,1,1,1,1]\n" + "".join(
    f"{name}: &{name} [{', '.join([f'*{last}'] * 9)}]\n"
    for last, name in itertools.pairwise("abcdefghijk")
)
REFUSALS = [
    ("base:\n  windw: 3", ":3: unknown setting 'windw'. Did you mean 'window'?"),
    ("sedes: [1]", ":2: unknown key 'sedes'. Did you mean 'seeds'?"),
    ("epochs: 2", ":2: unknown key 'epochs'. It is a setting"),
    ("budget:\n  config: 3", ":3: unknown key 'config'. Did you mean 'configs'?"),
    ("budget: 20", ":2: budget cannot be 20. It takes the keys configs"),
    ("space:\n  cell:\n  - lstm\n  - rnn", ":5: cell cannot be 'rnn'. Choose from: lstm, gru."),
    ("base: {dropout: 1.5}", ":2: dropout cannot be 1.5. Give a number from 0 to 0.99."),
    ("base: {layers: true}", ":2: layers cannot be True"),
    ("base: {learning_rate: .nan}", ":2: learning_rate cannot be nan"),
    ("base: {window: [1, 2]}", ":2: window takes one value here"),
    (
        "seeds: 3",
        ":2: seeds: 3 could be a count or a seed. "
        "Write seeds: [1, 2, 3] for 3 seeds, or seeds: [3]",
    ),
    ("seeds: [1, 1]", ":2: a seed is listed twice"),
    ("base:\n  layers: 1\n  layers: 2", ":4: duplicate key 'layers', first given at s.yaml:3"),
    ("base:\n\tlayers: 1", ":3: a tab in the indentation"),
    ("base: {layers: 1", ":2: this is not valid YAML"),
    ("space:\n  window: []", ":3: window has no values"),
    ("name: ../x", ":2: '../x' cannot be a study's name"),
    ("objective: test_bleu", ":2: test_bleu cannot be used to choose"),
    ("space:\n  dropout: {low: 0, high: 0.5}", ":3: a range needs `design: random` or `search`"),
    ("design: search\nspace:\n  dropout: {low: 0.5, high: 0.1}", ":4: a range's low must be less"),
    (
        "design: search\nspace:\n  dropout: {low: 0, high: 0.5}",
        ":2: this space is too large to use up",
    ),
    (
        "design: ablation\nspace:\n  window: [2]",
        ":4: this arm would change nothing: it applies only where",
    ),
    ("design: ablation\nspace: {cell: gru}\nearly_stopping: true", ":4: only a search"),
    ("steps:\n- {name: a, cell: gru}\n- {name: b, window: 2}", ":4: step 'b' would change nothing"),
    ("space: {layers: [1, 2]}\ntune: {layers: [3]}", ":3: layers is both studied and tuned"),
    ("space: {layers: [1, 2, 3]}\nbudget: {configs: 2}", ":3: the grid has 3 configs"),
    ("objective: valid_perplexity\ntune: {vocab_size: [50, 90]}", ":2: perplexity cannot be"),
    ("resources: {gpus: 2}", ":2: a trial uses one GPU or a share"),
    (
        f"space: {{hidden_size: &n {HUNDRED}, embedding_size: *n, epochs: *n, clip_norm: *n, "
        "layers: [1,2,3,4,5,6,7,8,9,10]}",
        ":2: 1,000,000,000 configs on 3 seeds is over the limit of 20,000",
    ),
    (BOMB, ":2: with its aliases expanded, the file is over the limit of 50,000"),
    ("base: &a {x: *a}", ": an alias contains itself"),
]


@pytest.mark.parametrize(
    ("text", "message"), REFUSALS, ids=[message[:40] for _, message in REFUSALS]
)
def test_a_bad_file_is_refused_with_its_line_before_anything_is_made(cli, tmp_path, text, message):
    (tmp_path / "s.yaml").write_text(TOY + text)
    reply = cli("run", "s.yaml", "--json")
    assert (reply.status, reply.out) == (2, "")
    assert f"s.yaml{message}" in reply.err
    assert not (tmp_path / "runs").exists()


def test_a_bad_override_is_named(cli, tmp_path):
    (tmp_path / "s.yaml").write_text(TOY)
    assert (
        "--set base.epoch=2: unknown setting" in cli("run", "s.yaml", "--set", "base.epoch=2").err
    )
    assert "write it as KEY=VALUE" in cli("run", "s.yaml", "--set", "epochs").err


def test_values_are_read_as_meant(tmp_path):
    text = """\
data: {source: no, target: en, train: x}
base: {learning_rate: 1e-3, cell: GRU, input_feeding: yes, tie_embeddings: off, attention: local-p}
space: {score: additive, window: [2, 2.0], self_attention: [None, Dot]}
"""
    (tmp_path / "2024.yaml").write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    spec = read_study_file(tmp_path / "2024.yaml").spec
    assert (spec.name, spec.data.source, spec.seeds) == ("2024", "no", [1, 2, 3])
    assert [*spec.base.values()] == [0.001, "gru", True, False, "local_p"]
    assert spec.space == {"score": ["concat"], "window": [2], "self_attention": ["none", "dot"]}


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("space:", "s.yaml:2: the space is empty"),
        ("base:\n  window: 2", "s.yaml:3: window applies to no config"),
        (
            "base: {attention: none}\nspace:\n  score: [dot, concat]",
            "s.yaml:4: score applies to no config",
        ),
    ],
)
def test_warnings(tmp_path, caplog, text, warning):
    (tmp_path / "s.yaml").write_text(TOY + text)
    inputs_of(tmp_path / "s.yaml")
    assert warning in caplog.text


def test_the_four_axes_make_66_configs_not_108():
    axes = {
        "attention": ["none", "global", "local_m", "local_p"],
        "score": ["dot", "general", "concat"],
        "window": [2, 5, 10],
        "encoder": ["forward", "reversed", "bidirectional"],
    }
    assert (
        Space({}, axes, DEFAULTS).size()
        == len({resolve(point) for point in Space({}, axes, DEFAULTS).points()})
        == 66
    )


def values_of(name):
    setting = SETTINGS[name]
    choices = setting.choices or ((True, False) if setting.kind is bool else (2, 3, 4))
    return st.lists(st.sampled_from(choices), min_size=1, max_size=3, unique=True)


NAMES = [
    name
    for name, s in SETTINGS.items()
    if s.needs or name in ("attention", "decoder", "tokenizer", "optimizer")
]
some_axes = st.sets(st.sampled_from(NAMES), max_size=6).flatmap(
    lambda names: st.fixed_dictionaries({name: values_of(name) for name in sorted(names)})
)


@given(some_axes, some_axes)
def test_a_space_lists_each_config_of_the_full_product_once(fixed, axes):
    base = {name: values[0] for name, values in fixed.items()}
    product = (dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values()))
    listed = [resolve(point) for point in Space(base, axes, DEFAULTS).points()]
    assert set(listed) == {resolve(base | point) for point in product}
    assert len(listed) == len(set(listed)) == Space(base, axes, DEFAULTS).size()
