import csv
import re
import shutil
import subprocess
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from helpers import finish, markdown_report, queue_for, simulate, write_lines
from playwright.sync_api import sync_playwright

import study
from study.store.records import TrialRecord

HOSTILE = "=<img src=x onerror=alert(1)> | *b* $x_1$ & 100% \\input{a} 中文"
LADDER = f"steps:\n- {{name: '{HOSTILE}', layers: 2}}\n- {{name: deep, layers: 3}}"


@pytest.fixture
def ladder(cli, tiny):
    latencies = {1: 100.0, 2: 9.0, 3: 20.0}
    simulate(
        tiny(LADDER),
        lambda t: {"gain": 9 * t.values["layers"], "latency_ms": latencies[t.values["layers"]]},
    )
    return Path(cli("report", "tiny", "--json").json["report"])


@pytest.mark.figures
def test_in_a_browser_it_sorts_escapes_and_fetches_nothing(ladder):
    browser_path = (
        shutil.which("chromium")
        or shutil.which("chromium-browser")
        or shutil.which("google-chrome")
    )
    if not browser_path:
        pytest.skip("no Chromium on PATH")
    with sync_playwright() as playwright:
        offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
        page = playwright.chromium.launch(executable_path=browser_path, args=offline).new_page()
        events = []
        for name in ("request", "dialog", "pageerror"):
            page.on(name, lambda event: events.append(getattr(event, "url", event)))
        page.goto(ladder.as_uri())

        def order():
            return page.locator("#leaderboard tbody td:nth-child(2)").all_text_contents()

        assert order() == ["deep", HOSTILE, "base"]
        page.locator("#leaderboard").get_by_role("button", name="Latency (ms)").click()
        assert order() == [HOSTILE, "deep", "base"]
        page.locator("#leaderboard").get_by_role("button", name="Latency (ms)").click()
        assert order() == ["base", "deep", HOSTILE]
        widths = page.eval_on_selector_all(
            "img", "images => images.map(image => image.naturalWidth)"
        )
        assert len(widths) == 4
        assert all(widths)
        assert events == [ladder.as_uri()]


@pytest.mark.figures
def test_users_text_stays_text_in_every_format(ladder):
    from markdown_it import MarkdownIt

    html = (
        MarkdownIt("commonmark").enable("table").render(ladder.with_name("report.md").read_text())
    )
    assert (
        "<td>=&lt;img src=x onerror=alert(1)&gt; | *b* $x_1$ &amp; 100% \\input{a} 中文</td>"
        in html
    )
    tex = (ladder.parent / "tables/leaderboard.tex").read_text()
    assert r"\$x\_1\$ \& 100\% \textbackslash{}input\{a\}" in tex
    with (ladder.parent / "tables/leaderboard.csv").open() as file:
        assert list(csv.DictReader(file))[1]["Config"] == f"'{HOSTILE}"


def test_the_markdown_opens_with_the_summary_and_quotes_no_sentence(ladder, tmp_path):
    text = ladder.with_name("report.md").read_text()
    assert text.startswith("# tiny\n\n## Summary\n\nThe best config is deep")
    assert "on xx to yy (400 training, 20 validation and 20 test pairs)" in text
    assert "config, base, has architecture=rnn, attention=global" in text
    assert "\n\nThis ladder compares 3 configs that differ in" in text
    sentences = (tmp_path / "valid.xx").read_text().splitlines()
    assert any(line in ladder.read_text() for line in sentences)
    assert not any(line in text for line in sentences)


def test_csv_keeps_its_released_columns(ladder):
    board, verdicts = (ladder.parent / f"tables/{n}.csv" for n in ("leaderboard", "comparisons"))
    assert board.read_text().startswith("Rank,Config,Seeds,valid_bleu,valid_bleu std,test_bleu,")
    assert verdicts.read_text().startswith("Config,test_bleu,Against,Difference,Low,High,p,Verdict")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="no LaTeX on PATH")
@pytest.mark.figures
def test_it_all_compiles_into_a_paper(cli, tiny, tmp_path):
    path = tiny(LADDER.replace(" 中文", " é") + "\nsettle: {margin: 1, max_seeds: 3}")
    simulate(path, lambda task: {"gain": 25 * (task.values["layers"] > 1)})
    folder = Path(cli("report", "tiny", "--json").json["report"]).parent
    body = [rf"\input{{{tex}}}" for tex in folder.rglob("*.tex")]
    body += [rf"\par\noindent\includegraphics{{{pdf}}}" for pdf in folder.glob("figures/*.pdf")]
    start = r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}\begin{document}"
    write_lines(tmp_path / "paper.tex", [start + r"\sloppy", *body, r"\end{document}"])
    done = subprocess.run(["pdflatex", "-halt-on-error", "paper"], capture_output=True, input=b"")
    assert done.returncode == 0 and b"Overfull" not in done.stdout, done.stdout.decode()
    assert len(body) >= 8
    board, verdicts = (folder / f"tables/{name}.tex" for name in ("leaderboard", "comparisons"))
    assert r"\caption{Means over seeds" in board.read_text()
    assert verdicts.read_text().count(r"\textbf") == 2 * verdicts.read_text().count("better") == 2
    methods = (folder / "methods.tex").read_text()
    assert "seeds 1, 2 and 3" in methods and "Bonferroni-corrected for 2 comparisons" in methods


@pytest.mark.parametrize("helps", [True, False])
def test_the_summary_gives_the_command_that_settles_what_is_open(cli, tiny, helps):
    def outcome(task):  # a large gain that noisy seeds hide, or none on too few sentences
        return {"gain": 15 * (task.values["layers"] > 1), "seed_deviation": 12} if helps else {}

    simulate(tiny(LADDER), outcome, ["base.dropout=0"])
    summary = markdown_report(cli).partition("## Leaderboard")[0]
    assert "is inconclusive: " in summary and summary.count("(95% CI ") == 2
    assert ("study run tiny.yaml --set base.dropout=0 --set settle.margin=1" in summary) == helps
    assert ("More seeds cannot settle" in summary) != helps


def test_the_terminals_command_keeps_the_store_and_the_cluster(cli, tiny):
    def outcome(task):
        return {"gain": 15 * (task.values["layers"] > 1), "seed_deviation": 12}

    simulate(tiny(LADDER), outcome)
    command = "study run tiny.yaml --set settle.margin=1"
    assert f"{command}\n" in cli("run", "tiny.yaml").out
    Path("runs").rename("my runs")
    shown = cli("run", "tiny.yaml", "--store", "my runs", "--reports", "out", "--address", "auto")
    assert f"{command} --store 'my runs' --reports out --address auto\n" in shown.out
    assert f"{command}\n" in Path("out/tiny/report.md").read_text()  # which may be passed on


def test_the_command_for_missing_trials_raises_a_budget_that_is_spent(cli, tiny):
    path, budget = tiny("space: {layers: [1, 2]}"), "budget.trial_hours=0.35"
    simulate(path, overrides=[budget], most=2)  # each of the six takes 0.1 hours
    assert f"study run tiny.yaml --set {budget}\n" in markdown_report(cli)
    assert len(simulate(path, overrides=[budget])) == 2
    assert "study run tiny.yaml --set budget.trial_hours=0.6\n" in markdown_report(cli)
    assert len(simulate(path, overrides=["budget.trial_hours=0.6"])) == 2


def test_results_borrowed_from_the_store_do_not_make_it_raise_the_budget(cli, tiny):
    simulate(tiny("space: {layers: [1, 2, 3, 4]}\nseeds: [1]", "grid"))  # each takes 0.1 hours
    search = "design: search\nspace: {layers: [1, 2, 3, 4]}\nbudget: {trial_hours: 0.35}"
    assert len(simulate(tiny(search), most=1)) == 1
    assert "study run tiny.yaml\n" in markdown_report(cli)


@pytest.mark.parametrize(
    ("rule", "line"),
    [("", "- Seeds: 1, 2, 3"), ("settle: {margin: 1}", "- Seeds to start with: 1, 2, 3")],
)
def test_the_setup_does_not_give_settles_first_seeds_as_all_of_them(cli, tiny, rule, line):
    simulate(tiny(f"{LADDER}\n{rule}"))
    assert line in markdown_report(cli).splitlines()


def test_a_confirmed_pick_has_one_score_in_every_report(cli, tiny, simulated_confirmation):
    simulate(tiny(LADDER))
    simulate(tiny(name="other"))
    cli("report", "tiny", "other")
    picked = cli("pick", "tiny", "--confirm", "2", "--json").json["config_id"]
    for name in ("tiny", "tiny+other"):
        text = Path(f"reports/{name}/report.md").read_text()
        score = re.search(r"part in the choice, is (\d+\.\d+)", text)[1]
        assert "on 2 fresh seeds" in text
        assert re.search(rf"{score} ± .*\| {picked} \|", text)


def test_tables_have_their_version_and_equal_the_apis(ladder):
    for path in ladder.parent.glob("*.parquet"):
        table = pq.read_table(path)
        assert table.schema.metadata[b"format_version"] == b"1"
        assert table.equals(study.load_table("tiny", path.stem))
    configs = study.load_table("tiny", "configs").to_pylist()
    trials = study.load_table("tiny").to_pandas().groupby("config_id")["test_bleu"]
    for row in configs:
        expected = trials.mean()[row["config_id"]], trials.std()[row["config_id"]]
        assert (row["test_bleu_mean"], row["test_bleu_std"]) == pytest.approx(expected)


def test_a_winner_on_the_edge_is_flagged_and_old_figures_go(cli, tiny, ladder):
    mine = write_lines(ladder.parent / "figures/mine.svg", ["mine"])
    simulate(
        tiny("space: {layers: [4, 5, 6]}\nseeds: [1]"),
        lambda t: {"gain": 20 * (t.values["layers"] - 5)},
    )
    cli("report", "tiny")
    text = ladder.with_name("report.md").read_text()
    assert "layers, 6, is at the upper edge" in text
    assert "seed noise is unknown" in text
    assert mine.exists()
    assert not mine.with_name("verdicts.svg").exists()


@pytest.mark.figures
def test_a_study_where_every_trial_failed(cli, tiny):
    queue = queue_for(tiny())
    finish(
        queue,
        lambda t: queue.store.trials.commit(TrialRecord(task=t, status="failed", error="<b>no")),
    )
    html = Path(cli("report", "tiny", "--json").json["report"]).read_text()
    assert "There is no answer" in html
    assert "&lt;b&gt;no" in html
    assert cli("pick", "tiny").status == cli("export", "tiny", "model").status == 1


@pytest.mark.figures
def test_a_joint_report_compares_only_like_with_like(cli, tiny):
    simulate(tiny(name="a"), lambda task: {"gain": 25})
    simulate(tiny(name="b"), overrides=["base.layers=2"])
    simulate(tiny(name="c"), overrides=["data.test=valid"])
    reply = cli("report", "a", "b", "c")
    assert "a and c are not compared: they have different test sets" in reply.err
    assert "a and c are not compared" in Path("reports/a+b+c/report.md").read_text()
    (row,) = pq.read_table("reports/a+b+c/comparisons.parquet").to_pylist()
    assert (row["label_a"], row["label_b"], row["verdict"]) == ("a: base", "b: base", "better")


def test_tokenized_text_is_scored_quietly_and_mentioned_once(cli, tiny, tmp_path, caplog):
    for split in ("valid", "test"):
        for side in ("xx", "yy"):
            path = tmp_path / f"{split}.{side}"
            write_lines(path, [f"{line} ." for line in path.read_text().splitlines()] * 6)
    assert "tokeniz" not in cli("train", tiny(), "--set", "base.epochs=0.1").err.split("\n", 1)[1]
    assert not [record for record in caplog.records if record.name == "sacrebleu"]
    cli("report", "tiny")
    assert Path("reports/tiny/report.md").read_text().count("already tokenized") == 1


def test_the_setup_shows_the_defaults_in_which_architectures_differ(cli, tiny):
    simulate(tiny("space: {architecture: [rnn, transformer], attention: [global, local_m]}"))
    setup = dict(re.findall(r"^- (Shared settings|With .*): (.*)", markdown_report(cli), re.M))
    shared, rnn, transformer = (set(settings.split(", ")) for settings in setup.values())
    assert {"hidden_size=24", "window=10"} <= shared
    assert {"layers=1", "score=dot", "cell=lstm"} <= rnn - shared - transformer
    assert {"layers=2", "score=scaled_dot", "heads=4"} <= transformer - shared - rnn
    assert "attention=" not in str(setup).replace("self_attention=", "")
