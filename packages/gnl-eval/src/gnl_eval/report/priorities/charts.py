"""Figures of the ranked pairs."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator, PercentFormatter

from gnl_eval.priorities.indices import DECISIONS, cut_off
from gnl_eval.priorities.result import Priorities
from gnl_eval.report.canvas import FAINT, INK, MUTED, ORANGE, SIZES, name_ticks
from gnl_eval.report.priorities.sheet import COLOURS, MARKERS, pair_labels, plain, sheet

MOST_ROWS, MOST_CELLS, MOST_BUBBLES = 40, 50, 20
_NAMED, _SPACING = 5, 0.04


def gap_bars(result: Priorities) -> Figure:
    """The largest BRGIs, with their intervals."""
    top = result.top_gaps.head(MOST_ROWS)
    figure, y = _rows_sheet(top), np.arange(len(top))
    ax = figure.add_subplot()
    ax.barh(y, top["brgi"], 0.7, color=[COLOURS[name] for name in top["decision"]])
    label = "BRGI"
    if top["brgi_lower"].count():
        ax.hlines(y, top["brgi_lower"], top["brgi_upper"], color=INK, lw=0.8)
        label += ", with its 95% interval"
    _name_rows(ax, top)
    ax.set_xlabel(label)
    _decision_key(figure, top, dict.fromkeys(DECISIONS, "s"))
    return figure


def top_pairs(result: Priorities) -> Figure:
    """The highest priorities, and how often each is among them in the draws."""
    top = result.pairs.filter(pl.col("priority") > 0).head(min(result.choices.top_k, MOST_ROWS))
    figure, y = _rows_sheet(top), np.arange(len(top))
    has_draws = top["top_probability"].count() > 0
    panels = figure.add_gridspec(1, 1 + has_draws, width_ratios=[2, 1][: 1 + has_draws])
    ax = figure.add_subplot(panels[0])
    ax.hlines(y, top["b"], top["priority"], color=MUTED, lw=0.7, zorder=1)
    ax.scatter(top["b"], y, 9, "white", edgecolors=MUTED, lw=0.7)
    _scatter(ax, top.with_columns(x="priority", y=y), 20)
    ax.set_xlabel("priority (open circle: without spillover)")
    ax.grid(axis="y", color=FAINT, lw=0.3)
    ax.set_axisbelow(True)
    _name_rows(ax, top)
    if has_draws:
        chance = figure.add_subplot(panels[1], sharey=ax)
        chance.barh(y, top["top_probability"], 0.6, color=MUTED)
        chance.set(xlim=(0, 1), xticks=[0, 0.5, 1], xlabel=f"in the top {result.choices.top_k}")
        chance.xaxis.set_major_formatter(PercentFormatter(1))
        chance.tick_params(labelleft=False, left=False)
    _decision_key(figure, top, MARKERS)
    return figure


def decision_map(result: Priorities) -> Figure:
    """BRGI against spillover, with each one's density and the region where both are high."""
    pairs, figure = result.pairs.with_columns(x="brgi", y="v"), sheet(4.8)
    panels = figure.add_gridspec(2, 2, width_ratios=[8, 1], height_ratios=[1, 6])
    ax = figure.add_subplot(panels[1, 0])
    widest = pairs["x"].to_numpy().max() or 1.0
    right, top = 1.1 * widest, 1.06
    gap, reach = (cut_off(pairs[name].to_numpy(), result.choices.quantile) for name in "bv")
    if gap is not None:
        gap = pairs.filter(pl.col("b") >= gap)["brgi"].to_numpy().min()
        ax.axvline(gap, color=MUTED, ls="--", lw=0.6, zorder=0.5)
    if reach is not None:
        ax.axhline(reach, color=MUTED, ls="--", lw=0.6, zorder=0.5)
    if gap is not None and reach is not None:
        ax.add_patch(Rectangle((gap, reach), right, top, color=ORANGE, alpha=0.1, lw=0, zorder=0))
    _scatter(ax, pairs, 16)
    leaders = pairs.filter(pl.col("priority") > 0).head(_NAMED)
    _number(ax, leaders, 1.06 * widest)
    ax.set(xlim=(-0.025 * widest, right), ylim=(-0.04, top))
    ax.set(xlabel="BRGI", ylabel="spillover value of the response, v")
    above = figure.add_subplot(panels[0, 0], sharex=ax)
    beside = figure.add_subplot(panels[1, 1], sharey=ax)
    above.fill_between(*_density(pairs["x"].to_numpy(), widest), color=FAINT, lw=0)
    beside.fill_betweenx(*_density(pairs["y"].to_numpy(), 1.0), color=FAINT, lw=0)
    above.set_axis_off()
    beside.set_axis_off()
    _decision_key(figure, pairs, MARKERS)
    if names := [f"{at}  {name}" for at, name in enumerate(pair_labels(leaders), 1)]:
        ax.annotate(
            "\n".join(names), (0, 0), (0, -30), "axes fraction", "offset points", size=6.5, va="top"
        )
    return figure


def heat_map(result: Priorities) -> Figure:
    """Priority by need and response. A pair with no link is blank."""
    figure, ax, cells = _matrix(result.pairs, MOST_CELLS, 0.115)
    grid = np.full((len(ax.get_yticks()), len(ax.get_xticks())), np.nan)
    grid[cells["y"], cells["x"]] = cells["priority"]
    norm = Normalize(0, np.nanmax(grid) or 1)
    mesh = ax.pcolormesh(*(np.arange(n + 1) - 0.5 for n in grid.shape[::-1]), grid, cmap=SIZES)
    mesh.set_norm(norm)
    for x, y in cells.select("x", "y").rows():
        ax.add_patch(Rectangle((x - 0.5, y - 0.5), 1, 1, fill=False, color=MUTED, lw=0.3))
    figure.colorbar(mesh, shrink=0.6, label="priority (blank: no link)")
    return figure


def bubble_chart(result: Priorities) -> Figure:
    """The leading needs and responses, with BRGI as area and spillover as colour."""
    figure, ax, cells = _matrix(result.pairs, MOST_BUBBLES, 0.19)
    largest = cells["brgi"].to_numpy().max() or 1.0
    area, gaps = 130 / largest, cells.filter(pl.col("brgi") > 0)
    met = cells.filter(brgi=0)
    ax.scatter(met["x"], met["y"], 8, MUTED, marker="x", linewidths=0.6)
    bubbles = ax.scatter(
        gaps["x"], gaps["y"], gaps["brgi"] * area, gaps["v"], cmap=SIZES, ec=INK, lw=0.4
    )
    bubbles.set_clim(0, 1)
    figure.colorbar(bubbles, shrink=0.6, label="spillover value of the response, v")
    keys = [Line2D([], [], ls="", marker="x", ms=3, mew=0.6, color=MUTED, label="linked, no gap")]
    for size in (s for s in MaxNLocator(4).tick_values(0, largest) if 0 < s <= largest):
        circle = {"marker": "o", "ms": (size * area) ** 0.5, "mfc": "none", "mec": INK, "mew": 0.4}
        keys.append(Line2D([], [], ls="", label=f"BRGI {size:.3g}", **circle))
    figure.legend(handles=keys, loc="outside upper right", ncols=len(keys), borderpad=0.7)
    return figure


def _matrix(pairs: pl.DataFrame, most: int, row: float) -> tuple[Figure, Axes, pl.DataFrame]:
    """Named axes for the leading needs and responses, and their pairs with a place on them."""
    for side in ("need", "response"):
        pairs = pairs.filter(
            pl.col(side).is_in(pairs[side].unique(maintain_order=True)[:most].to_list())
        )
    needs, responses = (pairs[side].unique(maintain_order=True) for side in ("need", "response"))
    longest = min(max(len(plain(name)) for name in responses), 36)
    figure = sheet(max(row * len(needs), 1.6) + 0.7 + 0.048 * longest)
    ax = figure.add_subplot()
    for axis, names in ((ax.yaxis, needs), (ax.xaxis, responses)):
        name_ticks(axis, range(len(names)), [plain(name) for name in names], 36)
        axis.set_label_text(names.name)
    ax.tick_params(labelsize=6, length=0)
    ax.tick_params("x", labelrotation=90)
    ax.set(xlim=(-0.6, len(responses) - 0.4), ylim=(len(needs) - 0.4, -0.6), axisbelow=True)
    ax.grid(color=FAINT, lw=0.3)
    ax.spines[:].set_visible(False)
    rows, columns = needs.to_frame().with_row_index("y"), responses.to_frame().with_row_index("x")
    cells = pairs.join(rows, on="need").join(columns, on="response")
    return figure, ax, cells.sort("y", "x")


def _number(ax: Axes, leaders: pl.DataFrame, margin: float) -> None:
    """Number the leading pairs in the margin, since they often lie on top of each other."""
    points = leaders.with_row_index("place", 1).sort("y", descending=True, maintain_order=True)
    height = np.inf
    for done, (place, x, y) in enumerate(points.select("place", "x", "y").rows()):
        height = min(max(y, _SPACING * (len(points) - done - 1)), height - _SPACING)
        ax.plot([x, margin], [y, height], color=MUTED, lw=0.3, zorder=0.5)
        ax.text(margin, height, f" {place}", va="center", size=6.5)


def _density(values: np.ndarray, end: float) -> tuple[np.ndarray, np.ndarray]:
    """A Gaussian kernel density from 0 to `end`, reflected at 0, below which there is nothing."""
    at = np.linspace(0, end, 200)
    width = max(0.9 * values.std() * len(values) ** -0.2, 0.02 * end)
    return at, np.exp(-0.5 * np.square((at[:, None] - np.r_[values, -values]) / width)).sum(axis=1)


def _rows_sheet(top: pl.DataFrame) -> Figure:
    return sheet(0.8 + 0.155 * max(len(top), 3))


def _name_rows(ax: Axes, top: pl.DataFrame) -> None:
    name_ticks(ax.yaxis, range(len(top)), pair_labels(top), 85)
    ax.set_ylim(len(top) - 0.4, -0.6)
    ax.tick_params("y", length=0)


def _scatter(ax: Axes, pairs: pl.DataFrame, size: float) -> None:
    for name in reversed(DECISIONS):
        x, y = pairs.filter(decision=name).select("x", "y")
        ax.scatter(x, y, size, COLOURS[name], marker=MARKERS[name], edgecolors="white", lw=0.3)


def _decision_key(figure: Figure, pairs: pl.DataFrame, markers: dict[str, str]) -> None:
    keys = [
        Line2D([], [], ls="", marker=markers[name], ms=4, color=COLOURS[name], label=name)
        for name in DECISIONS
        if name in pairs["decision"]
    ]
    figure.legend(handles=keys, loc="outside upper right", ncols=len(keys), handletextpad=0.1)
