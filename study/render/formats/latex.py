"""Tables and paragraphs as LaTeX. They need the booktabs package and no other."""

import math
import re
from itertools import accumulate

from study.render.document import Cell, Table, printable

_ESCAPES = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}\allowbreak{}",
        "[": "{[}",
        "*": "{*}",
        "±": r"$\pm$",
        "–": "--",
        "†": r"\dag{}",
    }
)
_NOT_FOR_A_PAGE = ("Note", "Id")
_MOST_LINES, _NARROWEST = 36, 14
_LINE_CHARACTERS = 100  # of an article's line, in the tables' size


def latex_paragraph(text: str) -> str:
    return _escaped(text) + "\n"


def latex_table(table: Table) -> str:
    """A float across the page, in one column or two."""
    kept = [place for place, name in enumerate(table.columns) if name not in _NOT_FOR_A_PAGE]
    caption = table.caption
    for place in (place for place in [*kept] if table.columns[place] == "Against"):
        if len(against := {row[place].text for row in table.rows}) == 1:
            caption = f"Each row is against {against.pop()}. {caption}"
            kept.remove(place)
    widths = _widths(table, kept)
    heights = (max(math.ceil(len(row[p].text) / widths[p]) for p in kept) for row in table.rows)
    fitting = max(1, sum(total <= _MOST_LINES for total in accumulate(heights)))
    if fitting < len(table.rows):
        caption += f" These are the first {fitting} of {len(table.rows):,} rows."
    rows = [[_cell(row[place]) for place in kept] for row in table.rows[:fitting]]
    columns = "".join(_column(table, place, widths[place]) for place in kept)
    head, *body = (
        " & ".join(texts) + r" \tabularnewline"
        for texts in ([_escaped(table.columns[place]) for place in kept], *rows)
    )
    label = re.sub(r"[^A-Za-z0-9]+", "-", table.name or "")
    lines = [
        r"\begin{table*}[tp]",
        r"\centering\footnotesize\setlength{\tabcolsep}{3pt}",
        rf"\begin{{tabular}}{{{columns}}}",
        *(r"\toprule", head, r"\midrule", *body, r"\bottomrule"),
        r"\end{tabular}",
        rf"\caption{{{_escaped(caption)}}}",
        rf"\label{{tab:{label}}}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def _longest(table: Table, place: int) -> int:
    return max([len(table.columns[place]), *(len(row[place].text) for row in table.rows)])


def _widths(table: Table, kept: list[int]) -> dict[int, float]:
    """In characters. Where rows are wider than a page, long texts share what the rest leave."""
    widths = {place: _longest(table, place) for place in kept}
    long = [p for p in kept if not table.is_numeric(p) and widths[p] > _NARROWEST]
    room = _LINE_CHARACTERS - 1.5 * len(kept) - sum(widths[p] for p in kept if p not in long)
    scale = min(1, room / max(1, sum(widths[place] for place in long)))
    return {p: max(_NARROWEST, w * scale) if p in long else w for p, w in widths.items()}


def _column(table: Table, place: int, width: float) -> str:
    if width < _longest(table, place):
        return rf"p{{{width / _LINE_CHARACTERS:.2f}\linewidth}}"
    return "r" if table.is_numeric(place) else "l"


def _cell(cell: Cell) -> str:
    text = _escaped(cell.text)
    if cell.number is None:
        text = re.sub("[,=]", r"\g<0>\\allowbreak{}", text)
    text = re.sub(r"(?<![\w}-])-(?=\d)", "$-$", text)
    return rf"\textbf{{\boldmath {text}}}" if cell.is_bold else text


def _escaped(text: str) -> str:
    return printable(" ".join(text.split())).translate(_ESCAPES)
