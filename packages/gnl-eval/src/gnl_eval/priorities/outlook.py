"""What a run with several horizons keeps of its forecast past the end of the series."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from gnl_eval.columns import quantile_columns
from gnl_eval.runs.layout import SavedRun

FACTS = "outlook_facts"
_TABLES = {
    "forecast": "outlook",
    "history": "outlook_history",
    "nodes": "outlook_nodes",
    "pairs": "outlook_pairs",
    "naive": "outlook_naive",
    "paths": "outlook_paths",
}


@dataclass(frozen=True, eq=False)
class Outlook:
    """The forecast from the last row, with what priorities need beside it.

    Attributes:
        facts: Plain JSON values, among them `origin`, the last row's time.
        forecast: time, node, horizon, mean, median and any quantiles, by horizon and then node.
        history: time, `values` (one a node), and whether the row is in the graph's `window` or
            among the `recent` ones.
        nodes: node, group, and the `scale` that divides its `log1p`.
        pairs: source, target, and the `rule`: "forbidden" or "candidate".
        naive: The last value's test errors: node, horizon, n, absolute and squared, as sums.
        paths: The model's joint draws, if it has any: draw, horizon and `values`.
    """

    facts: dict[str, Any]
    forecast: pl.DataFrame
    history: pl.DataFrame
    nodes: pl.DataFrame
    pairs: pl.DataFrame
    naive: pl.DataFrame
    paths: pl.DataFrame | None = None

    def to_tables(self) -> dict[str, pl.DataFrame]:
        """The tables for a run to keep."""
        tables = {name: getattr(self, field) for field, name in _TABLES.items()}
        return _facts_table(self.facts) | {name: t for name, t in tables.items() if t is not None}

    @classmethod
    def from_tables(cls, tables: Mapping[str, pl.DataFrame]) -> "Outlook | None":
        """Undo `to_tables`. None for a run that has no outlook."""
        if _TABLES["forecast"] not in tables:
            return None
        found = {field: tables[name] for field, name in _TABLES.items() if name in tables}
        return cls(json.loads(tables[FACTS].item()), **found)

    @classmethod
    def of_run(cls, run: SavedRun) -> "Outlook | None":
        """A saved run's outlook, without reading its far larger test forecasts."""
        tables = {name: run.extra(name) for name in (FACTS, *_TABLES.values())}
        return cls.from_tables({name: t for name, t in tables.items() if t is not None})

    @cached_property
    def steps(self) -> pl.DataFrame:
        """Each horizon, and its time."""
        return self.forecast.select("horizon", "time").gather_every(len(self.nodes))

    @cached_property
    def quantiles(self) -> dict[float, np.ndarray]:
        """`[horizon, node]` by level. Empty for a point forecast."""
        return {level: self.cells(name) for level, name in quantile_columns(self.forecast).items()}

    def cells(self, column: str) -> np.ndarray:
        """A column of the forecast as `[horizon, node]`."""
        return self.forecast[column].to_numpy().reshape(-1, len(self.nodes))

    def readings(self, rows: str) -> np.ndarray:
        """The "window" or "recent" rows of the history as `[time, node]`."""
        return self.history.filter(rows)["values"].to_numpy()

    def model_paths(self) -> np.ndarray | None:
        """`[draw, horizon, node]`, if the model has joint draws."""
        if self.paths is None:
            return None
        return self.paths["values"].to_numpy().reshape(-1, len(self.steps), len(self.nodes))

    def pairs_that_are(self, rule: str) -> list[tuple[str, str]]:
        """The "forbidden" or the "candidate" pairs of ids."""
        return self.pairs.filter(rule=rule).select("source", "target").rows()


def no_outlook(reason: str) -> dict[str, pl.DataFrame]:
    """The table that a run keeps in place of an outlook that could not be made."""
    return _facts_table({"problem": reason})


def why_none(tables: Mapping[str, pl.DataFrame]) -> str | None:
    """Undo `no_outlook`."""
    return json.loads(tables[FACTS].item()).get("problem") if FACTS in tables else None


def refit_note(fit: Mapping[str, Any]) -> str | None:
    """A warning if the forecast comes from a model that has not learned from the latest rows."""
    if fit["refit"] == "all" or not fit["trained"]:
        return None
    return (
        f"The model was not refitted on all rows: it forecasts from the last row, but learned only "
        f"from those up to {fit['fitted_until']}. For a production forecast, fit with --refit all."
    )


def _facts_table(facts: Mapping[str, Any]) -> dict[str, pl.DataFrame]:
    return {FACTS: pl.DataFrame({"json": [json.dumps(facts)]})}
