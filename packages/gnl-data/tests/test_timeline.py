import json
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gnl_data import DataError, Timeline
from gnl_data.grid import infer_timeline

BERLIN = ZoneInfo("Europe/Berlin")
TIMELINES = [
    Timeline.regular(3, 2, 10),
    Timeline.regular("2024-03-01 08:00", "5m", 10),
    Timeline.regular("2024-W05", "1 week", 10),
    Timeline.regular("2024-01-31", "1mo", 10),
    Timeline.regular("2001-01-01", "1 year", 10),
    Timeline.regular(datetime(2024, 10, 27, 0, tzinfo=BERLIN), "30m", 10),
    Timeline.regular(datetime(2024, 3, 29, 8, tzinfo=BERLIN), timedelta(days=1), 10),
]


@pytest.mark.parametrize("timeline", TIMELINES, ids=lambda each: each.step_label)
def test_labels_windows_and_json_agree_on_every_row(timeline):
    for row in range(-2, 13):
        assert timeline.row(timeline.label(row), "exact") == row
        assert timeline.row(timeline.at([row])[0], "right") == row
        assert timeline.window(row, row + 5).label(3) == timeline.label(row + 3)
    assert Timeline.from_json(json.loads(json.dumps(timeline.to_json()))) == timeline


@pytest.mark.parametrize("timeline", TIMELINES, ids=lambda each: each.step_label)
@settings(max_examples=10, derandomize=True, deadline=None, database=None)
@given(order=st.permutations(range(12)), dropped=st.sets(st.integers(1, 10), max_size=3))
def test_the_grid_is_found_from_shuffled_rows_with_gaps(timeline, order, dropped):
    rows = [row for row in order if row not in dropped]
    found, placed = infer_timeline(timeline.at(rows))
    assert placed.tolist() == rows
    assert found.at(range(30)).equals(timeline.at(range(30)))


def test_months_are_calendar_steps():
    timeline = Timeline.regular("2024-01-31", "1mo", 3)
    assert timeline.at([1, 2, 13]).to_list() == [
        date(2024, 2, 29),
        date(2024, 3, 31),
        date(2025, 2, 28),
    ]
    assert timeline.seconds == 30.4375 * 86400
    assert timeline.row("2024-03", "right") == timeline.row("2024-03", "left") == 2


def test_a_bare_date_on_the_right_means_the_end_of_that_day():
    timeline = Timeline.regular("2024-03-01 00:00", "1h", 72)
    assert (timeline.row("2024-03-02"), timeline.row(date(2024, 3, 2), "right")) == (24, 47)
    assert (timeline.row("2024-03-02 00:30"), timeline.row("2024-03-02 00:30", "right")) == (25, 24)
    with pytest.raises(DataError, match="nearest are 2024-03-02 00:00 and 2024-03-02 01:00"):
        timeline.row("2024-03-02 00:30", "exact")


def test_the_wall_clock_jumps_where_the_zone_does():
    timeline = Timeline.regular(datetime(2024, 3, 31, 1, tzinfo=BERLIN), "1h", 2)
    expected = np.array(["2024-03-31T01", "2024-03-31T03"], "datetime64[s]")
    assert np.array_equal(timeline.wall([0, 1]), expected)
    assert timeline.row("2024-03-31 03:00") == 1


@pytest.mark.parametrize(
    ("timeline", "time", "message"),
    [
        (TIMELINES[0], "2024-01-01", "whole numbers"),
        (TIMELINES[1], "313", "times are dates"),
        (TIMELINES[1], "soon", "is not a time"),
        (TIMELINES[1], "2024-03-01 08:00Z", "no time zone"),
    ],
)
def test_a_time_of_the_wrong_kind_is_refused(timeline, time, message):
    with pytest.raises(DataError, match=message):
        timeline.row(time)


def test_steps_in_words():
    assert [each.step_label for each in TIMELINES[:5]] == [
        "2 steps",
        "5 minutes",
        "1 week",
        "1 month",
        "1 year",
    ]
    assert Timeline.regular("2020-01-01", "7d", 2).same_step(TIMELINES[2])
    assert not Timeline.regular("2020-01-01", "30d", 2).same_step(TIMELINES[3])


def test_four_weeks_are_not_taken_for_months():
    times = pl.Series([date(2024, 1, 1) + timedelta(weeks=4 * n) for n in range(6)])
    assert infer_timeline(times)[0].step_label == "4 weeks"
