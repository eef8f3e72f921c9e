"""Figures for print: two columns wide, with small type, embedded fonts and the caveat."""

import re
from contextlib import AbstractContextManager
from pathlib import Path

import matplotlib.style
import polars as pl
from matplotlib.figure import Figure

from gnl_eval.priorities.indices import CAVEAT, DECISIONS
from gnl_eval.report.canvas import BLUE, GREEN, INK, MUTED, ORANGE, short

WIDTH = 7.2  # inches: 183 mm
COLOURS = dict(zip(DECISIONS, (ORANGE, BLUE, GREEN, "#9aa4ae"), strict=True))
MARKERS = dict(zip(DECISIONS, "Do^s", strict=True))

_FOOT = 0.2  # inches
_PREFIX = re.compile(r"^(RMD|PT)_(?=.)", re.IGNORECASE)
_STYLE = {
    **dict.fromkeys(("font.size", "axes.labelsize", "axes.titlesize", "legend.fontsize"), 7),
    **{f"{axis}tick.labelsize": 6.5 for axis in "xy"},
    **{f"{axis}tick.labelcolor": INK for axis in "xy"},
    "axes.labelcolor": INK,
    "lines.linewidth": 1.0,
    "pdf.fonttype": 42,
}


def journal() -> AbstractContextManager[None]:
    """Inside `styled`, the sizes and font embedding that journals ask for."""
    return matplotlib.style.context(_STYLE)


def sheet(height: float) -> Figure:
    """An empty figure that fits its labels, with the caveat at its foot."""
    figure = Figure(figsize=(WIDTH, height + _FOOT))
    foot = _FOOT / (height + _FOOT)
    figure.set_layout_engine("constrained", rect=(0, foot, 1, 1 - foot))
    figure.text(0.01, foot / 2, CAVEAT, size=6, color=MUTED, va="center")
    return figure


def save_for_print(figure: Figure, stem: Path) -> None:
    """Write a PNG at 300 dpi and a PDF, the same bytes each time."""
    figure.savefig(stem.with_suffix(".png"), dpi=300, metadata={"Software": None})
    figure.set_layout_engine("none")  # The panels are placed, and placing them is slow.
    figure.savefig(stem.with_suffix(".pdf"), metadata={"CreationDate": None, "Creator": None})


def plain(name: str) -> str:
    """An id without the prefix that only says its group."""
    return _PREFIX.sub("", name)


def pair_labels(pairs: pl.DataFrame) -> list[str]:
    """Each row as `need / response`, short enough for an axis."""
    return [
        f"{short(plain(need), 34)} / {short(plain(response), 48)}"
        for need, response in pairs.select("need", "response").rows()
    ]
