"""Figures of a model's terms."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gnl_eval.errors import EvalError
from gnl_eval.explain.decomposition import GRAPH_KINDS, GRAPH_TERM
from gnl_eval.explain.explanation import Explanation
from gnl_eval.explain.text import listing, number
from gnl_eval.explain.units import Units, parameter_units
from gnl_eval.report.canvas import (
    BLUE,
    INK,
    MUTED,
    ORANGE,
    PALETTE,
    effect_text,
    grid,
    short,
    styled,
)
from gnl_eval.report.figures.terms import draw_term, finish_effect_axis, is_curve, term_units
from gnl_eval.runs.record import RunRecord

_MOST_BARS = 10


@styled()
def plot_shapes(record: RunRecord, parameter: str | None = None) -> Figure:
    """Every term of one parameter, or of all, largest first, with the data's density beneath."""
    explanation = record.explanation
    if explanation is None:
        raise EvalError(f"{record.fit['model']} is not an additive model, so it has no shapes.")
    units = parameter_units(explanation.family)
    if parameter is not None and parameter not in units:
        raise EvalError(f"{explanation.family} has no {parameter}. It has {listing(list(units))}.")
    panels = [
        (units[name], term)
        for name in ([parameter] if parameter else units)
        for term in ranked_shapes(explanation, name)
    ]
    if not panels:
        raise EvalError(f"{parameter or 'This model'} has no term with a shape.")
    return shape_panels(panels)


def ranked_shapes(explanation: Explanation, parameter: str) -> list[pl.DataFrame]:
    """Each term's rows of the shapes table at the measured horizons, largest term first."""
    horizons = explanation.horizons
    rows = explanation.shapes.filter(pl.col("horizon").is_in(horizons), parameter=parameter)
    if rows.is_empty():
        return []
    order = explanation.ranking(parameter, horizons[0])["term"]
    terms = rows.partition_by("term", as_dict=True)
    return [terms[(name,)] for name in order if (name,) in terms]


def shape_panels(
    panels: list[tuple[Units, pl.DataFrame]], truth: pl.DataFrame | None = None
) -> Figure:
    """Terms in full: the first horizon, the others as thin lines, and any `truth` dashed."""
    figure, axes = grid(len(panels), height=2.5, margins=(0.8, 0.6, 0.14, 0.42))
    has_legend = False
    for ax, (units, term) in zip(axes, panels, strict=True):
        first, *later = term.sort("horizon", maintain_order=True).partition_by("horizon")
        draw_term(ax, first, units)
        if is_curve(first):
            ax.lines[0].set_label(f"horizon {first['horizon'][0]}" if later else "learned")
            for rows, colour in zip(later, PALETTE[1:], strict=False):
                line = rows.sort("x")
                ax.plot(
                    line["x"],
                    line["value"],
                    color=colour,
                    lw=1,
                    label=f"horizon {line['horizon'][0]}",
                )
        if truth is not None:
            _add_truth(ax, truth.filter(parameter=units.parameter), term["term"][0])
        if is_curve(first) and len(ax.lines) > 1 and not has_legend:
            has_legend = bool(ax.legend(loc="best", handlelength=1.6))
        finish_effect_axis(ax, term_units(term, units))
        ax.set_title(short(f"{units.parameter}: {term['term'][0]}", 36), pad=13 if ax.images else 6)
    return figure


def _add_truth(ax: Axes, truth: pl.DataFrame, term: str) -> None:
    line = truth.filter(term=term)
    if len(line):
        ax.plot(line["x"], line["value"], "--", color=INK, lw=1.1, label="true", zorder=4)
    elif len(truth):  # on the scale of the smallest true effect, so that noise looks like noise
        reach = truth.group_by("term").agg(pl.col("value").abs().max())["value"].min()
        ax.update_datalim(np.array([[0, -1], [0, 1]]) * reach, updatex=False)


def shape_thumbnails(units: Units, terms: list[pl.DataFrame]) -> Figure:
    """Many terms at their first horizon, each on its own scale, with its range beneath."""
    figure, axes = grid(len(terms), 7, 1.12, (0.08, 0.24, 0.1, 0.26), bare=True)
    for ax, term in zip(axes, terms, strict=True):
        first = term.filter(pl.col("horizon") == pl.col("horizon").min())
        draw_term(ax, first, units)
        finish_effect_axis(ax, term_units(term, units))
        values = first["value"].to_numpy()
        is_ratio = bool(term_units(term, units).ratio)
        low, high = (effect_text(end, is_ratio) for end in (values.min(), values.max()))
        ax.text(0, 1.08, short(term["term"][0], 23), size=7.5, transform=ax.transAxes)
        ax.text(0, -0.2, f"{low} to {high}", size=7, color=MUTED, transform=ax.transAxes)
    return figure


def importance_bars(explanation: Explanation) -> Figure:
    """The standard deviations of each parameter's largest terms, at the first horizon."""
    first = explanation.importance.filter(horizon=explanation.horizons[0])
    shown = (pl.int_range(pl.len()) < _MOST_BARS) | (pl.col("term") == GRAPH_TERM)
    parts = [part.filter(shown) for part in first.partition_by("parameter")]
    most = max(map(len, parts))
    figure, axes = grid(len(parts), 2, 0.5 + 0.19 * most, (1.9, 0.14, 0.6, 0.34), bare=True)
    for ax, part in zip(axes, parts, strict=True):
        _bars(ax, part)
        ax.set_ylim(most - 0.5, -0.5)
        ax.set_title(part["parameter"][0], weight="bold")
    return figure


def _bars(ax: Axes, part: pl.DataFrame) -> None:
    lengths = part["sd"].to_numpy() / (part["sd"].to_numpy().max() or 1.0)
    colours = [ORANGE if kind in GRAPH_KINDS else BLUE for kind in part["kind"]]
    ax.hlines(np.arange(len(part)), 0, lengths, colors=colours, lw=9)
    ax.set_xlim(0, 1)
    for y, (term, sd) in enumerate(part.select("term", "sd").iter_rows()):
        ax.text(-0.02, y, short(term, 28), ha="right", va="center", size=8)
        ax.text(lengths[y] + 0.02, y, number(sd, 2), va="center", size=8, color=MUTED)
