"""A document as Markdown, and its tables as CSV."""

import csv
import io
import re
from urllib.parse import quote

from study.render import document as blocks
from study.render.document import Cell, Document, Table

_MOST_MARKDOWN_ROWS = 200


def escape_markdown(text: str) -> str:
    # An underscore inside a word starts no emphasis, so names like valid_bleu stay readable.
    text = re.sub(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def markdown(document: Document) -> str:
    parts = [f"# {escape_markdown(document.title)}"]
    for block in document.blocks:
        match block:
            case blocks.Heading(text, level):
                parts.append(f"{'#' * level} {escape_markdown(text)}")
            case blocks.Paragraph(text):
                parts.append(escape_markdown(text))
            case blocks.Command(text):
                parts.append("    " + " ".join(text.splitlines()))
            case blocks.Bullets(items, is_warning):
                lead = "> - " if is_warning else "- "
                parts.append("\n".join(lead + escape_markdown(item) for item in items))
            case blocks.Figure(name, caption):
                caption = escape_markdown(caption)
                parts.append(f"![{caption}](figures/{quote(name)}.svg)\n\n{caption}")
            case Table(quotes_corpus=False, is_shown=True):
                parts.append(_markdown_table(block))
    return "\n\n".join(parts) + "\n"


def _markdown_cell(cell: Cell) -> str:
    return f"**{escape_markdown(cell.text)}**" if cell.is_bold else escape_markdown(cell.text)


def _markdown_table(table: Table) -> str:
    lines = [
        [*map(escape_markdown, table.columns)],
        ["---:" if table.is_numeric(column) else "---" for column in range(len(table.columns))],
        *([*map(_markdown_cell, row)] for row in table.rows[:_MOST_MARKDOWN_ROWS]),
    ]
    text = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    if (more := len(table.rows) - _MOST_MARKDOWN_ROWS) > 0:
        text += f"\n\nThe other {more:,} rows are in report.html."
    return text


def comma_separated(table: Table) -> str:
    columns: list[tuple[str, list[object]]] = []
    for place, name in enumerate(table.columns):
        cells = [row[place] for row in table.rows]
        if table.is_numeric(place):
            columns.append((name, [cell.number for cell in cells]))
        else:
            columns.append((name, [_not_a_formula(cell.text) for cell in cells]))
        if any(cell.bar for cell in cells):
            columns.append((f"{name} std", [cell.spread for cell in cells]))
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        zip(*([n, *v] for n, v in columns), strict=True)
    )
    return text.getvalue()


def _not_a_formula(text: str) -> str:
    """A spreadsheet would run "+ dropout" as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
