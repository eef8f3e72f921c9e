import numpy as np
import polars as pl
import pytest

from gnl_data.config.data import DataConfig
from gnl_data.dataset import load_dataset
from gnl_data.errors import DataError
from gnl_data.groups import Member, groups_of, log_scales
from gnl_data.screening.links import read_links
from gnl_data.timeline import Timeline

NODES = ("RMD_a_NoP", "RMD_a_NoM", "RMD_b c_NoM", "PT_x_NoM", "PT_y_NoM", "other")


def test_the_layout_joins_mentions_and_patients():
    groups = groups_of(NODES)
    assert groups.labels == ("NoP", "RMD", "RMD", "PT", "PT", "other")
    assert groups.needs == (Member("RMD_a", (1, 0)), Member("RMD_b c", (2,)))
    assert groups.responses == (Member("PT_x", (3,)), Member("PT_y", (4,)))


def test_other_data_are_one_group():
    assert groups_of(["RMD_a", "b"]).labels == ("all", "all")
    assert not groups_of(["RMD_a", "b"]).needs


@pytest.mark.parametrize(
    ("needs", "responses", "labels"),
    [
        (["1"], ["2"], ("needs", "other", "responses", "other")),  # an id is not also a prefix
        (["1*"], None, ("needs", "needs", "responses", "responses")),
        (None, ["X"], ("needs", "needs", "needs", "responses")),
    ],
)
def test_groups_by_id_pattern_and_prefix(needs, responses, labels):
    assert groups_of(["1", "10", "2", "x[1]"], needs, responses).labels == labels


@pytest.mark.parametrize(
    ("needs", "responses", "message"),
    [(["z"], None, "No node matches 'z'"), (["RMD"], ["*_NoM"], "both"), (["*"], None, "empty")],
)
def test_groups_that_cannot_be(needs, responses, message):
    with pytest.raises(DataError, match=message):
        groups_of(NODES, needs, responses)


def test_scales_are_at_least_one():
    values = np.array([[0, 99, np.nan], [1, np.nan, np.nan]])
    assert log_scales(values) == pytest.approx([1, np.log(100), 1])


def test_month_year_dates_and_the_layouts_covariates(tmp_path):
    path = tmp_path / "series.csv"
    path.write_text(
        "Month-Year,RMD_a_NoM,GLOBAL_holidays,PT_x_NoM,WAR_all\n"
        "Nov-04,1,2,3,4\nDec-04,5,6,7,8\nJan-05,9,10,11,12\n"
    )
    panel = load_dataset(DataConfig(series=path)).panel
    assert [panel.timeline.label(row) for row in (0, 2)] == ["2004-11-01", "2005-01-01"]
    assert panel.nodes == ("RMD_a_NoM", "PT_x_NoM")
    assert panel.covariates["WAR_all"].values.tolist() == [[4], [8], [12]]


def links(tmp_path, text):
    (tmp_path / "links.csv").write_text(text)
    return read_links(tmp_path / "links.csv", NODES, groups_of(NODES), Timeline.regular(0, 1, 9))


@pytest.mark.parametrize(
    "text",
    [
        "source,target\nRMD_b c,PT_y\n",
        "RMD_b c_NoM;PT_y_NoM\r\n",
        "technology,disorder\nY, B_C\n",
        "rank,pt_name,rmd_name,why\n1,y,b c,known\n",
        "need,response,weight\nb c,y,2\nb c,x,0\n",
        "disorder,technology,year\nb c,y,2020\n",
    ],
)
def test_links_as_people_write_them(tmp_path, text):
    assert links(tmp_path, text)[0] == [("RMD_b c_NoM", "PT_y_NoM")]


def test_links_say_what_they_leave_out(tmp_path):
    pairs, notes = links(tmp_path, "need,response,sure\nb c,y,no\nb c,yy,yes\nPT_x,PT_y,yes\n")
    assert len(pairs) == 1
    assert "whatever 'sure' holds" in notes[0] and "'yy'" in notes[1] and "2 of the 3" in notes[2]
    with pytest.raises(DataError, match=r"links\.csv: no row joins a need to a response"):
        links(tmp_path, "source,target\nq,r\n")


def test_links_from_a_frame():
    frame = pl.DataFrame({"need": ["a"], "response": ["x"]})
    pairs, _ = read_links(frame, NODES, groups_of(NODES), Timeline.regular(0, 1, 9))
    assert pairs == [("RMD_a_NoM", "PT_x_NoM"), ("RMD_a_NoP", "PT_x_NoM")]
