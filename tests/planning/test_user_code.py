"""The user's own scores, attention types and metrics."""

import re
from pathlib import Path
from statistics import fmean

import pytest
import sacrebleu
import torch
from helpers import corpus_of, markdown_report, one_line, queue_for, simulate, train_all

import study
from study.nmt.models.build import allow, new_model
from study.planning.user_code import score_baselines

MANUAL = (Path(__file__).parents[2] / "docs/own-code.md").read_text()
EXAMPLES = dict(re.findall(r"```python\n# (\S+)\n(.*?)```", MANUAL, re.DOTALL))
SCORE, ATTENTION = "my_scores.py:Bilinear", "my_attention.py:Diagonal"
ABLATION = f"design: ablation\nspace: {{score: [{SCORE}]}}\nseeds: [1]\n"
METRICS = """
def gap(sources, hypotheses, references):
    return [abs(len(h) - len(r[0])) for h, r in zip(hypotheses, references)]
"""
GAP = "metrics: {gap: {function: metrics.py:gap, better: lower}}\n"


@pytest.fixture(autouse=True)
def _files(tmp_path):
    for name, text in (EXAMPLES | {"metrics.py": METRICS}).items():
        (tmp_path / name).write_text(text)


def change(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def ids(path, *overrides):
    tasks = queue_for(path, overrides).plan.tasks.values()
    return {task.settings.score: task.trial_id for task in tasks}


def test_the_manuals_modules_work_with_every_attention_type_and_architecture(tiny, cli):
    attention = f"[none, global, local_m, local_p, hard, {ATTENTION}]"
    space = f"architecture: [rnn, transformer], attention: {attention}, score: [{SCORE}, dot]"
    planned = cli("plan", tiny(f"space: {{{space}}}\nseeds: [1]"), "--no-estimate", "--json").json
    settings = [trial["settings"] for trial in planned["trials"]]
    assert len(settings) == 21
    for each in settings:
        assert bool(each["code_digest"]) == (SCORE in each.values() or ATTENTION in each.values())
        assert (each["window"] is None) == ("local" not in each["attention"])


def test_a_modules_text_is_in_the_ids_of_its_own_trials_alone(tiny, tmp_path, cli):
    path, module = tiny(ABLATION), tmp_path / "my_scores.py"
    simulate(path)
    before = ids(path)
    (tmp_path / "lib").mkdir()
    as_windows_saves = module.read_text().replace("\n", "\r\n").encode("utf-8-sig")
    (tmp_path / "lib/my_scores.py").write_bytes(as_windows_saves)
    assert ids(path, f"space.score=[lib/{SCORE}]") == before
    change(module, "size**0.5", "size")
    after = ids(path)
    assert after["dot"] == before["dot"] and after[SCORE] != before[SCORE]
    assert "restore that run's my" in markdown_report(cli)


def test_a_module_keeps_its_own_first_weights_which_follow_the_seed(tiny, tmp_path):
    change(tmp_path / "my_scores.py", "torch.eye(size) / size**0.5", "5 + torch.rand(size, size)")
    _, task = queue_for(tiny(ABLATION)).plan.tasks.values()
    allow(task.sources)
    one, same, other = (new_model(task.settings, 20, s).attention.score.w for s in (1, 1, 2))
    assert one.min() >= 5 and torch.equal(one, same) and not torch.equal(one, other)


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("my_scores.py", "keys.mT", "keys.mT[..., :1]", r"my_scores.py, line 10: .*returned \("),
        ("my_scores.py", "keys.mT", "keys", "my_scores.py, line 11: RuntimeError"),
        ("my_scores.py", "class Bilinear", "class Linear", "has no 'Bilinear'"),
        ("my_scores.py", "(Score)", "(torch.nn.Module)", "subclass of study.plugins.Score"),
        ("my_scores.py", "def forward", "def score", "has no `forward`"),
        ("my_scores.py", "import torch", "import tarch", "line 1: ModuleNotFoundError"),
        ("my_scores.py", "(self, size):", "(self, size)", "line 6: SyntaxError"),
        ("my_scores.py", "(self, size):", "(self):", "Bilinear failed .* TypeError"),
        ("my_scores.py", "size**0.5", "0", "NaN or infinity"),
        ("my_attention.py", ".masked_fill(~mask, -torch.inf)", "", "weight to padding"),
        ("metrics.py", "r[0]", "r[1]", "metrics.py, line 3: IndexError"),
        ("metrics.py", "references)]", "references)][1:]", "line 2: it returned 2 finite numbers"),
        ("metrics.py", "return [", "return 1 or [", "a number for each sentence"),
        ("tiny.yaml", "my_scores.py", "lost.py", "tiny.yaml.*cannot read .*lost.py"),
        ("tiny.yaml", "my_scores.py", "my_scores", "FILE.py:CLASS"),
        ("tiny.yaml", "gap: {", "bleu: {", "cannot name a metric"),
        ("tiny.yaml", "better:", "beter:", "Did you mean 'better'"),
        ("tiny.yaml", "seeds:", "objective: test_gap\nseeds:", "Use valid_gap"),
    ],
)
def test_plan_names_a_fault_and_its_place(tiny, tmp_path, cli, file, old, new, message):
    path = tiny(f"space: {{score: [{SCORE}], attention: [{ATTENTION}]}}\nseeds: [1]\n{GAP}")
    change(tmp_path / file, old, new)
    reply = cli("plan", path, "--no-estimate")
    assert reply.status == 2
    assert re.search(message, one_line(reply.err)), reply.err


def test_stored_code_runs_only_when_it_is_trusted(tiny, tmp_path, cli, monkeypatch):
    from study import user_code

    witness = tmp_path / "ran"
    change(
        tmp_path / "my_scores.py", "import torch", f"import torch\nopen('{witness}', 'w').close()"
    )
    path = tiny(f"space: {{score: [{SCORE}]}}\nseeds: [1]")
    (record,) = train_all(path).finished
    (tmp_path / "my_scores.py").unlink()
    witness.unlink()
    user_code._run.cache_clear()
    label = f"score={SCORE}"
    for command in (["report"], ["status"], ["pick"], ["compare", label, label], ["export", "out"]):
        assert cli(command[0], "tiny", *command[1:]).status == 0
    align = ["align", "out", "test.xx", "test.yy"]
    for command in (align, ["translate", "out"], ["pick", "tiny", "--confirm", "1"]):
        reply = cli(*command)
        assert reply.status == 2 and "--trust-code" in reply.err
    with pytest.raises(study.InputError, match="trust_code=True"):
        study.Translator("out")
    assert not witness.exists()

    assert cli(*align, "--trust-code").status == 0 and witness.exists()
    sources = (tmp_path / "test.xx").read_text().splitlines()
    stored = [r["hypothesis"] for r in study.load_table("tiny", "sentences").to_pylist()]
    assert [*study.Translator("out", trust_code=True).translate(sources)] == stored[-len(sources) :]
    again = cli("plan", "out/study.yaml", "--no-estimate", "--json").json
    assert again["trials"][0]["config_id"] == record.task.config_id
    change(tmp_path / "out/my_scores.py", "size**0.5", "size")
    assert "was changed" in cli(*align, "--trust-code").err


def test_a_metric_is_added_without_training_and_works_everywhere(tiny, tmp_path, cli):
    rest = "space: {learning_rate: [0.02, 1e-5]}\nseeds: [1, 2]\nbaselines: {copy: test.xx}\n"
    before = train_all(tiny(rest))
    path = tiny(f"{rest}{GAP}objective: valid_gap")
    queue = train_all(path)
    score_baselines(corpus_of(path), queue.plan)
    assert queue.plan.tasks.keys() == before.plan.tasks.keys()
    assert (queue.counts()["trained"], queue.counts()["reused"]) == (0, 4)
    assert not queue_for(path).has_work()
    (tmp_path / "metrics.py").unlink()

    def table(name):
        return study.load_table("tiny", name).to_pylist()

    def gap(lines):
        references = (tmp_path / "test.yy").read_text().splitlines()
        return fmean(abs(len(h) - len(r)) for h, r in zip(lines, references, strict=True))

    scores = {(r["trial_id"], r["set"], r["metric"]): r["value"] for r in table("scores")}
    assert scores["copy", "test", "gap"] == gap((tmp_path / "test.xx").read_text().splitlines())
    for row in table("trials"):
        own = [
            r
            for r in table("sentences")
            if (r["trial_id"], r["split"]) == (row["trial_id"], "test")
        ]
        expected = pytest.approx(gap([r["hypothesis"] for r in own]))
        assert row["test_gap"] == scores[row["trial_id"], "test", "gap"] == expected
    best, worst = sorted(table("configs"), key=lambda row: row["valid_gap_mean"])
    assert best["picked"] and best["valid_gap_mean"] < worst["valid_gap_mean"]
    verdict = cli(
        "compare", "tiny", worst["config_id"], best["config_id"], "--metric", "gap", "--json"
    )
    assert verdict.json["difference"] == pytest.approx(
        worst["test_gap_mean"] - best["test_gap_mean"]
    )
    assert verdict.json["verdict"] != "better" and verdict.json["low"] is not None
    assert sum(row["metric"] == "test_gap" for row in table("other_comparisons")) == 3
    assert "test gap" in markdown_report(cli)
    picked = cli(
        "pick", "tiny", "--require", f"valid_gap>{best['valid_gap_mean'] + 1e-6}", "--json"
    )
    assert picked.json["config_id"] == worst["config_id"]
    assert cli("pick", "tiny", "--confirm", "1", "--clear").status == 2
    assert cli("pick", "tiny", "--require", "valid_gaps<1").status == 2

    train_all(tiny(rest, name="plain"))
    assert cli("report", "tiny", "plain").status == 0


def test_a_baselines_damaged_scores_are_named_and_made_again(tiny, tmp_path, cli):
    def score():
        score_baselines(corpus_of(path), plan)

    def compare():
        return cli("compare", "tiny", "base", "copy", "--metric", "gap")

    path = tiny(f"seeds: [1]\nbaselines: {{copy: test.xx}}\n{GAP}")
    plan = train_all(path, ["base.epochs=0.1", "design=ablation", "space.cell=gru"]).plan
    of_trials = set(tmp_path.glob("runs/metrics/*/*/*"))
    score()
    (damaged,) = set(tmp_path.glob("runs/metrics/*/*/*")) - of_trials
    damaged.write_bytes(b"")
    reply = cli("report", "tiny")
    assert reply.status == 0 and damaged.name in reply.err
    assert "`study run` scores it" in compare().err
    score()
    assert compare().status == 0


def test_the_manuals_metric(tiny):
    keys = re.search(r"```yaml\n(metrics:.*?)```", MANUAL, re.DOTALL)[1]
    queue = train_all(tiny(f"{keys}seeds: [1]"))
    (record,) = queue.finished
    hypotheses = queue.store.trials.outputs(record).hypotheses["test"]
    pairs = zip(hypotheses, queue.plan.corpus.pairs("test").target, strict=True)
    expected = fmean(sacrebleu.sentence_ter(h, [r]).score for h, r in pairs)
    assert record.metrics["test_ter"] == pytest.approx(expected) and expected > 0


def test_a_metric_that_fails_late_loses_no_training(tiny, tmp_path):
    path, check = tiny(f"seeds: [1]\n{GAP}"), "    assert len(sources) < 5\n    return"
    change(tmp_path / "metrics.py", "    return", check)
    with pytest.raises(study.InputError, match="line 3: AssertionError"):
        train_all(path)
    change(tmp_path / "metrics.py", check, "    return")
    queue = train_all(path)
    assert queue.counts()["trained"] == 0 and "valid_gap" in queue.finished[0].metrics
