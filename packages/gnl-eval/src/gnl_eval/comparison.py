"""Two models' forecasts of the same cells, compared with paired uncertainty."""

from typing import Any

import numpy as np
import polars as pl

from gnl_eval.columns import KEYS, comparable, describe_cell, quantile_columns
from gnl_eval.errors import EvalError
from gnl_eval.forecast import Forecast
from gnl_eval.paired import paired_test, t_test
from gnl_eval.scoring import cell_losses, likelihood_kinds

LOSSES = ("nll", "crps", "wis", "absolute_error", "squared_error")
_NAMED = 10
# Observations may differ by a trip through float32 or a short decimal.
_SAME_Y = 1e-6
OVER_NODES = (
    "Intervals are paired t intervals over nodes, and take the nodes as independent. Neighbours' "
    "errors are often alike, and folds share training nodes, so they may be too narrow."
)


def compare(
    a: Forecast, b: Forecast, estimator: str = "empirical", level: float = 0.95, seed: int = 0
) -> dict[str, Any]:
    """Compare on the observed cells that both have, matched by time, node and horizon.

    Returns JSON values: `n` cells and `times`; `unmatched`, with the count and the first names
    of the cells that only `a` or only `b` has; `notes`; and under `losses`, for each loss that
    both have, the two means and the `PairedTest` of a minus b. Negative favours `a`.
    Regressions on a node table are paired over nodes, and `times` is None.
    """
    a, b = a.observed(), b.observed()
    for name, forecast in (("first", a), ("second", b)):
        if not len(forecast):
            raise EvalError(f"The {name} forecast has no observation in the column y.")
    keys, rows_a, rows_b = _match(a, b)
    unmatched = {"a": _unmatched(a, rows_a), "b": _unmatched(b, rows_b)}
    a, b = Forecast(a.table[rows_a], a.kind), Forecast(b.table[rows_b], b.kind)
    _check_observations(a, b)
    # Rounding in one file's y must not pass for a difference between the models.
    b = Forecast(b.table.with_columns(a.table["y"]), b.kind)
    levels = _shared_levels(a, b)
    first, second = cell_losses(a, estimator, levels), cell_losses(b, estimator, levels)
    names = [name for name in LOSSES if name in first.columns and name in second.columns]
    notes = []
    if "nll" in names and likelihood_kinds(a) != likelihood_kinds(b):
        names.remove("nll")
        notes.append("NLL is left out: a density doesn't compare with probabilities of counts.")
    by_node = keys == ["node", "horizon"] and (a.table["horizon"] == 0).all()
    if by_node:
        notes.append(OVER_NODES)
    elif "time" not in keys:
        notes.append("There is no time column in both, so each row counts as one time, in order.")

    time = _time_index(a.table, keys)
    counts = np.bincount(time)
    horizon = _longest_horizon(a.table)
    losses = {}
    for name in names:
        ours, theirs = first[name].to_numpy(), second[name].to_numpy()
        if len(infinite := np.flatnonzero(np.isinf(ours + theirs))):
            place = describe_cell(a.table, int(infinite[0]))
            notes.append(f"{name} is left out: it is infinite at {place}.")
            continue
        differences = np.bincount(time, ours - theirs) / counts
        if by_node:
            test = t_test(differences, level)
        else:
            test = paired_test(differences, counts, horizon, level, seed=seed)
        losses[name] = {"a": float(ours.mean()), "b": float(theirs.mean()), **test.to_json()}
    if not losses:
        raise EvalError("The two forecasts have no score in common. Give both a median.")
    return {
        "n": len(a),
        "times": None if by_node else len(counts),
        "keys": keys,
        "unmatched": unmatched,
        "losses": losses,
        "crps_estimator": estimator if "samples" in (a.kind, b.kind) else None,
        "wis_levels": levels,
        "notes": notes,
    }


def _match(a: Forecast, b: Forecast) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The shared keys, and the rows of `a` and of `b` that pair up."""
    keys = [key for key in (*KEYS, "target") if key in a.table and key in b.table]
    if "horizon" not in keys and "origin" in a.table and "origin" in b.table:
        keys.append("origin")
    if not keys:
        if len(a) != len(b):
            raise EvalError(
                f"The forecasts have {len(a)} and {len(b)} observed rows, and no key in common. "
                "Give both the columns time and node."
            )
        return keys, np.arange(len(a)), np.arange(len(b))
    sides = zip(*(comparable(a.table[key], b.table[key]) for key in keys), strict=True)
    first, second = (pl.DataFrame(side) for side in sides)
    for name, side, forecast in (("first", first, a), ("second", second, b)):
        if side.n_unique() < side.height:
            place = describe_cell(forecast.table, side.is_duplicated().arg_true()[0])
            raise EvalError(
                f"The {name} forecast has several rows for {place}, matching on "
                f"{', '.join(keys)}. Keep one model's forecasts, and one row a cell."
            )
    pairs = first.with_row_index("a").join(
        second.with_row_index("b"), on=keys, nulls_equal=True, maintain_order="left"
    )
    if not pairs.height:
        raise EvalError(
            f"No cell is in both forecasts. The first starts with {describe_cell(a.table, 0)}; "
            f"the second with {describe_cell(b.table, 0)}."
        )
    return keys, pairs["a"].to_numpy(), pairs["b"].to_numpy()


def _check_observations(a: Forecast, b: Forecast) -> None:
    ours, theirs = a.y, b.y
    differ = np.flatnonzero(~np.isclose(ours, theirs, rtol=_SAME_Y, atol=0))
    if len(differ):
        first = differ[0]
        raise EvalError(
            f"The forecasts disagree about y in {len(differ)} of their cells, first at "
            f"{describe_cell(a.table, int(first))}: {ours[first]:.10g} against "
            f"{theirs[first]:.10g}. Score both on the same observations, in the same units."
        )


def _shared_levels(a: Forecast, b: Forecast) -> list[float] | None:
    """The levels for a WIS of both, where one of them is only quantiles."""
    given = [set(quantile_columns(f.table)) for f in (a, b) if f.kind == "quantiles"]
    if not given or "point" in (a.kind, b.kind):
        return None
    if not (shared := set.intersection(*given)):
        raise EvalError("The two forecasts have no quantile level in common.")
    return sorted(shared)


def _time_index(table: pl.DataFrame, keys: list[str]) -> np.ndarray:
    """Each cell's place among the distinct times."""
    if "time" not in keys:
        return np.arange(table.height)
    time = table["time"]
    if time.null_count() or not (time.dtype.is_temporal() or time.dtype.is_numeric()):
        raise EvalError(
            f"The times, such as {time[0]!r}, can't be put in order. Give every row a time, "
            "written as 2024-03-01, 2024-03-01 17:30 or an integer."
        )
    return time.rank("dense").to_numpy().astype(np.int64) - 1


def _longest_horizon(table: pl.DataFrame) -> int:
    if "horizon" not in table.columns or not table.schema["horizon"].is_integer():
        return 1
    return int(table["horizon"].fill_null(1).to_numpy().max())


def _unmatched(forecast: Forecast, matched: np.ndarray) -> dict[str, Any]:
    alone = np.delete(np.arange(len(forecast)), matched)
    cells = [describe_cell(forecast.table, int(row)) for row in alone[:_NAMED]]
    return {"count": len(alone), "cells": cells}
