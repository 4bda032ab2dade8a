"""What all figures share."""

import io
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.figure import Figure as Canvas
from matplotlib.font_manager import fontManager
from matplotlib.rcsetup import cycler
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator

from study.render.document import Figure, printable

# Okabe and Ito's colours, which colour-blind readers can tell apart. Each stands for one config.
_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"]
# So that lines and points can be told apart in grey too.
_MARKERS = ["o", "s", "^", "D", "v", "P"]
_DASHES = ["-", "--", ":", "-."] * 2
CONFIG_STYLES: list[dict[str, Any]] = [
    *cycler(color=_COLOURS, marker=_MARKERS, linestyle=_DASHES[:6])
]
# A line through several configs has none of their colours or marks. These are Paul Tol's dark ones.
GROUP_STYLES = cycler(
    color=["#000000", "#882255", "#777777", "#332288", "#999933", "#225555", "#663333", "#aa4499"],
    marker=["X", "*", "h", "p", "<", ">", "x", "+"],
    linestyle=_DASHES,
)
_COLUMN_INCHES, _SMALLEST_POINTS = 3.1, 7
_FALLBACK_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "Noto Sans", "Arial Unicode MS")
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # the viewer draws the text, so any script shows
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "svg.hashsalt": "study",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#ececec",
    "legend.frameon": False,
    "axes.prop_cycle": GROUP_STYLES,
    "lines.markersize": 5,
}


@contextmanager
def house_style() -> Iterator[None]:
    installed = set(fontManager.get_font_names())
    fonts: dict[Any, Any] = {
        "font.family": ["sans-serif", *(f for f in _FALLBACK_FONTS if f in installed)]
    }
    with matplotlib.rc_context(_STYLE | fonts), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def panels(count: int = 1, height: float = 3.2) -> tuple[Canvas, list[Any]]:
    canvas = Canvas(figsize=(9, height), layout="constrained")
    return canvas, list(canvas.subplots(1, count, squeeze=False)[0])


def short(label: str) -> str:
    return textwrap.fill(label.replace(",", ", "), 44, max_lines=3, placeholder="…")


def finish(canvas: Canvas, name: str, caption: str, legend: bool = False) -> Figure:
    handles, labels = canvas.axes[0].get_legend_handles_labels() if legend else ([], [])
    if labels:
        canvas.legend(handles, labels, loc="outside right upper")
    wide = _svg(canvas)
    _fit_to_a_column(canvas, handles, labels)
    canvas.savefig(pdf := io.BytesIO(), format="pdf", metadata={"CreationDate": None})
    canvas.set_layout_engine("none")  # it is laid out now, which is half of the time to draw it
    return Figure(name, caption, wide, _svg(canvas), pdf.getvalue())


def _svg(canvas: Canvas) -> bytes:
    canvas.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None, "Creator": None})
    return printable(svg.getvalue().decode()).encode()


def _fit_to_a_column(canvas: Canvas, handles: list[Any], labels: list[str]) -> None:
    """Panels go one above another, and the legend below them."""
    count = len(canvas.axes)
    height = 1.9 * count if count > 1 else 0.7 * canvas.get_figheight()
    grid = canvas.add_gridspec(count, 1)
    for place, axes in enumerate(canvas.axes):
        axes.set_subplotspec(grid[place])
        axes.tick_params(which="both", labelsize=_SMALLEST_POINTS)
        if isinstance(axes.yaxis.get_major_locator(), FixedLocator):
            names = [_narrow(label.get_text()) for label in axes.get_yticklabels()]
            axes.set_yticklabels(names)
            height += 0.12 * len(names) * max(0, *(name.count("\n") - 1 for name in names))
    if labels:
        canvas.legends.clear()
        columns = 2 if max(map(len, labels)) < 20 else 1
        canvas.legend(handles, labels, loc="outside lower center", ncols=columns)
        height += 0.1 + 0.15 * sum(label.count("\n") + 1 for label in labels) / columns
    for text in canvas.findobj(Text):
        text.set_fontsize(_SMALLEST_POINTS)
    canvas.set_size_inches(_COLUMN_INCHES, height)


def _narrow(label: str) -> str:
    return textwrap.fill(label, 22, max_lines=4, placeholder="…")
