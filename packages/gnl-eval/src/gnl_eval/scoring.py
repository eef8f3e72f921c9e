"""Every score of a forecast: over all its observed cells, by group, or cell by cell."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from gnl_eval import calibration, losses
from gnl_eval.checks import clean_level, clean_levels, interval_levels
from gnl_eval.columns import describe_cell, naming_cells, with_derived
from gnl_eval.errors import EvalError
from gnl_eval.families import get_family
from gnl_eval.forecast import Forecast
from gnl_eval.kinds.base import Density, Distribution, Predictive
from gnl_eval.kinds.samples import Samples
from gnl_eval.kinds.summaries import Quantiles
from gnl_eval.parallel import map_tasks

COVERAGES = (0.5, 0.8, 0.9, 0.95)
# The median and the ends of those intervals: a distribution's WIS is taken on these.
LEVELS = clean_levels([0.5, *(end for c in COVERAGES for end in interval_levels(c))])
_SPREAD = re.compile(r"(?i)sd|std|sigma|scale|var(iance)?|[qp]_?\d+|(.*_)?(lower|upper)(_.*)?")
PIT_BINS = 20


def score(
    forecast: Forecast, estimator: str = "empirical", levels: Iterable[float] | None = None
) -> dict[str, Any]:
    """All scores, pooled over the observed cells, in the units of `y`, as plain JSON values.

    A score that the kind of forecast lacks is None. `estimator` ("empirical" or "fair") is that
    of the CRPS of samples. `levels` are the quantiles behind the pinball loss and the WIS.

    >>> table = pl.DataFrame({"y": [0.0], "family": "normal", "mu": 0.0, "sigma": 1.0})
    >>> round(score(Forecast.from_table(table))["crps"], 4)
    0.2337
    """
    observed = _observed(forecast)
    cells = _Cells.of(observed, estimator, levels)
    result = cells.summary()
    pit = cells.pit
    return {
        "kind": forecast.kind,
        "family": ", ".join(observed.families) or None,
        "missing": len(forecast) - len(observed),
        **result,
        "crps_estimator": estimator if forecast.kind == "samples" else None,
        "pit_histogram": None if pit is None else calibration.histogram(*pit, PIT_BINS).tolist(),
        "notes": _notes(observed, cells),
    }


def score_by(
    forecast: Forecast,
    by: str | Sequence[str],
    estimator: str = "empirical",
    levels: Iterable[float] | None = None,
) -> pl.DataFrame:
    """A row of scores for each value of one or more columns, or each hour of "time_of_day".

    Scores that are keyed by level become columns such as `coverage_0.9`.
    """
    names = list(dict.fromkeys([by] if isinstance(by, str) else by))
    observed = _observed(forecast)
    table = with_derived(observed.table, names, "Scoring by group").select(names)
    groups = table.with_row_index("_rows").group_by(names).agg("_rows")
    numeric = [
        pl.col(n).cast(pl.Float64, strict=False) for n in names if table[n].dtype == pl.String
    ]
    groups = (
        groups.sort(*names) if len(names) > 1 else groups.sort(*numeric, *names, nulls_last=True)
    )
    cells = _Cells.of(observed, estimator, levels)
    rows = [_flat(cells.take(members.to_numpy()).summary()) for members in groups["_rows"]]
    scores = pl.DataFrame(rows, schema=dict.fromkeys(rows[0], pl.Float64) | {"n": pl.Int64})
    if clash := set(names) & set(scores.columns):
        raise EvalError(f"The column {clash.pop()!r} has the name of a score. Rename it.")
    return groups.select(names).hstack(scores)


def cell_losses(
    forecast: Forecast, estimator: str = "empirical", levels: Iterable[float] | None = None
) -> pl.DataFrame:
    """The observed cells' keys, `y` and further columns, with the losses that the kind has.

    Those are `nll`, `crps`, `absolute_error` and `squared_error`, and `wis` for quantiles or
    where `levels` are given.
    """
    observed = _observed(forecast)
    with_wis = levels is not None or forecast.kind == "quantiles"
    cells = _Cells.of(observed, estimator, levels, losses_only=not with_wis)
    columns = {"nll": cells.nll, "crps": cells.crps}
    if cells.levels:
        columns["wis"] = losses.wis(cells.y, {q: cells.quantiles[q] for q in cells.levels})
    if cells.median is not None:
        columns["absolute_error"] = np.abs(cells.y - cells.median)
    if cells.mean is not None:
        columns["squared_error"] = np.square(cells.y - cells.mean)
    return observed.keys.with_columns(
        pl.Series(name, values) for name, values in columns.items() if values is not None
    )


def likelihood_kinds(forecast: Forecast) -> set[str]:
    """Which of "mass" and "density" the forecast's NLL is taken from. The two don't compare."""
    supports = {get_family(name).support for name in forecast.families}
    return {"mass" if support == "count" else "density" for support in supports}


def _observed(forecast: Forecast) -> Forecast:
    observed = forecast.observed()
    if not len(observed):
        raise EvalError("There is nothing to score: no row has an observation in the column y.")
    return observed


@dataclass(frozen=True)
class _Cells:
    """What the scores need of each cell, worked out once for any number of groups."""

    y: np.ndarray
    mean: np.ndarray | None
    median: np.ndarray | None
    nll: np.ndarray | None
    crps: np.ndarray | None
    pit: tuple[np.ndarray, np.ndarray] | None
    quantiles: dict[float, np.ndarray]
    levels: tuple[float, ...]

    @classmethod
    def of(
        cls,
        observed: Forecast,
        estimator: str,
        levels: Iterable[float] | None,
        losses_only: bool = False,
    ) -> _Cells:
        y, table = observed.y, observed.table
        with naming_cells(table):
            predictive = observed.predictive
            if isinstance(predictive, Samples):
                predictive = Samples(predictive.values, estimator)
            whole = predictive if isinstance(predictive, Distribution) else None
            one_measure = len(likelihood_kinds(observed)) == 1
            available = () if losses_only else _available_levels(predictive)
            scored = clean_levels(levels) if available and levels is not None else available
            mean, median = (
                table[name].to_numpy() if whole else getattr(predictive, name)()
                for name in ("mean", "median")
            )
            return cls(
                y,
                mean,
                median,
                whole.nll(y) if isinstance(whole, Density) and one_measure else None,
                whole.crps(y) if whole else None,
                whole.pit_bounds(y) if whole and not losses_only else None,
                {
                    q: median if q == 0.5 and median is not None else predictive.quantile(q)
                    for q in sorted({*available, *scored})
                },
                scored,
            )

    def take(self, rows: np.ndarray) -> _Cells:
        def part(values: np.ndarray | None) -> np.ndarray | None:
            return None if values is None else values[rows]

        pit = None
        if self.pit is not None:
            lower, upper = self.pit
            taken = upper[rows]
            pit = taken if lower is upper else lower[rows], taken
        centres_and_losses = map(part, (self.mean, self.median, self.nll, self.crps))
        mean, median, nll, crps = centres_and_losses
        quantiles = {level: values[rows] for level, values in self.quantiles.items()}
        return _Cells(self.y[rows], mean, median, nll, crps, pit, quantiles, self.levels)

    def summary(self) -> dict[str, Any]:
        parts = (self._centres, self._intervals, self._pinball, self._pit)
        result = {"n": len(self.y), "nll": _finite_mean(self.nll), "crps": _finite_mean(self.crps)}
        for part in map_tasks(parts, len(self.y)):
            result |= part
        return result

    def _centres(self) -> dict[str, Any]:
        y, mean, median = self.y, self.mean, self.median
        centre = median if mean is None else mean
        return {
            "mae": None if median is None else losses.mae(y, median),
            "rmse": None if mean is None else losses.rmse(y, mean),
            "rae": None if median is None else losses.rae(y, median),
            "rse": None if mean is None else losses.rse(y, mean),
            "correlation": None if centre is None else losses.correlation(y, centre),
        }

    def _intervals(self) -> dict[str, Any]:
        names = ("coverage", "width", "interval_score")
        if not self.quantiles:
            return dict.fromkeys(names)
        central = [clean_level(round(1 - 2 * q, 9)) for q in self.quantiles if q < 0.5]
        result: dict[str, dict[str, float | None]] = {name: {} for name in names}
        for coverage in sorted({*COVERAGES, *central}):
            lower, upper = (self.quantiles.get(end) for end in interval_levels(coverage))
            if lower is not None and upper is not None:
                inside = losses.covered(self.y, lower, upper)
                penalised = losses.interval_score(self.y, lower, upper, coverage)
                for name, values in zip(names, (inside, upper - lower, penalised), strict=True):
                    result[name][str(coverage)] = float(values.mean())
            elif coverage in COVERAGES:
                for name in names:
                    result[name][str(coverage)] = None
        return result

    def _pinball(self) -> dict[str, Any]:
        pinball = {
            str(q): float(losses.pinball(self.y, self.quantiles[q], q).mean()) for q in self.levels
        }
        wis = 2 * sum(pinball.values()) / len(pinball) if pinball else None
        return {"pinball": pinball or None, "wis": wis}

    def _pit(self) -> dict[str, Any]:
        if self.pit is None:
            return dict.fromkeys(("pit_ks", "pit_ks_randomised", "pit_coverage"))
        lower, upper = self.pit
        result: dict[str, Any] = {"pit_ks": calibration.ks_distance(lower, upper)}
        if lower is upper:
            return result | dict.fromkeys(("pit_ks_randomised", "pit_coverage"))
        drawn = calibration.randomised_pit(lower, upper, seed=0)
        shares = {q: calibration.pit_cdf(lower, upper, q) for q in LEVELS}
        ends = {str(coverage): interval_levels(coverage) for coverage in COVERAGES}
        return result | {
            "pit_ks_randomised": calibration.ks_distance(drawn, drawn),
            "pit_coverage": {key: shares[high] - shares[low] for key, (low, high) in ends.items()},
        }


def _available_levels(predictive: Predictive) -> tuple[float, ...]:
    if isinstance(predictive, Quantiles):
        return predictive.levels
    return LEVELS if isinstance(predictive, Distribution) else ()


def _finite_mean(values: np.ndarray | None) -> float | None:
    return None if values is None or np.isinf(mean := values.mean()) else float(mean)


def _flat(summary: dict[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in summary.items():
        if isinstance(value, dict):
            flat |= {f"{name}_{key}": inner for key, inner in value.items()}
        elif name not in ("coverage", "width", "interval_score", "pinball", "pit_coverage"):
            flat[name] = value
    return flat


def _notes(observed: Forecast, cells: _Cells) -> list[str]:
    notes = [
        f"These scores pool {count} values of {name}. Score by {name} to see each."
        for name in ("model", "model_id", "target")
        if name in observed.table and (count := observed.table[name].n_unique()) > 1
    ]
    spreads = [name for name in observed.table.columns if _SPREAD.fullmatch(name)]
    if observed.kind == "point" and spreads:
        notes.append(
            f"These are scored as point forecasts, without {', '.join(spreads)}. For a "
            "distribution give family and its parameters, or name quantiles as in q0.05."
        )
    if len(likelihood_kinds(observed)) > 1:
        notes.append("There is no NLL, since densities and probabilities of counts don't pool.")
    if cells.nll is not None and len(impossible := np.flatnonzero(np.isinf(cells.nll))):
        notes.append(
            f"The NLL is infinite: the forecast rules out {len(impossible)} of the observations, "
            f"the first at {describe_cell(observed.table, int(impossible[0]))}."
        )
    if cells.y.min() == cells.y.max():
        notes.append("RAE, RSE and correlation are undefined, since y is constant.")
    return notes
