"""New rows for a fitted model."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from gnl_data import DataError, load_panel

NAN = np.nan
HEADER = "date,node,value,sky,holiday\n"
HISTORY = HEADER + "13/01/2024,a,1,dry,0\n13/01/2024,b,2,wet,0\n14/01/2024,a,3,wet,1\n"


@pytest.fixture
def latest(load, write):
    fitted = load(
        HISTORY,
        graph="source,target\na,b\n",
        nodes="node,people,size,x,y\na,10,1,0,0\nb,20,2,1,1\n",
        exposure="people",
        node_covariates="size",
        global_columns="holiday",
        known_ahead="holiday",
        missing_value=-1,
    )
    for path in (fitted.config.graph, fitted.config.nodes):
        Path(path).unlink()

    def latest(text, future=None):
        frames = {"series": write("latest.csv", text)}
        return load_panel(fitted.config, frames, like=fitted.panel, future=future)

    return latest


def test_one_row_of_one_node_is_read_as_the_fit_was(latest):
    panel = latest(HEADER + "01/02/2024,b,0,wet,1\n")
    assert (panel.timeline.label(0), panel.timeline.label(1)) == ("2024-02-01", "2024-02-02")
    assert_array_equal(panel.values, [[NAN, 0]])
    assert_array_equal(panel.covariates["sky"].values, [[NAN, 1]])
    assert_array_equal(panel.covariates["holiday"].values, [[1], [NAN]])
    assert panel.covariates["size"].values.tolist() == [[1, 2]]
    assert panel.exposure.values.tolist() == [[10, 20]]
    assert panel.coordinates.tolist() == [[0, 0], [1, 1]]


def test_gaps_the_missing_value_and_unused_columns(latest):
    panel = latest("date,node,value,sky,holiday,x\n2024-02-03,a,5,,0,?\n2024-02-01,a,-1,,0,?\n")
    assert_array_equal(panel.values[:, 0], [NAN, NAN, 5])
    assert list(panel.covariates) == ["sky", "holiday", "size"]


def test_the_future_continues_what_is_known_ahead(latest, write):
    rows = HEADER + "2024-02-01,a,1,wet,0\n"
    panel = latest(
        rows, write("future.csv", "date,holiday,sky\n2024-02-02,1,dry\n2024-02-03,0,dry\n")
    )
    assert panel.covariates["holiday"].values[:, 0].tolist() == [0, 1, 0]
    assert len(panel.covariates["sky"].values) == 1
    future = pl.DataFrame({"date": ["2024-02-02"], "node": ["a"], "people": [11]})
    assert latest(rows, future).exposure.values.tolist() == [[10, 20], [11, 20]]
    with pytest.raises(DataError, match="expected a column for 'holiday'"):
        latest(rows, future.rename({"people": "other"}))


def test_reordered_columns_and_an_exposure_file_that_grows(load, write):
    fitted = load("t,a,b\n1,1,2\n2,3,4\n", exposure="t,a,b\n1,10,20\n2,11,21\n")
    write("exposure.csv", "t,a,b\n2,11,21\n3,12,22\n4,13,23\n")
    frames = {"series": pl.DataFrame({"t": [3], "b": [6], "a": [5]})}
    panel = load_panel(fitted.config, frames, like=fitted.panel)
    assert panel.values.tolist() == [[5, 6]]
    assert panel.exposure.values.tolist() == [[12, 22], [13, 23]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "2024-02-01,c,1,wet,0\n", "not fitted on the nodes 'c'"),
        (HEADER + "2024-02-01,a,1,snow,0\n", "never saw 'snow'"),
        (HEADER + "2024-02-01 06:00,a,1,wet,0\n", "off the series' step of 1 day"),
        (HEADER + "".join(f"2024-W0{n},a,1,wet,0\n" for n in range(1, 6)), "step is 1 week, but"),
        (HEADER + "2024-02-01,a,1,wet,0\n2204-02-02,a,1,wet,0\n", "mistyped"),
        ("date,node,value,holiday\n2024-02-01,a,1,0\n", "uses the covariate 'sky'"),
    ],
)
def test_rows_that_do_not_fit_the_model(latest, text, message):
    with pytest.raises(DataError, match=message):
        latest(text)
