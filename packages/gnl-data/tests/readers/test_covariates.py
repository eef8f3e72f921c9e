import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gnl_data import DataError

NAN = np.nan
WIDE = "t,2,1\n1,5,6\n2,7,8\n"
NODES = "index,name,code,people,Lat,Lon,kind\n1,Two,2,200,50,8,urban\n2,One,1,100,51,9,rural\n"


def test_the_node_table_matches_by_id_and_only_named_columns_enter(load):
    panel = load(WIDE, nodes=NODES, exposure="People", node_covariates="kind").panel
    assert panel.exposure.values.tolist() == [[200, 100]]
    assert panel.coordinates.tolist() == [[8, 50], [9, 51]]
    assert list(panel.covariates) == ["kind"]
    assert panel.covariates["kind"].levels == ("rural", "urban")
    assert panel.covariates["kind"].values.tolist() == [[1, 0]]


def test_a_node_table_without_a_header(load):
    places = load(WIDE, nodes="1,37.1,-121.9\n2,37.2,-121.8\n").panel.coordinates
    assert places.tolist() == [[-121.8, 37.2], [-121.9, 37.1]]


def test_further_columns_of_a_long_series_are_covariates(load):
    text = "t,node,value,rain,Holiday\n1,a,1,0.5,TRUE\n1,b,2,NA,\n"
    text += "2,a,3,1.5,FALSE\n2,b,4,2,FALSE\n3,a,,9,TRUE\n"
    panel = load(text, global_columns="holiday", known_ahead="holiday").panel
    assert panel.timeline.length == 2
    assert_array_equal(panel.covariates["rain"].values, [[0.5, NAN], [1.5, 2]])
    assert panel.covariates["holiday"].values.tolist() == [[1], [0], [1]]
    assert [each.known_ahead for each in panel.covariates.values()] == [False, True]


def test_a_global_column_of_a_wide_series_is_no_node(load):
    panel = load("t,a,sky\n1,5,wet\n2,7,dry\n", global_columns="sky").panel
    assert (panel.nodes, panel.covariates["sky"].values.tolist()) == (("a",), [[1], [0]])


@pytest.mark.parametrize(
    ("table", "name", "expected"),
    [
        ("t,rain\n0,9\n2,4\n3,5\n", "rain", [[NAN], [4], [5]]),
        ("t,node,rain\n1,1,3\n2,2,4\n", "rain", [[NAN, 3], [4, NAN]]),
        ("t,1,2\n1,3,4\n2,5,6\n", "covariates", [[4, 3], [6, 5]]),
    ],
)
def test_covariates_beside_the_series(load, table, name, expected):
    ahead = load(WIDE, covariates=table, known_ahead=name).panel.covariates[name]
    assert_array_equal(ahead.values, expected)
    assert_array_equal(load(WIDE, covariates=table).panel.covariates[name].values, expected[:2])


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("node,people\n1,10\n2,20\n", [[20, 10]]),
        ("t,1,2\n1,10,20\n2,11,21\n", [[20, 10], [21, 11]]),
        ("t,node,people\n1,1,10\n1,2,20\n2,1,10\n2,2,20\n", [[20, 10]]),
    ],
)
def test_exposure_from_a_file(load, table, expected):
    dataset = load(WIDE, exposure=table)
    assert dataset.panel.exposure.values.tolist() == expected
    assert set(dataset.digests) == {"series", "exposure"}


def test_exposure_in_a_long_series_is_carried_over_times_without_a_reading(load):
    panel = load("t,node,cases,people\n1,a,0,10\n2,a,1,11\n4,a,2,12\n", exposure="people").panel
    assert panel.exposure.values[:, 0].tolist() == [10, 11, 11, 12]
    assert not panel.covariates


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"nodes": NODES.replace("100", "0"), "exposure": "people"},
            "column 'people': The exposure of node '1' is 0",
        ),
        ({"exposure": "t,1,2\n1,10,20\n2,,21\n"}, "node '1' at 2 is missing"),
        ({"nodes": NODES, "exposure": "peple"}, "Did you mean 'people'"),
        (
            {"nodes": NODES + "3,Uno,1,100,51,9,rural\n"},
            "line 4, column 'name': node '1' has another",
        ),
        ({"nodes": "name\nOne\n"}, "no column holds the series' ids"),
        ({"nodes": "p,q\n1,2\n2,1\n"}, "'p', 'q' all match"),
        ({"node_covariates": "kind"}, "need a node table"),
        ({"covariates": "t,rain\n1,1\n", "known_ahead": "rian"}, "Did you mean 'rain'"),
        (
            {"covariates": "t,node,x\n1,1,1\n1,2,2\n", "global_columns": "x"},
            "one value for all nodes",
        ),
        ({"covariates": "t,node,x\n1,01,1\n1,2,2\n"}, "'01' is not '1'"),
        ({"covariates": "t,x\n1,12%\n2,13%\n"}, "'12%' is not a number"),
        ({"covariates": "t,x\n1,wet\n2,Wet\n"}, "differ only in letter case"),
        ({"covariates": "date,x\n2024-01-01,1\n"}, "times are whole numbers"),
    ],
)
def test_faults_name_the_cell(load, options, message):
    with pytest.raises(DataError, match=message):
        load(WIDE, **options)
