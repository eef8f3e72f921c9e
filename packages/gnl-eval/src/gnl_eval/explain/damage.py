"""Tables of scores on damaged graphs.

They have a row for each `kind` and `level` of damage, perhaps for each `seed`, with scores and a
column of gates for each parameter.
"""

import polars as pl

from gnl_eval.explain.text import ABSENT, Table, number, percent

ROBUSTNESS, INTACT, PLACEBO, GATE = "robustness", "none", "shuffle", "gate_"
LEVEL_READING = (
    "The level is the share of the edges that were dropped, rewired or shuffled; the number added "
    "for each real one; or the standard deviation of the noise on the log weights. A shuffle "
    "keeps every node's number of neighbours, and is the placebo."
)


def gate_columns(rows: pl.DataFrame) -> dict[str, str]:
    """Each column of gates, by its parameter."""
    return {name.removeprefix(GATE): name for name in rows.columns if name.startswith(GATE)}


def changes(rows: pl.DataFrame) -> pl.DataFrame:
    """Add each score's `_change` from the intact graph of its seed; relative, except for NLL."""
    rows = rows if "seed" in rows.columns else rows.with_columns(seed=0)

    def intact(name: str) -> pl.Expr:
        return pl.col(name).filter(pl.col("kind") == INTACT).first().over("seed")

    return rows.with_columns(
        nll_change=pl.col("nll") - intact("nll"),
        crps_change=pl.col("crps") / intact("crps") - 1,
        mae_change=pl.col("mae") / intact("mae") - 1,
    ).fill_nan(None)


def over_seeds(rows: pl.DataFrame) -> pl.DataFrame:
    """The mean row of each kind and level."""
    return rows.group_by("kind", "level", maintain_order=True).mean()


def main_change(rows: pl.DataFrame) -> tuple[str, str]:
    """The name and column of the change to speak of. A point forecast has only its MAE."""
    has_crps = rows["crps"].is_not_null().any()
    return ("CRPS", "crps_change") if has_crps else ("MAE", "mae_change")


def damage_table(rows: pl.DataFrame) -> Table:
    """The result of `changes` for readers, averaged over seeds."""
    gates = gate_columns(rows)
    lines = [
        (
            row["kind"],
            f"{row['level']:g}",
            f"{row['edges']:,.0f}" if row["edges"] is not None else ABSENT,
            number(row["crps"]),
            percent(row["crps_change"], 2, sign=True),
            ABSENT if row["nll_change"] is None else f"{row['nll_change']:+.4f}",
            percent(row["mae_change"], 2, sign=True),
            percent(row["coverage"]),
            *(number(row[column], 3) for column in gates.values()),
        )
        for row in over_seeds(rows).iter_rows(named=True)
    ]
    header = ("damage", "level", "edges", "CRPS", "change", "NLL change", "MAE change")
    return Table((*header, "90% coverage", *(f"gate of {p}" for p in gates)), lines).trimmed()
