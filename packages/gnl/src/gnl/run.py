"""A fitted model with its results: fresh from `fit`, or opened with `load`."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gnl import prediction
from gnl.loading import split_sources
from gnl.models import MODELS
from gnl_data.config.data import DataConfig
from gnl_data.errors import DataError
from gnl_data.panel import Panel
from gnl_data.screening.apply import load_screened_panel
from gnl_data.task.folds import is_node_table
from gnl_eval.checks import clean_levels
from gnl_eval.conformal import Conformal
from gnl_eval.forecast import Forecast
from gnl_eval.runs.folder import read_model_files, read_run, write_run
from gnl_eval.runs.record import RunRecord
from gnl_models.errors import ModelError
from gnl_models.saving import Saved, from_files, to_files

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Time = str | int | date


class Run:
    """A model, the forecasts that it made of the held-out parts, and their scores."""

    def __init__(self, saved: Saved, source: RunRecord | Path) -> None:
        self._saved, self._source = saved, source
        self._data = DataConfig.model_validate(saved.extras["data"])
        self.model = saved.model

    def __repr__(self) -> str:
        nodes, horizons = len(self._saved.series.nodes), list(self.model.horizons)
        return f"<Run of {self._saved.name}: {nodes} nodes, horizons {horizons}>"

    @cached_property
    def record(self) -> RunRecord:
        """Everything but the model. A loaded run reads it on first use, so `predict` need not."""
        return read_run(self._source) if isinstance(self._source, Path) else self._source

    @property
    def metrics(self) -> dict[str, Any]:
        """The test part's scores, with those of the validation part under "validation"."""
        return self.record.metrics

    @property
    def forecast(self) -> Forecast:
        """The forecast of the test part."""
        return self.record.forecast

    @property
    def history_rows(self) -> int:
        """How many of the latest rows a forecast can depend on."""
        return self.model.history_rows

    @property
    def is_calibrated(self) -> bool:
        """Whether `quantiles` applies a conformal correction."""
        return self._saved.extras["conformal"] is not None

    @property
    def is_of_node_table(self) -> bool:
        """Whether it was fitted to a table with a row a node and no time axis."""
        return is_node_table(self._saved.series)

    def was_fitted_to(self, time: Time) -> bool:
        """Whether the saved model was trained on readings as late as this time."""
        timeline = self._saved.series.timeline
        return timeline.row(time) <= timeline.row(self._saved.extras["fitted_until"], "right")

    def summary(self) -> str:
        """Each parameter's terms, linear effects, gates, convergence and validation scores."""
        from gnl_eval.explain.summary import summarise

        return summarise(self.record)

    def plot_shapes(self, parameter: str | None = None) -> "Figure":
        """The shapes of one parameter, or of all."""
        from gnl_eval.report.plots import plot_shapes  # matplotlib is slow to import.

        return plot_shapes(self.record, parameter)

    def save(self, path: str | Path, force: bool = False, report: bool = True) -> Path:
        """Write the run's folder, whole or not at all. Only `force` replaces an earlier run."""
        return write_run(path, self.record, self.model_files(), force, report)

    def model_files(self) -> dict[str, bytes]:
        """The content of the run's `model` folder."""
        return to_files(self._saved)

    def predict(
        self,
        series: Any = None,
        *,
        since: Time | None = None,
        covariates: Any = None,
        exposure: Any = None,
        future: Any = None,
        terms: bool = False,
    ) -> Forecast:
        """Forecast past the end of `series`, or from every origin at or after `since`.

        `future` continues what is known ahead. `terms` adds a column for each term of each
        parameter, such as `mu:graph`. At horizon 0 every row of `series` is forecast. For the run
        of a node table, `series` is such a table, by default that of the fit.
        """
        panel = self._read(series, covariates, exposure, future)
        if not self.is_of_node_table:
            return prediction.predict(self.model, panel, since, terms)
        if since is not None:
            raise DataError("A node table has no times to replay. Leave --from out.")
        forecast = prediction.predict(self.model, panel, None, terms)
        return Forecast(forecast.table.drop("origin", "time"), forecast.kind)

    def quantiles(self, forecast: Forecast, levels: Iterable[float]) -> Forecast:
        """A forecast of this run's as quantiles: the conformal ones, if it was fitted with them."""
        levels = clean_levels(levels)
        if not self.is_calibrated:
            return Forecast.quantiles(forecast.keys, {q: forecast.quantile(q) for q in levels})
        conformal = Conformal.from_json(self._saved.extras["conformal"])
        if not set(levels) <= set(conformal.levels):
            conformal = Conformal.fit(self.record.validation_forecast, levels, conformal.by)
        calibrated = conformal.apply(forecast)
        return Forecast.quantiles(forecast.keys, {q: calibrated.quantile(q) for q in levels})

    def explain(
        self,
        node: str | int,
        time: Time | None = None,
        *,
        horizon: int | None = None,
        series: Any = None,
        covariates: Any = None,
        exposure: Any = None,
        future: Any = None,
    ) -> dict[str, Any]:
        """The forecast of one node for a target time, term by term and neighbour by neighbour.

        Without `series`, the time must lie in the validation or test part, or just past its end.
        The run of a node table takes no time.
        """
        if self.is_of_node_table and time is not None:
            raise DataError("The run is of a node table, which has no times. Leave --time out.")
        if not self.is_of_node_table and time is None:
            raise DataError("Give the target time of the forecast to explain with --time.")
        if series is None:
            if any(each is not None for each in (covariates, exposure, future)):
                raise DataError(
                    "--covariates, --exposure and --future go with a --series. Give one."
                )
            panel, first = self._saved.series, self._saved.extras["first_origin"]
        else:
            panel, first = self._read(series, covariates, exposure, future), self.model.min_rows - 1
        cell = prediction.explain(self.model, panel, first, str(node), time, horizon)
        if time is not None:
            return cell | {"in_sample": self.was_fitted_to(time)}
        response = self._saved.series.values[0, panel.nodes.index(str(node))]
        return cell | {"in_sample": not np.isnan(response)}

    def _read(self, series: Any, covariates: Any, exposure: Any, future: Any) -> Panel:
        if self.model.cannot_predict:
            raise ModelError(self.model.cannot_predict)
        if self.is_of_node_table and any(x is not None for x in (covariates, exposure, future)):
            raise DataError(
                "A node table holds its own covariates and exposure. Leave out --covariates, "
                "--exposure and --future."
            )
        if series is None and self.is_of_node_table:
            return self._saved.series
        if series is None:
            raise DataError("Give the rows to forecast from with --series.")
        paths, frames = split_sources(
            {"series": series, "covariates": covariates, "exposure": exposure}
        )
        config = self._data.model_copy(update={role: str(path) for role, path in paths.items()})
        like, rules = self._saved.series, self._saved.extras.get("rules")
        if exposure is not None:
            if like.exposure is None:
                raise DataError("The model was fitted without an exposure. Leave --exposure out.")
            # Marked as changing, the exposure of the fit cannot stand in for the one that is given.
            like = replace(like, exposure=replace(like.exposure, known_ahead=True))
        return load_screened_panel(config, frames, like=like, future=future, rules=rules)


def load(path: str | Path, device: str = "cpu") -> Run:
    """Open a run that `gnl fit` or `Run.save` wrote."""
    files = read_model_files(path)
    try:
        return Run(from_files(files, device, MODELS), Path(path).absolute())
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from None
