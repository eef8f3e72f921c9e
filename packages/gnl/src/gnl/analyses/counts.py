"""What the report of a count model needs: the exposure, an alert level, and the scale of rates."""

import numpy as np
import polars as pl

from gnl_data.config.run import RunConfig
from gnl_data.dataset import Dataset
from gnl_data.task.features import LEVEL_ROLES, find_feature
from gnl_data.task.preparation import exposure_at, log_floor, rates
from gnl_data.task.task import Task
from gnl_eval.explain.decomposition import ONE_FEATURE_KINDS
from gnl_eval.explain.ratios import LOG_RATES
from gnl_eval.rates import ALERT, EXPOSURE, PER
from gnl_models.fitting import Fit

_ALERT_QUANTILE = 0.95


def tables(config: RunConfig, dataset: Dataset, task: Task, fit: Fit) -> dict[str, pl.DataFrame]:
    """Nothing, unless the forecasts are distributions of counts."""
    if fit.test.predictive.support != "count":
        return {}
    panel, threshold = task.panel, config.threshold
    per = PER if panel.exposure else 1
    if threshold is None:
        known = task.folds.table if task.folds else task.training
        usual = np.nanquantile(rates(known, "log_rate"), _ALERT_QUANTILE, method="lower")
        threshold = float(f"{usual * per:.2g}")
    found = {ALERT: pl.DataFrame({"threshold": threshold, "given": config.threshold is not None})}
    if panel.exposure:
        rows = np.array(task.split.test)
        found[EXPOSURE] = pl.DataFrame(
            {
                "time": panel.timeline.at(np.repeat(rows, len(panel.nodes))),
                "node": panel.nodes * len(rows),
                "exposure": exposure_at(panel, rows).ravel(),
            }
        ).drop(["time"] if task.folds else [])
    if fit.explanation is not None:
        found[LOG_RATES] = _log_rates(task, fit, per)
    return found


def _log_rates(task: Task, fit: Fit, per: int) -> pl.DataFrame:
    """The terms whose feature is the log of a rate plus the floor."""
    assert fit.explanation
    panel, shapes = task.panel, fit.explanation.shapes
    names = shapes.filter(pl.col("kind").is_in(ONE_FEATURE_KINDS))["term"].unique().sort()
    roles = {name: find_feature(name, panel, task.period).role for name in names}
    terms = pl.Series("term", [name for name in names if roles[name] in LEVEL_ROLES], pl.String)
    until = fit.facts["fitted_until"]
    fitted = panel if task.folds else panel.window(0, panel.timeline.row(until, "right") + 1)
    return terms.to_frame().with_columns(floor=log_floor(fitted, "log_rate"), per=per)
