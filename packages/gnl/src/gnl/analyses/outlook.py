"""A run with several horizons keeps its forecast from the last row, and what priorities need."""

from dataclasses import asdict

import numpy as np
import polars as pl

from gnl_data.config.derived import DerivedGraph
from gnl_data.config.run import RunConfig
from gnl_data.dataset import Dataset
from gnl_data.errors import DataError
from gnl_data.groups import groups_of, log_scales
from gnl_data.task.lagged import Span, candidate_pairs
from gnl_data.task.scaling import carry_forward, latest_values
from gnl_data.task.task import Task
from gnl_eval.columns import quantile_columns
from gnl_eval.conformal import Conformal
from gnl_eval.priorities.outlook import Outlook, no_outlook
from gnl_eval.scoring import LEVELS
from gnl_models.fitting import Fit

_LEVELS = (0.005, 0.01, 0.4, 0.6, 0.99, 0.995, *LEVELS)
_RECENT_ROWS = 512
_PATH_CELLS, _FEWEST_PATHS = 2_000_000, 20


def tables(config: RunConfig, dataset: Dataset, task: Task, fit: Fit) -> dict[str, pl.DataFrame]:
    """The outlook's tables or, if it cannot be made, the reason."""
    if len(task.horizons) < 2:
        return {}
    try:
        return _outlook(config, dataset, task, fit).to_tables()
    except DataError as error:  # Its mend, --future, is for `predict` alone.
        reason = str(error).replace("with --future", "in further rows, and fit again")
    except Exception as error:  # A finished fit is worth more than this by-product.
        reason = f"{type(error).__name__}: {error}"
    return no_outlook(reason)


def _outlook(config: RunConfig, dataset: Dataset, task: Task, fit: Fit) -> Outlook:
    panel, derive = task.panel, config.task.derive or DerivedGraph()
    last = panel.timeline.length - 1
    span, scales = Span.of(task, derive), log_scales(task.training.values)
    labels = groups_of(panel.nodes, derive.needs, derive.responses).labels
    pairs = [(min(pair), max(pair), "forbidden") for pair in dataset.forbidden]
    pairs += [(*pair, "candidate") for pair in candidate_pairs(dataset.graph, derive) or ()]
    facts = {
        "origin": panel.timeline.label(last),
        "timeline": panel.timeline.to_json(),
        "span": asdict(span),
        "signed": bool((panel.values < 0).any()),
    }
    schema = dict.fromkeys(("source", "target", "rule"), pl.String)
    return Outlook(
        facts,
        _forecast(config, task, fit, last),
        _history(task, span.window),
        pl.DataFrame({"node": panel.nodes, "group": labels, "scale": scales}),
        pl.DataFrame(sorted(pairs), schema, orient="row"),
        _naive_errors(task),
        _paths(fit.model.paths(panel, last), task.horizons),
    )


def _forecast(config: RunConfig, task: Task, fit: Fit, origin: int) -> pl.DataFrame:
    forecast = fit.model.forecast(task.panel, {h: np.array([origin]) for h in task.horizons})
    if config.calibration.enabled:
        spread = Conformal.fit(fit.validation, by=config.calibration.by).apply(forecast).table
    elif forecast.kind in ("point", "quantiles"):
        spread = forecast.table
    else:
        spread = forecast.with_quantiles(_LEVELS).table
    mean = "mean" if "mean" in forecast.table else "median"
    table = forecast.table.select("time", "node", "horizon", pl.col(mean).alias("mean"), "median")
    return table.hstack(spread.select(quantile_columns(spread).values()))


def _history(task: Task, window: int) -> pl.DataFrame:
    """The rows that a graph is derived from, and the latest ones."""
    rows, stop = np.arange(task.panel.timeline.length), task.split.train.stop
    parts = {
        "window": (rows >= stop - window) & (rows < stop),
        "recent": rows >= len(rows) - _RECENT_ROWS,
    }
    kept = parts["window"] | parts["recent"]
    columns = {"time": task.panel.timeline.at(rows[kept]), "values": task.panel.values[kept]}
    return pl.DataFrame(columns | {name: inside[kept] for name, inside in parts.items()})


def _naive_errors(task: Task) -> pl.DataFrame:
    values = task.panel.values
    filled, _ = carry_forward(values, len(values), latest_values(task.training.values))
    parts = []
    for horizon in task.horizons:
        origins = task.origins("test", horizon)
        errors = np.abs(values[origins + horizon] - filled[origins])
        sums = {"absolute": np.nansum(errors, axis=0), "squared": np.nansum(errors**2, axis=0)}
        keys = {"node": task.panel.nodes, "horizon": horizon, "n": (errors >= 0).sum(axis=0)}
        parts.append(pl.DataFrame(keys | sums))
    return pl.concat(parts).filter(pl.col("n") > 0)


def _paths(paths: np.ndarray | None, horizons: tuple[int, ...]) -> pl.DataFrame | None:
    if paths is None:
        return None
    paths = paths[: max(_PATH_CELLS // paths[0].size, _FEWEST_PATHS)].astype(np.float32)
    return pl.DataFrame(
        {
            "draw": np.arange(len(paths)).repeat(len(horizons)),
            "horizon": np.tile(horizons, len(paths)),
            "values": paths.reshape(-1, paths.shape[2]),
        }
    )
