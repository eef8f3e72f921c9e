"""Odd series give the models beside the default one sound forecasts, or a plain reason."""

import numpy as np
import polars as pl
import pytest

import gnl
from gnl_data import DataError

NODES = list("abcdef")
RING = pl.DataFrame({"source": NODES, "target": NODES[1:] + NODES[:1]})
OPTIONS = {
    "stochastic_graph_namlss": {"steps": 20, "family": "normal"},
    "br_mtgnn": {"steps": 20},
    "lstm": {"steps": 20},
    "recent_median": {},
    "last_count": {},
    "seasonal_count": {},
}


@pytest.fixture
def readings():
    """Whole numbers around 50, with a standard deviation of 7."""
    return np.random.default_rng(0).poisson(50, (160, len(NODES))).astype(float)


def series(readings):
    return pl.DataFrame({"time": range(len(readings)), **dict(zip(NODES, readings.T, strict=True))})


def fit(readings, model):
    options = OPTIONS[model] | {"period": 12, "refit": "none"}
    return gnl.fit(series(readings), graph=RING, model=model, **options)


def coming(run, frame):
    return run.predict(frame).table.sort("node")["mean"].to_numpy()


@pytest.mark.parametrize("model", OPTIONS)
def test_constant_empty_and_late_nodes_among_gaps_and_infinities(readings, model):
    readings[:, 0] = 50
    readings[:, 1] = readings[:140, 2] = readings[50:70] = np.nan
    readings[[30, 150], 3] = np.inf
    run, frame = fit(readings, model), series(readings)
    assert run.metrics["mae"] < 9
    assert coming(run, frame) == pytest.approx(50, abs=20)
    backwards = frame.select("time", *NODES[::-1]).reverse()
    assert coming(run, backwards) == pytest.approx(coming(run, frame))
    with pytest.raises(DataError, match="not fitted on the nodes 'z'"):
        run.predict(frame.with_columns(z=1.0))


@pytest.mark.parametrize("model", ["stochastic_graph_namlss", "br_mtgnn"])
@pytest.mark.parametrize("unit", [2e7, 2e-11])
def test_errors_are_in_proportion_at_any_size(readings, model, unit):
    assert 4 < fit(readings * unit, model).metrics["mae"] / unit < 9


@pytest.mark.parametrize("model", OPTIONS)
def test_a_series_too_short_is_told_how_many_rows_it_needs(readings, model):
    with pytest.raises(DataError, match=r"has 3 rows, and horizon 1 needs \d+"):
        fit(readings[:4], model)
