"""Fit each horizon in R, say how that went, and forecast from the tables that R gave."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl

from gnl.r.design import design_for_r, effect_values, effects_of, regression
from gnl.r.shapes import explain_curves
from gnl_adapters.errors import RFailure
from gnl_adapters.r.curves import Curves, fit_curves
from gnl_adapters.r.installation import Package
from gnl_data.config.r import RConfig
from gnl_data.panel import Panel
from gnl_data.task.task import Task
from gnl_eval.explain.explanation import Explanation
from gnl_eval.explain.text import listing, number
from gnl_eval.forecast import Forecast
from gnl_models.base import Plan, forecast_keys
from gnl_models.batching import chunks
from gnl_models.errors import TrainingError
from gnl_models.neural.design import Design

# From this split R-hat on, the two halves of a chain tell different stories.
_UNMIXED = 1.1
_OF_A_CHAIN = pl.Schema({"rhat": pl.Float64, "slowest": pl.String, "mixed": pl.Boolean})


@dataclass(frozen=True, eq=False)
class RFit:
    """`curves` holds each horizon's effects, and `outcomes` a row on each horizon's fit."""

    task: Task
    design: Design
    curves: dict[int, Curves]
    outcomes: pl.DataFrame
    draws: int

    @classmethod
    def fit(cls, package: Package, task: Task, plan: Plan) -> tuple["RFit", dict[str, Any]]:
        """The fit, and the facts for its run."""
        design, course, notes = design_for_r(task, plan)
        config, curves, rows = plan.model.r, {}, []
        stage = f"{'Refitting' if plan.chosen else 'Fitting'} {package} in R"
        for done, horizon in enumerate(task.horizons):
            plan.progress(stage, done, len(task.horizons))
            posed = regression(task, design, course, horizon)
            try:
                curves[horizon] = fit_curves(package, posed, config, plan.training.seed)
            except RFailure as failure:
                raise TrainingError(
                    f"{package} failed at horizon {horizon}, on {len(posed.y):,} rows. {failure} "
                    "Try fewer terms, or change task.training_cells or model.r.time_limit."
                ) from None
            rows.append(_outcome(design, curves[horizon], horizon, len(posed.y)))
        plan.progress(stage, len(task.horizons), len(task.horizons))
        outcomes = pl.DataFrame(rows, schema_overrides=_OF_A_CHAIN)
        doubts = list(
            _doubts(outcomes, f"The refit of {package}" if plan.chosen else package, config)
        )
        facts = {
            "family": design.head.family_name,
            "trained": True,
            "training_cells": task.training_cells,
            "r_version": rows[0]["version"],
            "convergence": [_convergence(row) for row in rows],
            "notes": notes + doubts,
        }
        if design.head.is_real:
            facts["scale_units"] = [*map(design.head.scale_unit, range(len(task.horizons)))]
        return cls(task, design, curves, outcomes, config.draws), facts

    def forecast(self, panel: Panel, origins: Mapping[int, np.ndarray]) -> Forecast:
        """One distribution a cell from the optimiser; from a chain, the mixture of some draws."""
        design, head, parts = self.design, self.design.head, []
        inputs = design.inputs(panel)
        for horizon, rows in origins.items():
            curves = self.curves[horizon].thinned(self.draws)
            draws = curves.intercepts.shape[1]
            for chunk in chunks(rows, design.nodes * draws):
                features, offset = design.read(inputs, chunk, horizon)
                raw = curves.predictors(effect_values(design, features), offset.shape)
                parts.append(head.predict(raw, offset[..., None], design.horizons.index(horizon)))
        shape = (-1, draws) if draws > 1 else (-1,)
        params = {
            name: np.concatenate([part[name] for part in parts]).reshape(shape)
            for name in head.parameters
        }
        assert head.family_name
        return Forecast.parametric(forecast_keys(panel, origins), head.family_name, params)

    def explanation(self) -> Explanation:
        """The shapes, as the report of any additive model draws them."""
        return explain_curves(self.task, self.design, self.curves)


def _outcome(design: Design, fit: Curves, horizon: int, rows: int) -> dict[str, Any]:
    """R's account of one fit, with its log likelihood put back in the data's units."""
    row = {"horizon": horizon, "rows": rows, **asdict(fit.outcome), "rhat": None, "slowest": None}
    row["log_likelihood"] -= rows * float(
        np.log(design.head.unit(0, design.horizons.index(horizon)))
    )
    if fit.intercepts.shape[1] > 1 and fit.curves:
        names = [f"{design.head.parameters[k]}: {term.name}" for k, term in effects_of(design)]
        row["rhat"], row["slowest"] = max(
            zip([c.split_rhat() for c in fit.curves], names, strict=True)
        )
    return row | {"mixed": None if row["rhat"] is None else row["rhat"] < _UNMIXED}


def _convergence(row: Mapping[str, Any]) -> str:
    whose = f"Horizon {row['horizon']}: the" if row["horizon"] else "The"
    sentence = (
        f"{whose} optimiser of {row['version']} "
        f"{'converged' if row['converged'] else 'did not converge'} on {row['rows']:,} rows, with "
        f"global deviance {-2 * row['log_likelihood']:,.1f} and {number(row['degrees'], 3)} "
        "effective degrees of freedom."
    )
    if row["rhat"] is None:
        return sentence
    return f"{sentence} The chain's largest split R-hat is {row['rhat']:.2f}, for {row['slowest']}."


def _doubts(outcomes: pl.DataFrame, who: str, config: RConfig) -> Iterator[str]:
    if stuck := outcomes.filter(converged=False)["horizon"].to_list():
        yield (
            f"{who} did not converge in {config.cycles} cycles at horizon {listing(stuck)}, so its "
            "forecasts and shapes may be poor. Raise model.r.cycles, or give it fewer terms."
        )
    if unmixed := outcomes.filter(mixed=False)["horizon"].to_list():
        yield (
            f"{who} has a chain that did not converge at horizon {listing(unmixed)}: split R-hat "
            f"reaches {max(outcomes['rhat']):.2f}, and should be under {_UNMIXED}. Its bands may "
            "be too narrow. Raise model.r.iterations."
        )
