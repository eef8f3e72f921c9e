"""A table of forecasts, keyed by time, node and horizon, and what can be read off it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from gnl_eval.calibration import randomised_pit
from gnl_eval.checks import FINITE, clean_level, clean_levels, refuse
from gnl_eval.columns import (
    PARAMETERS,
    as_matrix,
    as_numbers,
    comparable,
    describe_cell,
    naming_cells,
    need_columns,
    quantile_column,
    quantile_columns,
)
from gnl_eval.errors import CellError, EvalError
from gnl_eval.families import get_family
from gnl_eval.files import is_parquet, write_table
from gnl_eval.kinds.base import Density, Kind, Predictive, need_distribution
from gnl_eval.kinds.mixture import Mixture
from gnl_eval.kinds.parametric import Parametric, check_names
from gnl_eval.kinds.samples import Samples
from gnl_eval.kinds.stacked import Stacked
from gnl_eval.kinds.summaries import Points, Quantiles
from gnl_eval.layouts import one_row_a_cell, row_a_draw, standard_names


@dataclass(frozen=True, eq=False)
class Forecast:
    """Checked forecasts with a row a cell. Build one with a class method.

    `keys` is a frame with time, node, horizon, `y` (null where missing) and any further columns;
    none is required. Arrays have a row for each of its rows.
    """

    table: pl.DataFrame
    kind: Kind

    @classmethod
    def parametric(
        cls, keys: pl.DataFrame, family: str, params: Mapping[str, ArrayLike]
    ) -> Forecast:
        """One distribution a cell or, if the parameters are [cell, draw], their mixture."""
        check_names(get_family(family), params)
        columns = [_column(keys, name, params[name]) for name in get_family(family).names]
        table = standard_names(keys).with_columns(pl.lit(family).alias("family"), *columns)
        is_mixture = any(column.dtype.is_nested() for column in columns)
        return cls._checked(table, "mixture" if is_mixture else "parametric")

    @classmethod
    def samples(cls, keys: pl.DataFrame, values: ArrayLike) -> Forecast:
        """Samples of the outcome, [cell, sample]."""
        return cls._checked(keys.with_columns(_column(keys, "samples", values)), "samples")

    @classmethod
    def quantiles(cls, keys: pl.DataFrame, values: Mapping[float, ArrayLike]) -> Forecast:
        """Quantiles by level."""
        columns = [_column(keys, quantile_column(level), values[level]) for level in sorted(values)]
        return cls._checked(keys.with_columns(columns), "quantiles")

    @classmethod
    def point(cls, keys: pl.DataFrame, value: ArrayLike) -> Forecast:
        """One number a cell, which serves as both mean and median."""
        columns = [_column(keys, name, value) for name in ("mean", "median")]
        return cls._checked(keys.with_columns(columns), "point")

    @classmethod
    def from_table(cls, table: pl.DataFrame) -> Forecast:
        """Any layout that the manual lists. A distribution's mean and median are recomputed."""
        return cls._checked(*one_row_a_cell(table))

    @classmethod
    def concat(cls, forecasts: Sequence[Forecast]) -> Forecast:
        """The rows of several forecasts of one kind."""
        kinds = {forecast.kind for forecast in forecasts}
        if len(kinds) != 1:
            raise EvalError(f"Only forecasts of one kind can be joined, not {sorted(kinds)}.")
        return cls(pl.concat([f.table for f in forecasts], how="diagonal_relaxed"), kinds.pop())

    @classmethod
    def _checked(cls, table: pl.DataFrame, kind: Kind) -> Forecast:
        with naming_cells(table):
            y = as_numbers(table["y"]) if "y" in table.columns else pl.lit(None, pl.Float64)
            table = table.with_columns(y=y.fill_nan(None))
            draft = cls(table, kind)
            refuse(np.isinf(draft.y), draft.y, "y", "it must be finite, or empty if missing")
            predictive = draft.predictive
            if isinstance(predictive, Density):
                predictive.check_observations(draft.y)
            centres = {"mean": predictive.mean(), "median": predictive.median()}
        known = [pl.Series(name, values) for name, values in centres.items() if values is not None]
        return cls(table.with_columns(known), kind)

    def __len__(self) -> int:
        return self.table.height

    @cached_property
    def y(self) -> np.ndarray:
        """The observations, NaN where missing."""
        return self.table["y"].to_numpy()

    @property
    def keys(self) -> pl.DataFrame:
        """The table without the forecasts themselves."""
        own = ["mean", "median", "samples", *quantile_columns(self.table).values()]
        if self.families:
            own += ["family", *PARAMETERS]
        return self.table.drop(own, strict=False)

    @cached_property
    def families(self) -> tuple[str, ...]:
        """The names of the families in the table, if it is parametric or a mixture."""
        if self.kind not in ("parametric", "mixture") or not len(self):
            return ()
        column = self.table["family"]
        if column.null_count():
            raise CellError(
                column.is_null().arg_true()[0], "family is empty. Name it in every row."
            )
        if (column == column[0]).all():
            return (str(column[0]),)
        return tuple(column.unique(maintain_order=True).cast(pl.String))

    @cached_property
    def predictive(self) -> Predictive:
        """The forecasts as arrays."""
        table = self.table
        if not len(self):
            raise EvalError("The forecast has no rows.")
        if self.kind == "point":
            return Points(table["mean"].to_numpy(), table["median"].to_numpy())
        if self.kind == "samples":
            return Samples(table["samples"].to_numpy())
        if self.kind == "quantiles":
            values = {q: table[name].to_numpy() for q, name in quantile_columns(table).items()}
            has_mean = "mean" in table.columns and table["mean"].null_count() < len(self)
            return Quantiles(values, table["mean"].to_numpy() if has_mean else None)
        if len(self.families) == 1:
            return self._of_family(table, self.families[0])
        parts = []
        for name in self.families:
            rows = (table["family"] == name).arg_true().to_numpy()
            try:
                parts.append((rows, self._of_family(table[rows], name)))
            except CellError as error:
                raise CellError(int(rows[error.row]), error.problem) from None
        return Stacked(parts)

    def _of_family(self, table: pl.DataFrame, name: str) -> Density:
        family = get_family(name)
        need_columns(table, family.names, f"The {name} family")
        if self.kind == "parametric":
            return Parametric(family, {p: table[p].to_numpy() for p in family.names})
        # A parameter with one value a cell is shared by that cell's draws.
        draws = [
            as_matrix(column).to_numpy()
            if column.dtype.is_nested()
            else as_numbers(column).to_numpy()[:, None]
            for column in table.select(family.names)
        ]
        if len({values.shape[1] for values in draws} - {1}) > 1:
            raise EvalError(f"{', '.join(family.names)} must have the same number of draws.")
        return Mixture(family, dict(zip(family.names, np.broadcast_arrays(*draws), strict=True)))

    def filter(self, condition: pl.Expr | pl.Series) -> Forecast:
        """The rows that meet a polars condition."""
        return Forecast(self.table.filter(condition), self.kind)

    def observed(self) -> Forecast:
        """The rows that have an observation."""
        return self.filter(pl.col("y").is_not_null()) if self.table["y"].null_count() else self

    def with_observations(self, observations: pl.DataFrame) -> Forecast:
        """Take `y` from a long table, matched on time and, if both have them, node and target."""
        truth = standard_names(observations)
        for name, alias in (("time", "date"), ("y", "value")):
            if name not in truth.columns and alias in truth.columns:
                truth = standard_names(truth.rename({alias: name}))
        need_columns(truth, ("time", "y"), "A table of observations, a row a time and node,")
        need_columns(self.table, ("time",), "Matching observations")
        keys = [k for k in ("time", "node", "target") if k in truth and k in self.table]
        _refuse_shared_observations(self.table, keys)
        ours, theirs = zip(*(comparable(self.table[k], truth[k]) for k in keys), strict=True)
        with naming_cells(truth):
            y = as_numbers(truth["y"]).fill_nan(None)
        known = pl.DataFrame([*theirs, y]).drop_nulls().unique(maintain_order=True)
        if len(twice := known.select(keys).is_duplicated().arg_true()):
            raise EvalError(
                f"At {describe_cell(known, twice[0])}: the observations disagree. Keep one row."
            )
        matched = pl.DataFrame(ours).join(known, on=keys, how="left", maintain_order="left")
        if matched["y"].null_count() == len(self):
            raise EvalError(
                f"No observation matches a forecast by {' and '.join(keys)}. "
                f"The first forecast is for {describe_cell(self.table, 0)}."
            )
        return self._checked(self.table.with_columns(matched["y"]), self.kind)

    def quantile(self, level: float) -> np.ndarray:
        """Each cell's quantile."""
        with naming_cells(self.table):
            return self.predictive.quantile(clean_level(level))

    def cdf(self, x: ArrayLike) -> np.ndarray:
        """Each cell's P(Y <= x), for one x or one a cell."""
        with naming_cells(self.table):
            return need_distribution(self.predictive, "A probability").cdf(self._per_cell(x))

    def pit(self, seed: int = 0) -> np.ndarray:
        """The PIT of each observed cell, in order: randomised for counts and samples only."""
        observed = self.observed()
        with naming_cells(observed.table):
            bounds = need_distribution(observed.predictive, "The PIT").pit_bounds(observed.y)
        return randomised_pit(*bounds, seed)

    def with_quantiles(self, levels: Iterable[float]) -> Forecast:
        """Add columns such as `q0.05`."""
        return self._with({quantile_column(q): self.quantile(q) for q in clean_levels(levels)})

    def with_exceedance(self, above: float | None = None, below: float | None = None) -> Forecast:
        """Add `p_above_X`, which is P(Y > X), and `p_below_X`, which is P(Y < X)."""
        columns = {}
        if above is not None:
            columns[f"p_above_{above:.15g}"] = 1 - self.cdf(above)
        if below is not None:
            distribution = need_distribution(self.predictive, "A probability")
            columns[f"p_below_{below:.15g}"] = distribution.below(self._per_cell(below))
        return self._with(columns)

    def write(self, path: str | Path) -> None:
        """Write Parquet or CSV, by suffix, atomically. In CSV, draws and samples get a row each."""
        long = self.kind in ("mixture", "samples") and not is_parquet(path)
        write_table(path, row_a_draw(self.table, self.kind) if long else self.table)

    def _per_cell(self, x: ArrayLike) -> np.ndarray:
        values = np.broadcast_to(np.asarray(x, dtype=float), len(self))
        FINITE.check(values, "the threshold")
        return values

    def _with(self, columns: Mapping[str, np.ndarray]) -> Forecast:
        return Forecast(self.table.with_columns(**columns), self.kind)


def _column(keys: pl.DataFrame, name: str, values: ArrayLike) -> pl.Series:
    array = np.asarray(values, dtype=float)
    if array.ndim == 0:
        array = np.full(keys.height, array)
    if len(array) != keys.height or array.ndim > 2:
        raise EvalError(f"{name} has the shape {array.shape}, but there are {keys.height} cells.")
    return pl.Series(name, array)


def _refuse_shared_observations(table: pl.DataFrame, keys: list[str]) -> None:
    """Forecasts of different nodes or targets must not be scored against one observation."""
    # Some hubs name the horizon in the target, so targets are told apart within an origin.
    cell = [*keys, *(name for name in ("origin", "horizon") if name in table)]
    for name in ("node", "target"):
        if (
            name in table
            and name not in keys
            and table.n_unique([*cell, name]) > table.n_unique(cell)
        ):
            raise EvalError(
                f"The forecasts differ by {name}, but the observations have no column {name!r}. "
                f"Add it, or keep the forecasts of one {name}."
            )
