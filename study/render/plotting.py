"""What all figures share."""

import io
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.figure import Figure as Canvas

from study.render.document import Figure

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999"]
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # the viewer draws the text, so any script shows
    "svg.hashsalt": "study",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#ececec",
    "legend.frameon": False,
    "axes.prop_cycle": f"cycler('color', {COLOURS})",
}


@contextmanager
def house_style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def panels(count: int = 1, height: float = 3.2) -> tuple[Canvas, list[Any]]:
    canvas = Canvas(figsize=(9, height), layout="constrained")
    return canvas, list(canvas.subplots(1, count, squeeze=False)[0])


def short(label: str) -> str:
    return textwrap.fill(label.replace(",", ", "), 44, max_lines=3, placeholder="…")


def finish(canvas: Canvas, name: str, caption: str, legend: bool = False) -> Figure:
    if legend:
        canvas.legend(*canvas.axes[0].get_legend_handles_labels(), loc="outside right upper")
    buffer = io.BytesIO()
    canvas.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return Figure(name, caption, buffer.getvalue())
