"""The look that all figures share.

Panels are placed by arithmetic. A layout engine would draw each figure twice, and drawing is
nearly all of a report's time.
"""

import io
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import matplotlib.style
import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from gnl_eval.explain.text import number, printable

INK, MUTED, FAINT = "#22272e", "#59636e", "#d3d9df"
BLUE, ORANGE, GREEN, PURPLE = "#1f5f9e", "#d2691e", "#2e8b6b", "#8a5fb0"
PALETTE = (BLUE, ORANGE, GREEN, PURPLE, MUTED)
SIGNED, SIZES = colormaps["RdBu_r"], colormaps["YlGnBu"]
WIDTH = 10.0  # inches

_STYLE = {
    "font.size": 9,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "text.color": INK,
    "text.parse_math": False,
    "axes.edgecolor": "#9aa4ae",
    "axes.labelcolor": MUTED,
    "axes.labelsize": 8.5,
    "axes.linewidth": 0.7,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 9.5,
    "axes.titley": 1.0,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "lines.linewidth": 1.6,
    "svg.fonttype": "none",  # text stays text, in whatever script the reader's fonts cover
    "svg.hashsalt": "gnl",
    **{f"{axis}tick.color": "#9aa4ae" for axis in "xy"},
    **{f"{axis}tick.labelcolor": MUTED for axis in "xy"},
    **{f"{axis}tick.labelsize": 8 for axis in "xy"},
    **{f"{axis}tick.major.size": 2.5 for axis in "xy"},
}


@contextmanager
def styled() -> Iterator[None]:
    """Draw in gnl's style, whatever the user's own settings. Also a decorator."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def to_svg(figure: Figure) -> str:
    """The figure as SVG, the same bytes each time."""
    buffer = io.StringIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return buffer.getvalue()


def grid(
    panels: int,
    columns: int = 3,
    height: float = 2.35,
    margins: tuple[float, float, float, float] = (0.72, 0.52, 0.14, 0.34),
    bare: bool = False,
) -> tuple[Figure, list[Axes]]:
    """A page-wide figure of equal panels, with no axis lines if `bare`.

    `height` is a row's, and `margins` a panel's left, bottom, right and top, all in inches.
    """
    rows = math.ceil(panels / columns)
    figure = Figure(figsize=(WIDTH, rows * height))
    left, bottom, right, top = margins
    cell = WIDTH / columns
    wide, tall = cell - left - right, height - bottom - top
    axes = []
    for row, column in (divmod(panel, columns) for panel in range(panels)):
        x, y = column * cell + left, (rows - 1 - row) * height + bottom
        ax = figure.add_axes((x / WIDTH, y / rows / height, wide / WIDTH, tall / rows / height))
        axes.append(ax)
        if bare:
            ax.set_axis_off()
            continue
        ax.xaxis.set_label_coords(0.5, -0.27 / tall)
        ax.yaxis.set_label_coords(-0.5 / wide, 0.5)
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10], min_n_ticks=3))
            axis.set_major_formatter(FuncFormatter(_tick))
    return figure, axes


def _tick(value: float, position: int) -> str:
    return (
        f"{value:.6g}" if 0 < abs(value) < 1e-4 or abs(value) >= 1e6 else f"{round(value, 9) + 0:g}"
    )


def short(text: object, most: int) -> str:
    """Users' text, cut in the middle to fit: ids often differ only at one end."""
    text = printable(text)
    half = (most - 1) // 2
    return text if len(text) <= most else f"{text[: most - 1 - half]}…{text[-half:]}"


def name_ticks(axis: Axis, positions: Sequence[float], names: Sequence[str], most: int) -> None:
    """Label ticks with users' text, which stays text even when drawn outside `styled`."""
    axis.set_ticks(positions, [short(name, most) for name in names], parse_math=False)


def effect_text(value: float, ratio: bool) -> str:
    """An effect in link units, as a ratio under a log link."""
    return (
        f"\N{MULTIPLICATION SIGN}{number(math.exp(value), 3)}" if ratio else number(value, 2, True)
    )


def colour_key(
    ax: Axes, box: tuple[float, float, float], ends: Sequence[str], signed: bool
) -> None:
    """A strip of the colour scale, `box` = (left, y, width) in axes units, between two labels.

    A real colour bar would be another axes, and cost as much as the panel itself.
    """
    left, y, width = box
    edges = np.linspace(left, left + width, 12)
    half = 0.035 * ax.figure.dpi / ax.bbox.height
    cells = [
        [(a, y - half), (b, y - half), (b, y + half), (a, y + half)] for a, b in pairwise(edges)
    ]
    colours = (SIGNED if signed else SIZES)(np.linspace(0, 1, len(cells)))
    strip = PolyCollection(cells, facecolors=colours, lw=0, transform=ax.transAxes, clip_on=False)
    ax.add_collection(strip, autolim=False)
    for x, end, side in zip(
        (left - 0.015, left + width + 0.015), ends, ("right", "left"), strict=True
    ):
        ax.text(x, y, end, transform=ax.transAxes, ha=side, va="center", size=7.5, color=MUTED)
