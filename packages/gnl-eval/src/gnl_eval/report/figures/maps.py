"""Maps of a value per node, and of the edges."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gnl_eval.explain.text import number
from gnl_eval.explain.units import Units
from gnl_eval.report.canvas import (
    BLUE,
    FAINT,
    MUTED,
    ORANGE,
    SIGNED,
    SIZES,
    WIDTH,
    colour_key,
    effect_text,
    grid,
    short,
)
from gnl_eval.report.figures.network import Network, positions

_MOST_NAMED = 12
_MOST_EDGES = 5000
_MOST_LONG_EDGES = 250  # they cross the whole map
_SHADES = 11


def contribution_maps(
    network: Network, nodes: list[str], maps: dict[str, Any], units: Units
) -> Figure:
    """One parameter's graph term: its typical size, and its value at each chosen time."""
    snapshots = maps["snapshots"]
    figure, (first, *rest) = _map_grid(network, 1 + len(snapshots), 3)
    typical = network.arrange(nodes, maps["typical"])
    title = f"{units.parameter}: typical size"
    _sizes(first, network, typical, _colour_limit(typical), title, bool(units.ratio))
    signed = [network.arrange(nodes, snapshot["values"]) for snapshot in snapshots]
    limit = max(map(_colour_limit, signed))  # one scale, so that a calm time looks calm
    for ax, snapshot, values in zip(rest, snapshots, signed, strict=True):
        title = snapshot["label"] + (f" at {snapshot['time'][:16]}" if snapshot["time"] else "")
        _signed(ax, network, values, limit, title, bool(units.ratio))
    return figure


def interval_maps(
    network: Network, typical: pl.DataFrame, snapshot: pl.DataFrame, ratio: bool
) -> Figure:
    """For a map of sizes and a signed one, each node's `lower` and `upper` end, and their gap."""
    figure, axes = _map_grid(network, 6, 3)
    rows = (("typical size", typical, _sizes, axes[:3]), ("strongest", snapshot, _signed, axes[3:]))
    for label, table, draw, (left, middle, right) in rows:
        nodes = table["node"].to_list()
        lower, upper = (network.arrange(nodes, table[end].to_list()) for end in ("lower", "upper"))
        limit, width = max(_colour_limit(lower), _colour_limit(upper)), upper - lower
        draw(left, network, lower, limit, f"{label}: lower end", ratio)
        draw(middle, network, upper, limit, f"{label}: upper end", ratio)
        _sizes(right, network, width, _colour_limit(width), f"{label}: width", ratio)
    return figure


def signed_maps(network: Network, maps: list[tuple[str, np.ndarray, bool]]) -> Figure:
    """Maps of (title, a value per node, whether it reads as a ratio), each on its own scale."""
    figure, axes = _map_grid(network, len(maps), 2 if len(maps) in (1, 2, 4) else 3)
    for ax, (title, values, ratio) in zip(axes, maps, strict=True):
        _signed(ax, network, values, _colour_limit(values), title, ratio)
    return figure


def edge_maps(network: Network, edges: pl.DataFrame) -> Figure:
    """A map for each kind of edge, never mixed, with the heavier third drawn darker."""
    kinds = edges.sort("kind", maintain_order=True).partition_by("kind")
    figure, axes = _map_grid(network, len(kinds), max(2, len(kinds)))
    for ax, part in zip(axes, kinds, strict=True):
        is_learned = part["kind"][0] == "learned"
        weight = pl.coalesce("learned_weight", "weight", 0)
        heaviest = (
            part.with_columns(weight=weight)
            .sort("weight", descending=True, maintain_order=True)
            .head(_MOST_LONG_EDGES if is_learned else _MOST_EDGES)
        )
        ends = positions(network.nodes, heaviest)
        cut = int((heaviest["weight"] >= heaviest["weight"][len(ends) // 3]).sum())
        colour = ORANGE if is_learned else BLUE
        fade = min(1.0, (150 / len(ends)) ** 0.5)
        _edges(ax, network, ends[cut:], color=colour, lw=0.5, alpha=0.35 * fade)
        _edges(ax, network, ends[:cut], color=colour, lw=0.6 + 0.6 * fade, alpha=0.9 * fade**0.5)
        ax.plot(*network.xy.T, "o", color=MUTED, ms=_dot(network) / 2.5, mew=0)
        _names(ax, network)
        kind = "learned long-range" if is_learned else part["kind"][0]
        shown = f"the heaviest {len(ends):,} of " if len(ends) < len(part) else ""
        ax.set_title(f"{kind} edges ({shown}{len(part):,})")
    return figure


def _map_grid(network: Network, panels: int, columns: int) -> tuple[Figure, list[Axes]]:
    low, high = np.nanmin(network.xy, axis=0), np.nanmax(network.xy, axis=0)
    extent = (high - low) if (high > low).any() else np.ones(2)
    shape = float(np.clip(extent[1] / max(extent[0], extent[1] / 2), 0.45, 0.95))
    wide = WIDTH / columns - 0.3
    tall = min(wide * shape, 3.2)
    figure, axes = grid(panels, columns, tall + 0.75, (0.15, 0.4, 0.15, 0.35), bare=True)
    # The same units an inch in both directions, with room for names where there are any.
    padding = 1.4 if len(network.nodes) <= _MOST_NAMED else 1.1
    half = np.array([wide, tall]) * max(extent / (wide, tall)) * padding / 2
    centre = (low + high) / 2
    for ax in axes:
        ax.set_xlim(centre[0] - half[0], centre[0] + half[0])
        ax.set_ylim(centre[1] - half[1], centre[1] + half[1])
    return figure, axes


def _colour_limit(values: np.ndarray) -> float:
    """Where the colours saturate, so that one extreme node doesn't bleach a large map."""
    return float(np.nanquantile(np.abs(values), 0.99, method="higher")) or 1.0


def _sizes(
    ax: Axes, network: Network, values: np.ndarray, limit: float, title: str, ratio: bool
) -> None:
    _nodes(ax, network, values / limit, signed=False)
    top = effect_text(limit, True) if ratio else number(limit, 2)
    _finish(ax, title, ("none", top), signed=False)


def _signed(
    ax: Axes, network: Network, values: np.ndarray, limit: float, title: str, ratio: bool
) -> None:
    _nodes(ax, network, 0.5 + values / limit / 2, signed=True)
    _finish(ax, title, (effect_text(-limit, ratio), effect_text(limit, ratio)), signed=True)


def _finish(ax: Axes, title: str, ends: tuple[str, str], signed: bool) -> None:
    ax.set_title(short(title, 40))
    colour_key(ax, (0.3, -0.14 * ax.figure.dpi / ax.bbox.height, 0.4), ends, signed)


def _nodes(ax: Axes, network: Network, shares: np.ndarray, signed: bool) -> None:
    backdrop = network.fixed[:: 1 + len(network.fixed) // _MOST_EDGES]
    _edges(ax, network, backdrop, color=FAINT, lw=0.5 if len(backdrop) > 100 else 0.9)
    # A few shades, each one marker repeated, draw far faster than a colour for every node.
    shades = np.round(np.clip(shares, 0, 1) * (_SHADES - 1))
    plain = (_SHADES - 1) / 2 if signed else 0
    size = _dot(network)
    for shade in sorted(set(shades[~np.isnan(shades)]), key=lambda s: (abs(s - plain), s)):
        colour = (SIGNED if signed else SIZES)(shade / (_SHADES - 1))
        ax.plot(*network.xy[shades == shade].T, "o", mfc=colour, mec=MUTED, ms=size, mew=size / 30)
    _names(ax, network)


def _dot(network: Network) -> float:
    return float(np.clip(75 / len(network.nodes) ** 0.5, 2.8, 11))


def _edges(ax: Axes, network: Network, ends: np.ndarray, **style: Any) -> None:
    segments = np.pad(network.xy[ends], ((0, 0), (0, 1), (0, 0)), constant_values=np.nan)
    ax.plot(*segments.reshape(-1, 2).T, **style)


def _names(ax: Axes, network: Network) -> None:
    if len(network.nodes) <= _MOST_NAMED:
        for node, place in zip(network.nodes, network.xy, strict=True):
            ax.annotate(
                short(node, 14), place, (0, 8), textcoords="offset points", ha="center", size=7.5
            )
