"""A report before it has a format. All text in it is plain, and each format escapes it."""

import re
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Cell:
    text: str
    number: float | None = None  # to sort by, and for CSV
    spread: float | None = None
    bar: tuple[float, float, float] | None = None  # an error bar's ends and middle, from 0 to 1
    is_bold: bool = False  # the best of its column, or a significant difference


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2


@dataclass(frozen=True)
class Paragraph:
    text: str
    name: str | None = None  # with one, it is also written as LaTeX


@dataclass(frozen=True)
class Command:
    text: str


@dataclass(frozen=True)
class Bullets:
    items: list[str]
    is_warning: bool = False


@dataclass(frozen=True)
class Table:
    columns: list[str]
    rows: list[list[Cell]]
    name: str | None = None  # a table with a name is also written as LaTeX and CSV
    quotes_corpus: bool = False  # kept out of the Markdown, which can then be shared freely
    caption: str = ""  # for LaTeX, where it stands without the text around it
    for_csv: "Table | None" = None  # with the columns that programs read, which never change
    is_shown: bool = True  # else the report says it elsewhere, and it is only written as files

    def is_numeric(self, column: int) -> bool:
        return any(row[column].number is not None for row in self.rows)


@dataclass(frozen=True)
class Figure:
    name: str
    caption: str
    svg: bytes
    narrow_svg: bytes  # for a phone
    pdf: bytes  # at the width of a paper's column


@dataclass(frozen=True)
class AttentionMaps:
    """One sentence pair under several configs. These quote the corpus."""

    maps: list[tuple[str, dict[str, Any]]]


Block = Heading | Paragraph | Command | Bullets | Table | Figure | AttentionMaps


@dataclass
class Document:
    title: str
    blocks: list[Block] = field(default_factory=list)


def printable(text: str) -> str:
    """With a mark in place of each character that XML or TeX refuses."""
    return re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ufffe\uffff]", "?", text)
