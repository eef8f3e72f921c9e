"""Each term of a count model's mean as one rate ratio."""

import math
from typing import Any

import numpy as np
import polars as pl

from gnl_eval.explain.decomposition import GRAPH_SHAPE, GRAPH_TERM, ONE_FEATURE_KINDS
from gnl_eval.explain.explanation import Explanation
from gnl_eval.explain.text import ABSENT, Table, number

# A run's table of the terms whose feature is `log(rate + floor)`, with `per` to scale the rate.
LOG_RATES = "log_rates"
RATIO_READING = (
    "A rate ratio multiplies the expected count, with exposure and all other terms held fixed. It "
    "compares a feature's 95th with its 5th percentile in training, or a cycle's or category's "
    "highest point with its lowest. It is an association that helps to forecast, not a cause."
)
_LOW, _HIGH = 0.05, 0.95


def rate_ratios(explanation: Explanation, log_rates: pl.DataFrame | None) -> Table:
    """The mean's terms at the first horizon, largest first. Empty for other than count models."""
    if log_rates is None:
        return Table((), [])
    horizon, rows = explanation.horizons[0], []
    scales = {row["term"]: row for row in log_rates.iter_rows(named=True)}
    for term in explanation.ranking("mu", horizon).iter_rows(named=True):
        name, kind = term["term"], term["kind"]
        shape = explanation.shapes.filter(parameter="mu", horizon=horizon, term=name)
        if not term["sd"]:
            continue
        if name == GRAPH_TERM:
            contrast = "what the neighbours say", "one standard deviation higher", term["sd"]
        elif kind == "node_intercept":
            low, high = np.quantile(shape["value"], [_LOW, _HIGH])
            contrast = "the node's own level", "a high against a low node", high - low
        elif kind in (*ONE_FEATURE_KINDS, GRAPH_SHAPE) and name != "input_age":
            contrast = _contrast(shape, scales.get(name))
        else:
            continue
        feature, words, effect = contrast
        ratio = number(math.exp(effect), 3) if effect < 700 else ABSENT
        rows.append((name, feature, words, ratio))
    return Table(("term", "feature", "comparison", "rate ratio"), rows)


def _contrast(shape: pl.DataFrame, scale: dict[str, Any] | None) -> tuple[str, str, float]:
    shape = shape.sort("x")
    feature, x, value = shape["feature"][0], shape["x"].to_numpy(), shape["value"].to_numpy()
    if shape["kind"][0] in ("cyclic", "categorical"):
        ends = [int(value.argmax()), int(value.argmin())]
        names = [shape["label"][end] or number(x[end], 2) for end in ends]
    else:
        ends = _percentiles(shape["share"].fill_null(1).to_numpy())
        shown = x[ends]
        if scale is not None:
            shown = np.exp(shown) / scale["floor"] - 1
            shown = np.where(shown < 1e-4, 0, shown) * scale["floor"] * scale["per"]
            feature = feature.replace("log rate", "rate per 100,000").replace("log count", "count")
        names = [number(each, 3) for each in shown]
    return feature, " against ".join(names), value[ends[0]] - value[ends[1]]


def _percentiles(share: np.ndarray) -> list[int]:
    """The knots at the high and the low percentile, among the others if one holds nearly all."""
    low, high = np.searchsorted(share.cumsum() / share.sum(), [_LOW, _HIGH])
    if low == high and (rest := np.where(np.arange(len(share)) == low, 0, share)).any():
        other = np.searchsorted(rest.cumsum() / rest.sum(), 0.5)
        low, high = sorted((low, other))
    return [int(high), int(low)]
