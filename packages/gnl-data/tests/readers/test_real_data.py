import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gnl_data import DataError

BORDERS = {"series": "counts.csv", "graph": "edges.csv", "nodes": "nodes.csv"}
GLOBALS = "Global_Disaster_Total,Global_Holidays_Average,Global_Holidays_Total"
SETS = {
    "metr-la": (
        {"series": "metr-la.parquet", "graph": "adj_mx.pkl"},
        {"missing_value": 0},
        (34272, 207),
        "5 minutes",
    ),
    "pems-bay-63": (
        {"series": "speed.parquet", "graph": "adj_mx_bay.pkl"},
        {"missing_value": 0},
        (52116 + 12, 63),
        "5 minutes",
    ),
    "flu-bybw": (BORDERS, {"undirected": True}, (416, 140), "1 step"),
    "chickenpox": (BORDERS, {"undirected": True}, (522, 20), "1 week"),
    "measles": (BORDERS, {"undirected": True, "ignore": "year,week"}, (104, 17), "1 step"),
    "england-covid": (
        {"series": "counts.csv", "graph": "mobility.parquet"},
        {},
        (61, 129),
        "1 day",
    ),
    "rmd-pt": (
        {**BORDERS, "series": "series.csv"},
        {"undirected": True, "global": GLOBALS},
        (264, 92),
        "1 month",
    ),
}


@pytest.mark.parametrize("name", SETS)
def test_each_set_loads_alike_by_name_and_from_its_files(load, real, name):
    files, flags, shape, step = SETS[name]
    named = load(None, name=name)
    plain = load(**{role: real / name / file for role, file in files.items()}, **flags)
    assert (named.panel.values.shape, named.panel.timeline.step_label) == (shape, step)
    assert np.array_equal(named.panel.values, plain.panel.values, equal_nan=True)
    assert len(named.graph.weight) > 0
    assert named.graph.to_frame().equals(plain.graph.to_frame())
    assert load(**named.config.model_dump()).digests == named.digests


def test_metr_la_has_its_published_figures(load, real, write):
    dataset = load(None, name="metr-la")
    assert np.isnan(dataset.panel.values).mean() == pytest.approx(0.0811, abs=5e-5)
    assert len(dataset.graph.weight) == 1722 - 207
    start, end = (dataset.panel.timeline.row(t) for t in ("2012-06-04 04:25", "2012-06-27 23:10"))
    assert np.isfinite(dataset.panel.values[start : end + 1]).sum() == 1_246_273
    day = real / "hdf5-layouts/metr-la-like_1day.h5"
    assert_array_equal(load(day, missing_value=0).panel.values, dataset.panel.values[:288])
    with pytest.raises(DataError, match="Does 0 mean missing"):
        load(day)
    crlf = (real / "metr-la/adj_mx.pkl").read_bytes().replace(b"\n", b"\r\n")
    with pytest.raises(DataError, match="CRLF"):
        load(day, graph=write("adj_mx.pkl", crlf))


def test_road_distances_give_the_published_bay_area_matrix(load, real):
    days, folder = real / "hdf5-layouts/pems-bay-like_dst_3days.h5", real / "pems-bay-63"
    published = load(days, graph=folder / "adj_mx_bay.pkl")
    derived = load(
        days,
        graph=folder / "distances_bay_2017.csv",
        graph_kind="distances",
        timezone="America/Los_Angeles",
    )
    assert abs(published.graph.matrix() - derived.graph.matrix()).max() < 1e-6
    assert (published.panel.timeline.length, derived.panel.timeline.length) == (864, 852)
