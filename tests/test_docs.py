"""The manual's reference tables say what the code does."""

import re
import shutil
from itertools import count
from pathlib import Path

import pytest
from helpers import DEFAULTS, write_tiny_corpus

from study.analysis.tables.columns import SCHEMAS
from study.cli import main
from study.spec.current_defaults import SIZES, current_defaults
from study.spec.defaults import Derived
from study.spec.schema import SECTIONS
from study.spec.settings import OWN_CODE, SETTABLE, SETTINGS, show_value

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def show_default(name, table):
    if name in ("updates", "max_epochs"):
        return "not set"
    value = table.get(name, DEFAULTS.architecture)
    if not isinstance(value, Derived):
        return show_value(value)
    if value.lookup:
        if value.otherwise is not None:
            ((key, each),) = value.lookup.items()
            return f"{show_value(value.otherwise)}, or {each:g} where {value.setting} is {key}"
        return ", ".join(f"{show_value(each)} for {key}" for key, each in value.lookup.items())
    return value.setting if value.times == 1 else f"{value.times} × {value.setting}"


def show_defaults(name, defaults):
    rnn, other = (show_default(name, table) for table in defaults.by_architecture.values())
    return rnn if other == rnn else f"{rnn} (Transformer: {other})"


def settings_table():
    rows = ["| Setting | Values | Default | Meaning |", "| --- | --- | --- | --- |"]
    for name in SETTABLE:
        setting = SETTINGS[name]
        allowed = setting.allowed + (", or [your own](own-code.md)" if name in OWN_CODE else "")
        default = show_defaults(name, DEFAULTS)
        if f"`{name}`" in sizes_table():
            default = "[by size](training.md#defaults-by-corpus-size)"
        where = f" Only where {setting.condition}." if setting.needs else ""
        rows.append(f"| `{name}` | {allowed} | {default} | {setting.meaning}{where} |")
    return "\n".join(rows)


def sizes_table():
    tables = {name: current_defaults(size.least_words or 100_000) for name, size in SIZES.items()}
    rows = ["| | " + " | ".join(name.title() for name in tables) + " |", "| --- " * 4 + "|"]
    for name in SETTABLE:
        if len(set(cells := [show_defaults(name, each) for each in tables.values()])) > 1:
            rows.append(f"| `{name}` | {' | '.join(cells)} |")
    return "\n".join(rows)


def columns_table(table):
    rows = ["| Column | Type | Meaning |", "| --- | --- | --- |"]
    for field in SCHEMAS[table]:
        if field.name not in SETTABLE and not field.name.endswith(("_mean", "_std")):
            rows.append(
                f"| `{field.name}` | {field.type} | {field.metadata[b'meaning'].decode()} |"
            )
    return "\n".join(rows)


def test_the_settings_table():
    assert settings_table() in (ROOT / "docs/study-file.md").read_text(), settings_table()


def test_the_table_of_defaults_by_size():
    assert sizes_table() in (ROOT / "docs/training.md").read_text(), sizes_table()


@pytest.mark.parametrize("table", SCHEMAS)
def test_the_columns_tables(table):
    assert columns_table(table) in (ROOT / "docs/tables.md").read_text(), columns_table(table)


def test_every_key_command_and_flag_is_in_the_manual():
    manual = "".join(page.read_text() for page in PAGES)
    keys = [key for section in SECTIONS.values() for key in section.model_fields]
    assert [key for key in keys if not re.search(rf"[`.{{ ]{key}[`:]", manual)] == []
    words = [f"study {name}" for name in main.commands]
    words += [p.opts[0] for c in main.commands.values() for p in c.params if p.opts[0][0] == "-"]
    assert [word for word in words if word not in manual] == []


def study_files(*pages):
    text = "".join((ROOT / page).read_text() for page in pages)
    return re.findall(r"```yaml\n(data:.*?)```", text, re.S)


@pytest.mark.parametrize("text", study_files("README.md", "docs/questions.md"), ids=count())
def test_the_study_files_can_be_planned_as_written(cli, tmp_path, text):
    (corpus := tmp_path / "corpus").mkdir()
    write_tiny_corpus(corpus)
    for file in [*corpus.iterdir()]:
        name = file.name.replace(".xx", ".de").replace(".yy", ".en").replace("valid", "val")
        file.rename(corpus / name)
    shutil.copytree(corpus, tmp_path / "out")
    (path := tmp_path / "question.yaml").write_text(text)
    plan = cli("plan", path, "--no-estimate", "--json").json
    assert plan["trials"] or plan["trials_to_come"]


def test_the_architecture_page_names_every_part():
    page = (ROOT / "docs/architecture.md").read_text()
    parts = [
        path
        for path in (ROOT / "study").iterdir()
        if path.name[0] != "_" and path.suffix != ".typed"
    ]
    assert [part.name for part in parts if f"  {part.name}" not in page] == []


@pytest.mark.parametrize(
    "page",
    [*PAGES, ROOT / "reports/README.md", *sorted(ROOT.glob("reports/reference/*/*.md"))],
    ids=lambda page: page.relative_to(ROOT).as_posix(),
)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#:]+)[)#]", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
