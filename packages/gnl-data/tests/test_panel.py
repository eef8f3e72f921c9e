import json
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gnl_data import Covariate, DataError, Panel, Timeline

NAN = np.nan
PANEL = Panel(
    Timeline.regular("2024-01-01", "1d", 3),
    ("a", "b"),
    np.array([[1, 2], [3, NAN], [5, 6]]),
    {
        "kind": Covariate(np.array([[1, 0]]), ("rural", "urban")),
        "holiday": Covariate(np.array([[0], [1], [0], [1]]), known_ahead=True),
        "rain": Covariate(np.arange(6).reshape(3, 2)),
    },
    Covariate(np.array([[10, 20]])),
    np.array([[0.0, 1], [2, 3]]),
)


def test_a_window_keeps_what_is_static_and_what_is_known_ahead():
    window = PANEL.window(1, 3)
    assert window.timeline.label(0) == "2024-01-02"
    assert_array_equal(window.covariates["kind"].values, [[1, 0]])
    assert_array_equal(window.covariates["holiday"].values, [[1], [0], [1]])
    assert_array_equal(window.covariates["rain"].values, [[2, 3], [4, 5]])


def test_rows_outside_the_panel_are_missing():
    assert_array_equal(PANEL.window(-1, 1).values, [[NAN, NAN], [1, 2]])


def test_select_goes_by_id():
    chosen = PANEL.select(["b", "new", "a"])
    assert_array_equal(chosen.values[0], [2, NAN, 1])
    assert_array_equal(chosen.exposure.values, [[20, NAN, 10]])
    assert_array_equal(chosen.coordinates, [[2, 3], [NAN, NAN], [0, 1]])
    assert chosen.covariates["holiday"].values.shape == (4, 1)


def test_state_restores_everything():
    meta, arrays = PANEL.state()
    back = Panel.from_state(json.loads(json.dumps(meta, sort_keys=True)), arrays)
    assert back.to_frame().equals(PANEL.to_frame())
    assert list(back.covariates) == ["kind", "holiday", "rain"]
    assert back.covariates["kind"].levels == ("rural", "urban")
    assert back.covariates["holiday"].known_ahead
    assert_array_equal(back.exposure.values, [[10, 20]])
    assert_array_equal(back.coordinates, PANEL.coordinates)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"nodes": ("a", "a")}, "more than once"),
        ({"values": np.ones((2, 3))}, "do not fit"),
        ({"covariates": {"x": Covariate(np.ones((4, 2)))}}, "'x' has shape"),
        ({"exposure": Covariate([[1, 1], [0, 1], [1, 1]])}, "node 'a' at 2024-01-02 is 0"),
        ({"exposure": Covariate([[1, NAN]])}, "node 'b' is missing"),
    ],
)
def test_an_inconsistent_panel_is_refused(fields, message):
    with pytest.raises(DataError, match=message):
        replace(PANEL, **fields)
