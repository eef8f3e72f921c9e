"""Scores and gates against the level of damage to the graph."""

import polars as pl
from matplotlib.figure import Figure

from gnl_eval.explain.damage import INTACT, PLACEBO, gate_columns, main_change, over_seeds
from gnl_eval.explain.text import listing, percent
from gnl_eval.report.canvas import BLUE, GREEN, INK, MUTED, ORANGE, PURPLE, grid

_COLOURS = {"drop": BLUE, "add": GREEN, "rewire": PURPLE, "noise": MUTED, PLACEBO: ORANGE}
_MOST_GATES = 2


def damage_curves(rows: pl.DataFrame, no_graph: dict[str, float] | None = None) -> Figure:
    """A line for each kind of damage, from the result of `changes`.

    `no_graph` has, by column, the change that doing without the graph makes.
    """
    name, column = main_change(rows)
    panels = {column: (f"Change in {name}", "percent", 100)}
    if rows["nll_change"].is_not_null().any():
        panels["nll_change"] = ("Change in NLL", "nats a cell", 1)
    for parameter, gate in list(gate_columns(rows).items())[:_MOST_GATES]:
        panels[gate] = (f"Gate of {parameter}", "link units", 1)
    figure, axes = grid(len(panels), 2, 2.7)
    kinds = [kind for kind in _COLOURS if kind in rows["kind"]]
    for ax, (column, (title, unit, factor)) in zip(axes, panels.items(), strict=True):
        for kind in kinds:
            own = rows.filter(pl.col("kind").is_in([INTACT, kind])).drop_nulls(column).sort("level")
            means, colour = over_seeds(own), _COLOURS[kind]
            ax.plot(means["level"], means[column] * factor, "o-", color=colour, ms=3.5, label=kind)
            if len(own) > len(means):
                ax.plot(own["level"], own[column] * factor, "_", color=colour, ms=6, mew=0.7)
        if no_graph and column in no_graph:
            ax.axhline(no_graph[column] * factor, color=INK, lw=0.9, ls="--", label="no graph")
        if not column.endswith("_change"):
            ax.set_ylim(bottom=0)
        ax.set(title=title, xlabel="level of damage", ylabel=unit)
    # Gates fall from the upper left, so their panel has room.
    axes[-1].legend(*axes[0].get_legend_handles_labels(), ncols=3, loc="best")
    return figure


def without_refitting(rows: pl.DataFrame) -> str:
    """A sentence on what the highest level of each kind of damage does to the main score."""
    name, column = main_change(rows)
    highest = over_seeds(rows).filter(
        pl.col("kind") != INTACT, pl.col("level") == pl.col("level").max().over("kind")
    )
    ranked = highest.drop_nulls(column).sort(column, descending=True)
    effects = [
        f"{kind} at level {level:g} changes {name} by {percent(change, 2, sign=True)}"
        for kind, level, change in ranked.select("kind", "level", column).iter_rows()
    ]
    return f"Without refitting, {listing(effects) or 'no change can be measured'}."
