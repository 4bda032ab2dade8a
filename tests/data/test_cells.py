"""Cells and lines that are not what they seem."""

import datetime

import openpyxl
import pytest
from helpers import markdown_report, one_line, simulate, write_lines
from trains import FINNISH, PAIRS, SIDES, SWEDISH, write_objects, write_table

from study.errors import InputError


@pytest.fixture
def sheet():
    sheet = openpyxl.Workbook().active
    for row in [("fi", "sv"), *PAIRS]:
        sheet.append(row)
    return sheet


@pytest.fixture
def read_sheet(read, sheet, tmp_path):
    return lambda: sheet.parent.save(tmp_path / "t.xlsx") or read("t.xlsx", is_scored=True)


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_hidden_sheets_and_rows_are_left_out_and_named(sheet, read_sheet, caplog, state):
    draft = sheet.parent.copy_worksheet(sheet)
    draft.title, draft.sheet_state = "Draft", state
    sheet.row_dimensions.group(2, 3, hidden=True)
    assert read_sheet() == [FINNISH[2:], SWEDISH[2:]]
    assert "hidden sheet 'Draft'" in caplog.text and "left out 2 hidden rows" in caplog.text


def test_a_merged_cell_holds_for_its_rows(sheet, read_sheet):
    sheet.merge_cells("A2:A4")
    sheet.merge_cells("A14:A15")
    sheet["A14"], sheet["B14"] = "Kyllä.", "Ja."
    assert read_sheet() == [[*FINNISH[:1] * 3, *FINNISH[3:], "Kyllä."], [*SWEDISH, "Ja."]]


def test_a_formula_without_a_value_is_refused_only_in_a_chosen_column(sheet, read_sheet):
    sheet["C1"], sheet["C2"] = "length", "=LEN(A2)"
    assert read_sheet() == SIDES
    sheet["B5"] = "=A5"
    with pytest.raises(InputError, match=r"formulas without a saved value: B5\. Open"):
        read_sheet()


def test_cells_that_are_no_text_are_named(sheet, read_sheet, caplog):
    sheet["A2"], sheet["C1"], sheet["C2"] = 2024, "done", datetime.date(2021, 3, 4)
    assert read_sheet()[0][0] == "2024" and not caplog.text
    sheet["B2"], sheet["B3"], sheet["B4"], sheet["B5"] = sheet["C2"].value, 0.15, 1000, "#N/A"
    sheet["B3"].number_format, sheet["B4"].number_format = "0%", "#,##0"
    read_sheet()
    assert "has 4 cells with a date" in caplog.text and "B2; B3; B4; B5." in caplog.text


def test_escaped_emoji(sheet, read_sheet):
    sheet["B2"] = "Hej _xD83D__xDE00_"
    assert read_sheet()[1][0] == "Hej 😀"


def test_nan_is_a_missing_value(read, tmp_path):
    rows = [("Ei ole.", float("nan")), *PAIRS]
    write_objects(tmp_path / "t.jsonl", ({"fi": f, "sv": s} for f, s in rows))
    write_table(tmp_path / "t.tsv", [("fi", "sv"), *((f, str(s)) for f, s in rows)])
    assert read("t.jsonl") == read("t.tsv") == [["Ei ole.", *FINNISH], ["", *SWEDISH]]
    write_table(tmp_path / "t.tsv", [("fi", "sv"), ("Mummo", "nan"), *PAIRS])
    assert read("t.tsv")[1][0] == "nan"


@pytest.mark.parametrize("separator", [";", ","])
def test_a_tsv_without_tabs(read, tmp_path, separator):
    write_lines(tmp_path / "t.tsv", map(separator.join, [("fi", "sv"), *PAIRS]))
    assert read("t.tsv") == SIDES
    write_lines(tmp_path / "t.tsv", map(f"{separator} ".join, PAIRS))
    with pytest.raises(InputError, match="commas or semicolons separate its columns, name it"):
        read("t.tsv")


def test_references_that_tabs_separate(read, tmp_path):
    write_lines(tmp_path / "t.fi", FINNISH)
    write_lines(tmp_path / "t.sv", (f"{line}\t{line.upper()}" for line in SWEDISH))
    with pytest.raises(InputError, match=r"t\.sv has tabs.*several references"):
        read("t", is_scored=True)
    write_lines(
        tmp_path / "t.sv", [SWEDISH[0].replace(" ", "\t"), *(f"{s}\t" for s in SWEDISH[1:])]
    )
    assert read("t", is_scored=True) == SIDES


def test_every_scored_sets_empty_sides_are_counted(cli, tiny, tmp_path):
    path = tiny("seeds: [1]")
    assert "an empty" not in cli("plan", path, "--no-estimate").err
    for name, count in (("valid.xx", 1), ("test.yy", 3)):
        lines = (tmp_path / name).read_text().splitlines()
        write_lines(tmp_path / name, [" "] * count + lines[count:])
    simulate(path)
    for text in (cli("plan", path, "--no-estimate").err, one_line(markdown_report(cli))):
        assert "1 of 20 validation pairs have an empty source" in text
        assert "3 of 20 test pairs have an empty reference" in text
