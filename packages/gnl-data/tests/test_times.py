from datetime import UTC, date, datetime

import polars as pl
import pytest

from gnl_data import DataError
from gnl_data.times import parse_times

DAY = date(2024, 1, 31)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *[
            (text, DAY)
            for text in ("2024-01-31", "2024/1/31", "31.01.2024", "31/01/24", "1/31/2024")
        ],
        *[
            (text, DAY)
            for text in ("20240131", "31 Jan 2024", "31JAN2024", "Wed, January 31st, 2024")
        ],
        *[
            (text, date(2004, 1, 1))
            for text in ("2004-01", "Jan-04", "01/2004", "2004M01", "2004Q1")
        ],
        ("2020-W53", date(2020, 12, 28)),
        ("2024-01-31T08:05:01.5", datetime(2024, 1, 31, 8, 5, 1, 500000)),
        ("1/31/2024 12:05 AM", datetime(2024, 1, 31, 0, 5)),
        ("1/31/2024 1:05:00 PM", datetime(2024, 1, 31, 13, 5)),
        ("2024-01-31 24:00", datetime(2024, 2, 1)),
        ("2024-01-31 08:05+05:30", datetime(2024, 1, 31, 2, 35, tzinfo=UTC)),
        (" 12.0 ", 12),
    ],
)
def test_spellings(text, expected):
    assert parse_times(pl.Series([text])).values[0] == expected


@pytest.mark.parametrize("text", ["2024-02-30", "2021-W53", "2024-01-31 25:00", "Total", "1.5", ""])
def test_what_is_no_time_is_refused(text):
    with pytest.raises(DataError, match="is not a time"):
        parse_times(pl.Series([text]))


def test_one_date_settles_the_order_of_all():
    assert parse_times(pl.Series(["01/02/2024", "13/02/2024"])).values[0] == date(2024, 2, 1)
    assert parse_times(pl.Series(["01/02/2024", "01/13/2024"])).values[0] == date(2024, 1, 2)
    with pytest.raises(DataError, match="'01/02/2024' is ambiguous"):
        parse_times(pl.Series(["01/01/2024", "01/02/2024"]))
    assert parse_times(pl.Series(["01/02/2024"]), day_first=True).values[0] == date(2024, 2, 1)


def test_packed_months_and_weeks_leave_no_gap_at_new_year():
    assert parse_times(pl.Series([202312, 202401])).values.to_list() == [
        date(2023, 12, 1),
        date(2024, 1, 1),
    ]
    assert parse_times(pl.Series([202352, 202401])).values.to_list() == [
        date(2023, 12, 25),
        date(2024, 1, 1),
    ]
