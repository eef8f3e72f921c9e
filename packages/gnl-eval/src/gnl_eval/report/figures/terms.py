"""One term on one panel, for every kind of term.

A panel with its axes switched off is a thumbnail, and gets the drawing without labels.
"""

import textwrap
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.patches import Polygon

from gnl_eval.explain.decomposition import GRAPH_PAIR
from gnl_eval.explain.text import printable
from gnl_eval.explain.units import Units
from gnl_eval.report.canvas import (
    BLUE,
    FAINT,
    MUTED,
    PALETTE,
    SIGNED,
    colour_key,
    effect_text,
    name_ticks,
    short,
)

_DENSITY_HEIGHT = 0.16  # of the panel
_DENSITY_BINS = 40
_MOST_NAMES = 12
_MOST_PROFILES = 60
_PIXELS = 72


def draw_term(ax: Axes, term: pl.DataFrame, units: Units) -> None:
    """Draw a term's rows of the shapes table, at one horizon."""
    _DRAW.get(term["kind"][0], _curve)(ax, term, units)


def term_units(term: pl.DataFrame, units: Units) -> Units:
    """A slope stays in link units: per tiny or huge unit, its ratio overflows or rounds to 1."""
    return replace(units, ratio=None) if term["kind"][0] == "node_slope" else units


def is_curve(term: pl.DataFrame) -> bool:
    """Whether the term is drawn as one line, over which others may be laid."""
    return term["kind"][0] not in _DRAW


def finish_effect_axis(ax: Axes, units: Units) -> None:
    """Leave room for the density, and label the vertical axis. Call it after all drawing."""
    if ax.images:
        return  # a pair's vertical axis is its second feature
    low, high = min(ax.dataLim.y0, 0), max(ax.dataLim.y1, 0)
    span = (high - low) or 1.0
    ax.set_ylim(low - 0.28 * span, high + 0.08 * span)
    ax.plot([0, 1], [0, 0], color=FAINT, lw=0.8, zorder=1, transform=ax.get_yaxis_transform())
    if not ax.axison:
        return
    ax.set_ylabel(ax.get_ylabel() or units.axis)
    if units.ratio:
        # Round ratios, at their places on the link's scale, so that 2 and 1/2 look equally far.
        bottom, top = ax.get_ylim()
        if span < 1:
            ratios = ax.yaxis.get_major_locator().tick_values(np.exp(bottom), np.exp(top))
        else:
            ratios = [float(f"{ratio:.1g}") for ratio in np.exp(ax.get_yticks())]
        ratios = sorted(
            {r for r in (1.0, *np.round(ratios, 12)) if r > 0 and bottom <= np.log(r) <= top}
        )
        ax.set_yticks(np.log(ratios), [f"{ratio:g}" for ratio in ratios])


def _curve(ax: Axes, term: pl.DataFrame, units: Units) -> None:
    term = term.sort("x")
    x = term["x"].to_numpy()
    _seed_band(ax, x, term)
    ax.plot(x, term["value"].to_numpy(), color=BLUE, lw=1.6 if ax.axison else 1.2, zorder=3)
    if x[-1] > x[0]:
        ax.set_xlim(x[0], x[-1])
        edges = np.concatenate([x[:1], (x[1:] + x[:-1]) / 2, x[-1:]])
        # Even bins, so that a spike on one knot, such as a count's zero, is wide enough to see.
        bins = np.linspace(x[0], x[-1], _DENSITY_BINS + 1)
        below = np.interp(bins, edges, np.append(0, term["share"].fill_null(0).cum_sum()))
        _density(ax, bins, np.diff(below).clip(0))
    _label(ax, term)


def _levels(ax: Axes, term: pl.DataFrame, units: Units) -> None:
    _dots(ax, term, term["label"].fill_null(term["x"].cast(pl.String)).fill_null("").to_list())
    _density(ax, np.arange(len(term) + 1) - 0.5, term["share"].fill_null(0).to_numpy())
    _label(ax, term)


def _node_values(ax: Axes, term: pl.DataFrame, units: Units) -> None:
    term = term.sort("value", maintain_order=True)
    _dots(ax, term, term["node"].to_list())
    ax.set_xlabel(f"{len(term):,} nodes, lowest to highest")
    if term["kind"][0] == "node_slope":
        ax.set_ylabel("slope, in link units per unit")


def _dots(ax: Axes, term: pl.DataFrame, names: list[str]) -> None:
    x = np.arange(len(term))
    values = term["value"].to_numpy()
    if len(term) > 4 * _MOST_NAMES:
        _seed_band(ax, x, term)
        ax.plot(x, values, color=BLUE, marker="o", ms=3, markevery=[0, -1], zorder=3)
    else:
        if not term["lower"].has_nulls():
            ax.vlines(x, term["lower"], term["upper"], color=BLUE, alpha=0.3, lw=4)
        ax.plot(x, values, "o", color=BLUE, ms=4.5 if ax.axison else 2.5, zorder=3)
    pad = max(0.5, 0.02 * len(term))
    ax.set_xlim(-pad, len(term) - 1 + pad)
    if not ax.axison:
        return
    room = 36 // len(names)  # characters a name
    if len(names) <= _MOST_NAMES and (room >= 5 or max(map(len, names)) <= room):
        is_word = all(name.isalpha() for name in names) and len({n[:3] for n in names}) == len(
            names
        )
        shown = [name[:3] for name in names] if is_word and max(map(len, names)) > room else names
        name_ticks(ax.xaxis, x.tolist(), shown, room)
        ax.tick_params(axis="x", labelsize=7)
    else:
        name_ticks(ax.xaxis, [0, len(names) - 1], [names[0], names[-1]], 17)
        for label, side in zip(ax.get_xticklabels(), ("left", "right"), strict=True):
            label.set(horizontalalignment=side)


def _profiles(ax: Axes, term: pl.DataFrame, units: Units) -> None:
    term = term.sort("node", "x")
    nodes = term["node"].unique(maintain_order=True)
    values = term["value"].to_numpy().reshape(len(nodes), -1)
    x = term["x"].to_numpy()[: values.shape[1]]
    order = np.argsort(-values.std(axis=1), kind="stable")
    # Evenly through the ranking, so that the grey lines are a fair sample. NaN lifts the pen.
    rest = values[order[3 :: max(1, len(nodes) // _MOST_PROFILES)]]
    gapped = np.pad(rest, ((0, 0), (0, 1)), constant_values=np.nan).ravel()
    ax.plot(np.tile(np.append(x, np.nan), len(rest)), gapped, color=MUTED, lw=0.5, alpha=0.35)
    lines = [
        ax.plot(x, values[i], color=colour, lw=1.1)[0]
        for i, colour in zip(order[:3], PALETTE, strict=False)
    ]
    ax.margins(x=0)
    if ax.axison:
        names = [short(nodes[int(i)], 9) for i in order[:3]]
        ax.legend(
            lines,
            names,
            loc="lower left",
            ncols=3,
            handlelength=0.8,
            columnspacing=0.8,
            handletextpad=0.4,
            borderaxespad=0.1,
            fontsize=7.5,
        )
    _label(ax, term)


def _surface(ax: Axes, term: pl.DataFrame, units: Units) -> None:
    term = term.sort("x2", "x")
    x, y = (term[column].unique().sort().to_numpy() for column in ("x", "x2"))
    values = term["value"].to_numpy().reshape(len(y), len(x))
    limit = float(np.abs(values).max()) or 1.0
    # An image, because a mesh costs a path for each cell. The grid is uneven, so resample it.
    image = _resampler(y) @ values @ _resampler(x).T
    extent = (*_span(x), *_span(y))
    ax.imshow(
        SIGNED(0.5 + image / limit / 2, bytes=True),
        origin="lower",
        extent=extent,
        aspect="auto",
        interpolation="none",
    )
    if not ax.axison:
        return
    share = term["share"].fill_null(0)
    common = term.filter(share > share.sum() / len(term) / 2)
    ax.plot(common["x"], common["x2"], ".", color=MUTED, ms=1.5, scalex=False, scaley=False)
    ends = [effect_text(end, bool(units.ratio)) for end in (-limit, limit)]
    colour_key(ax, (0.35, 1.045, 0.3), ends, signed=True)
    ax.set_ylabel(_two_lines(term["feature2"][0], 28))
    _label(ax, term)


def _span(knots: np.ndarray) -> tuple[float, float]:
    return (knots[0], knots[-1]) if len(knots) > 1 else (knots[0] - 0.5, knots[0] + 0.5)


def _resampler(knots: np.ndarray) -> np.ndarray:
    """Linear interpolation from the knots to even pixels, as a matrix."""
    pixels = np.linspace(knots[0], knots[-1], _PIXELS)
    return np.column_stack([np.interp(pixels, knots, unit) for unit in np.eye(len(knots))])


def _seed_band(ax: Axes, x: np.ndarray, term: pl.DataFrame) -> None:
    if not term["lower"].has_nulls():
        outline = np.concatenate([term["lower"].to_numpy(), term["upper"].to_numpy()[::-1]])
        corners = np.column_stack([np.concatenate([x, x[::-1]]), outline])
        # Not `ax.fill`, which finds its limits segment by segment, and slowly.
        ax.add_artist(Polygon(corners, color=BLUE, alpha=0.2, lw=0))
        ax.update_datalim(corners)


def _density(ax: Axes, edges: np.ndarray, share: np.ndarray) -> None:
    # The square root keeps the rest visible beside a spike, such as readings capped at a limit.
    height = np.sqrt(share)
    if height.max() > 0:
        steps = np.repeat(height / height.max() * _DENSITY_HEIGHT, 2)
        corners = np.column_stack([np.repeat(edges, 2), np.pad(steps, 1)])
        ax.add_artist(Polygon(corners, color=FAINT, lw=0, transform=ax.get_xaxis_transform()))


def _label(ax: Axes, term: pl.DataFrame) -> None:
    ax.set_xlabel(_two_lines(term["feature"][0], 38))


def _two_lines(label: str | None, width: int) -> str:
    return textwrap.fill(printable(label or ""), width, max_lines=2, placeholder="…")


_DRAW: dict[str, Callable[[Axes, pl.DataFrame, Units], None]] = {
    "categorical": _levels,
    "pair": _surface,
    GRAPH_PAIR: _surface,
    "node_intercept": _node_values,
    "node_slope": _node_values,
    "node_profile": _profiles,
}
