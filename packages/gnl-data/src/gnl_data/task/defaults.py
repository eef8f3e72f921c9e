"""The default features and terms. They follow from the series' frequency and its size."""

import numpy as np

from gnl_data.config.model import ModelConfig
from gnl_data.config.terms import (
    Term,
    categorical,
    cyclic,
    linear,
    node_intercept,
    node_profile,
    node_slope,
    pair,
    smooth,
)
from gnl_data.errors import DataError
from gnl_data.task.builders import is_directed
from gnl_data.task.features import OF_NEIGHBOURS, covariate_amounts, covariate_feature
from gnl_data.task.subsample import LONGEST_REACH
from gnl_data.task.task import Task
from gnl_data.task.usual import MIN_CYCLES, cycle_length

# Readings needed before interactions and per-node curves pay for their variance.
RICH = 100_000
_SPARSE_CYCLES = 12
# The neighbours' mix of a category with more levels would take too many shapes.
_SHARED_LEVELS = 8


def default_terms(task: Task, config: ModelConfig, counts: bool) -> list[Term]:
    """The terms of a parameter for which the user named none."""
    series = series_features(task, config, counts)
    calendar = _calendar_terms(task)
    terms = [*map(smooth, series), *calendar, *_covariate_terms(task)]
    if config.summaries:
        terms += map(smooth, summary_features(task))
    if task.folds:
        return terms  # A held-out node has no response from which to learn a term of its own.
    if config.recipe == "plain":
        has_gaps = np.isnan(task.training.values).any() and not task.is_regression
        return [*terms, smooth("input_age")] if has_gaps else terms
    cycle = None if task.cycles.day else cycle_length(task.cycles, task.period)
    if counts and cycle and len(task.split.train) >= MIN_CYCLES * cycle:
        # Reporting drifts. But over days, or over fewer cycles, a trend is a passing high or low.
        terms.append(linear("steps_elapsed"))
    rich = task.training_cells >= RICH
    if rich and "pairs" not in config.omit:
        short, _, middle, _, long = (_lags(task) * 5)[:5]
        wanted = [
            ("current", f"change_{short}"),
            ("current", f"vs_mean_{middle}"),
            ("current", f"vs_mean_{long}"),
            ("current", "usual_gap"),
            ("current", "usual_change"),
            (f"vs_mean_{middle}", f"volatility_{long}"),
            ("usual_gap", "input_age"),
        ]
        terms += [pair(*names) for names in dict.fromkeys(wanted) if set(names) <= set(series)]
    if len(task.panel.nodes) > 1 and "node_terms" not in config.omit:
        terms.append(node_intercept())
        if rich:
            cycles = [term.features[0] for term in calendar if term.kind == "cyclic"]
            terms += [*map(node_profile, [*series[:1], *cycles[:1]]), *map(node_slope, series[1:])]
    return terms


def series_features(task: Task, config: ModelConfig, counts: bool) -> list[str]:
    """What a node's own past says. The graph stream reads the same of the neighbours."""
    if task.is_regression:
        return []
    lags = _lags(task)
    if config.recipe == "plain":
        return ["current", *(f"lag_{k + 1}" if counts else f"change_{k}" for k in lags)]
    rows, middle, long = len(task.split.train), lags[len(lags) // 2], lags[-1]
    # Where most counts are zero, the cases are in a few outbreaks. Features that look far back
    # would learn those by heart, and cost the first of them.
    sparse = counts and np.nanmedian(task.training.values) == 0
    spans = (middle, long) if sparse else (middle, long, 4 * long)
    windows = [k for k in dict.fromkeys(spans) if 1 < k <= rows / 6]
    if "windows" in config.omit:
        windows = []
    cycles = task.cycles
    lengths = (cycles.day, cycles.week, cycles.season)
    seasons = [round(k) for k in lengths if k and k <= min(LONGEST_REACH, rows / 5)]
    if counts:
        # Small counts are too noisy to difference; their recent means carry the signal.
        names = ["current", *(f"lag_{k + 1}" for k in lags[:2]), *(f"mean_{k}" for k in windows)]
    else:
        # A change that other features add up to, a mean's or a season's, could not be told apart.
        changes = [f"change_{k}" for k in lags if k not in (*windows[:1], *seasons)]
        names = ["current", *changes, *(f"vs_mean_{k}" for k in windows)]
        names += [f"volatility_{k}" for k in windows[:2]]
        if task.training_cells >= RICH:
            names += [f"vs_{end}_{k}" for k in windows[1:2] for end in ("max", "min")]
    for length in dict.fromkeys(() if sparse else seasons):
        names += [f"seasonal_gap_{length}", f"seasonal_change_{length}"]
    cycle = cycle_length(cycles, task.period)
    needed = _SPARSE_CYCLES if sparse else MIN_CYCLES
    if cycle and rows >= needed * cycle and "usual" not in config.omit:
        names += ["usual" if counts else "usual_gap", "usual_change"]
        if task.training_cells >= RICH:
            names += ["usual_trend", "usual_spread", f"vs_usual_{long}"]
    return [*names, "input_age"]


def node_features(task: Task) -> list[str]:
    """The covariates that differ between nodes. In a regression, neighbours get to see these."""
    return [
        name
        for column, covariate in task.panel.covariates.items()
        if covariate.values.shape[1] > 1 and len(covariate.levels or ()) <= _SHARED_LEVELS
        for name in covariate_amounts(column, covariate)
    ]


def summary_features(task: Task) -> list[str]:
    """The neighbours' mean, its recent change and their spread, each way that the edges differ."""
    if task.graph is None:
        raise DataError("Neighbour summaries need a graph. Give --graph, or drop model.summaries.")
    if task.is_regression:
        return [name + OF_NEIGHBOURS for name in node_features(task)]
    lags = _lags(task)
    sides = ("in", "out") if is_directed(task.graph) else ("in",)
    parts = ("", f"_change_{lags[len(lags) // 2]}", "_spread")
    return [f"neighbours_{side}{part}" for side in sides for part in parts]


def _lags(task: Task) -> list[int]:
    cycles = task.cycles
    cycle = round(task.period or cycles.day or cycles.week or cycles.season or 0)
    lags = {7: (1, 2, 3, 7, 14), 52: (1, 2, 3, 4, 8), 4: (1, 2, 3, 4, 8)}.get(
        cycle, (1, 2, 3, 6, 12)
    )
    return [k for k in lags if k == 1 or k <= len(task.split.train) / 6]


def _calendar_terms(task: Task) -> list[Term]:
    """A cycle gets a term once training has seen it repeat."""
    cycles, rows, terms = task.cycles, len(task.split.train), []
    if cycles.day and rows >= 1.5 * cycles.day:
        terms.append(cyclic("time_of_day"))
    if cycles.week and rows >= cycles.week:
        # The day of the week holds the weekend, so the two are one term.
        terms.append(categorical("day_of_week" if rows >= 2 * cycles.week else "weekend"))
    if cycles.season and rows >= 1.25 * cycles.season:
        terms.append(cyclic("season"))
    return terms


def _covariate_terms(task: Task) -> list[Term]:
    terms = []
    for column, covariate in task.training.covariates.items():
        name, values = covariate_feature(column), covariate.values[: len(task.split.train)]
        missing = np.isnan(values)
        if covariate.levels is not None:
            terms.append(categorical(name))
            continue
        distinct = len(np.unique(values[~missing][:: max(values.size // 100_000, 1)]))
        terms.append(smooth(name) if distinct > 5 else linear(name))
        if missing.any():
            terms.append(categorical(f"{name}_missing"))
    return terms
