"""One series, saved the ways people save it."""

import gzip
from datetime import date, datetime

import h5py
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from numpy.testing import assert_array_equal

from gnl_data import DataConfig, DataError, load_dataset, read_table

CLEAN = "date,03401,Bács\n2024-01-13,1200.5,2\n2024-01-14,,-4.25\n2024-01-15,5,6\n"
DAYS = [date(2024, 1, 13), date(2024, 1, 14), date(2024, 1, 15)]
FRAME = pl.DataFrame({"time": DAYS, "03401": [1200.5, None, 5], "Bács": [2.0, -4.25, 6]})
HEADER, *ROWS = CLEAN.splitlines()


def lines(*parts):
    return "\n".join(parts) + "\n"


SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands points": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "thousands commas": CLEAN.replace("1200.5", '"1,200.5"'),
    "thousands spaces": CLEAN.replace("1200", "1\u00a0200"),
    "typographic minus": CLEAN.replace(",-", ",\u2212"),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "no final line break": CLEAN.rstrip(),
    "title": "Cases by district\n\n" + CLEAN,
    "padded title": "Cases,,\n,,\n" + CLEAN,
    "title with commas": "Cases, by district, 2024\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "blank rows": lines(HEADER, "", ROWS[0], ",,", *ROWS[1:], "", ""),
    "note below": CLEAN + "\nSource: the health office\n",
    "header repeated": lines(HEADER, ROWS[0], HEADER, *ROWS[1:]),
    "NA": CLEAN.replace(",,", ",NA,"),
    "spaces and case": CLEAN.replace(",", " , ").replace("date", " DATE"),
    "quoted": lines(*('"' + line.replace(",", '", "') + '"' for line in (HEADER, *ROWS))),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "pandas index": lines("," + HEADER, *(f"{n},{row}" for n, row in enumerate(ROWS))),
    "R row names": lines(HEADER, *(f'"{n + 1}",{row}' for n, row in enumerate(ROWS))),
    "pandas index twice": lines(
        ",Unnamed: 0," + HEADER, *(f"{n},{n + 5},{row}" for n, row in enumerate(ROWS))
    ),
    "R row names twice": lines(
        ",X," + HEADER, *(f"{n},{n},{row}" for n, row in enumerate(ROWS, 1))
    ),
    "R's write.table": lines(
        '"date" "03401" "Bács"',
        *(f'"{n}" {row.replace(",,", ",NA,").replace(",", " ")}' for n, row in enumerate(ROWS, 1)),
    ),
    "note with commas": CLEAN + "\nSource: the office, Berlin, 2024, all rights reserved\n",
    "note with no gap": CLEAN + "Note: provisional",
    "code fence": "```csv\n" + CLEAN + "```\n",
    "time last": lines("03401,Bács,Tag", *(f"{row[11:]},{row[:10]}" for row in ROWS)),
    "year, month and day": CLEAN.replace("date", "Year,Month,Day").replace("-01-", ",1,"),
    "unnamed time": CLEAN.replace("date", ""),
    "unsorted, with a repeat": lines(HEADER, ROWS[2], ROWS[1], ROWS[0], ROWS[1]),
    "decomposed accent": CLEAN.replace("á", "a\u0301"),
    "midnight timestamps": lines(HEADER, *(row.replace(",", " 00:00:00,", 1) for row in ROWS)),
    "long": lines(
        "Node,Date,Value",
        *("Bács,2024-01-15,6", "03401,2024-01-13,1200.5", "Bács,2024-01-13,2"),
        *("03401,2024-01-15,5", "Bács,2024-01-14,-4.25"),
    ),
}


@pytest.mark.parametrize("how", SAVED)
def test_each_saving_gives_the_clean_result(load, how):
    assert load(SAVED[how]).panel.to_frame().equals(FRAME)


def test_other_formats(load, write, tmp_path):
    FRAME.write_parquet(tmp_path / "a[1].parquet")
    FRAME.write_excel(tmp_path / "a.xlsx")
    FRAME.select(pl.exclude("time"), __index_level_0__="time").write_parquet(tmp_path / "pandas.pq")
    for path in (
        tmp_path / "pandas.pq",
        tmp_path / "a[1].parquet",
        tmp_path / "a.xlsx",
        write("a.csv.gz", gzip.compress(CLEAN.encode())),
    ):
        assert load(path).panel.to_frame().equals(FRAME)


def test_a_workbook_with_a_cover_a_title_and_tiny_numbers(load, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        book.add_worksheet().write(0, 0, "About this file")
        sheet = book.add_worksheet()
        rows = [["Rates"], [], ["week", 8336, "NA"], [1, 1.23456789e-12, 1e9], [], [2, "NA", 3]]
        for at, row in enumerate(rows):
            sheet.write_row(at + 1, 1, row)
    panel = load(tmp_path / "a.xlsx").panel
    assert panel.nodes == ("8336", "NA")
    assert_array_equal(panel.values, [[1.23456789e-12, 1e9], [np.nan, 3]])


@pytest.mark.parametrize(("group", "ids"), [("df", [b"7", b"3"]), ("speed", [7, 3])])
def test_both_hdf5_layouts(load, tmp_path, group, ids):
    times = np.array(["2012-03-01T00:00", "2012-03-01T00:05"], "datetime64[ns]")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file[f"{group}/axis0"], file[f"{group}/block0_items"] = np.array(ids), np.array(ids[::-1])
        file[f"{group}/axis1"] = times.view(np.int64)
        file[f"{group}/block0_values"] = [[30.0, 70.0], [31.0, 71.0]]
    frame = load(tmp_path / "a.h5").panel.to_frame()
    assert frame.row(1, named=True) == {"time": datetime(2012, 3, 1, 0, 5), "7": 71, "3": 31}


def test_frames_of_polars_and_pandas():
    wide = pd.DataFrame(FRAME.drop("time").to_dict(as_series=False), index=pd.DatetimeIndex(DAYS))
    long = wide.rename_axis(index="time", columns="node").stack().rename("value")
    periods = wide.astype("Float64").to_period("D")
    for frame in (FRAME, FRAME.lazy(), wide, wide.reset_index(), long, long.reset_index(), periods):
        assert load_dataset(DataConfig(), {"series": frame}).panel.to_frame().equals(FRAME)
    zoned = load_dataset(DataConfig(), {"series": wide.tz_localize("Asia/Tokyo")})
    assert zoned.panel.timeline.label(0) == "2024-01-13 00:00+09:00"


def test_digests_follow_the_content():
    def digest(frame):
        return load_dataset(DataConfig(), {"series": frame}).digests["series"]

    assert digest(FRAME) == digest(pl.concat([FRAME[:1], FRAME[1:]])) != digest(FRAME.fill_null(1))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "a.csv",
            CLEAN.replace("-4.25", "fast"),
            "a.csv, line 3, column 'Bács': 'fast' is not a number",
        ),
        ("a.csv", "Title\n\n" + CLEAN.replace(",6", ",\uff16"), "line 6, column 'Bács'"),
        ("a.csv", CLEAN.replace("5,6", "5,6,7"), "line 4: the row has more cells"),
        ("a.csv", CLEAN[:-3], "line 4: the file ends in the middle of a row"),
        ("a.csv", CLEAN.replace(",5,", ',"5,'), "line 4: a quote is out of place"),
        ("a.csv", CLEAN + "Total,1,2\n", "line 5, column 'date': 'Total' is not a time"),
        (
            "a.csv",
            CLEAN + "2024-01-15,5,7\n",
            "line 5, column 'Bács': the time 2024-01-15 is repeated from line 4",
        ),
        ("a.csv", CLEAN.replace("Bács", "03401"), "more than once: '03401'"),
        ("a.csv", lines(*ROWS), "there is no header"),
        ("a.csv", lines(HEADER), "no rows"),
        ("a.csv", "", "the file is empty"),
        ("a.csv", "t;a\n1;1.200\n2;950\n", "'1.200' is ambiguous"),
        ("a.csv", 't,a\n1,"1,200"\n2,950\n', "'1,200' is ambiguous"),
        ("a.csv", "t;a\n1;1,5\n2;2,5\n3;3.5\n", "line 4, column 'a': '3.5' does not use ','"),
        ("a.csv", "date,a\n45292,1\n45293,2\n", "spreadsheet's day number"),
        ("a.csv", CLEAN.encode("cp1252"), "not UTF-8"),
        ("a.csv", (CLEAN + ROWS[2].join("\n" * 99)).encode() + b"\xe4", "not UTF-8"),
        ("a.csv", CLEAN.encode("utf-16"), "not UTF-8"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:30], "damaged"),
        ("a.parquet", CLEAN, "not a readable Parquet"),
        ("a.xlsx", CLEAN, "not a readable workbook"),
        ("a.h5", CLEAN, "not a readable HDF5"),
        ("a.pkl", CLEAN, "Use CSV"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_faults_name_the_place(load, write, name, content, message):
    with pytest.raises(DataError) as caught:
        load(write(name, content))
    assert message in str(caught.value)


@pytest.mark.parametrize(("decimal", "first"), [(",", 1200), (".", 1.2)])
def test_the_decimal_mark_can_be_stated(load, decimal, first):
    assert load("t;a\n1;1.200\n2;950\n", decimal=decimal).panel.values[0, 0] == first


def test_read_table_types_a_forecast_table(write):
    text = lines(
        ";Time; Node ;horizon;Y;family;code",
        "0;31.01.2024 08:05;1;3;NA;normal;007",
        "1;31.01.2024 08:10;NA;3;2,5;normal;8",
    )
    table = read_table(write("a.csv", text))
    assert table.columns == ["time", "node", "horizon", "y", "family", "code"]
    assert table.rows() == [
        (datetime(2024, 1, 31, 8, 5), "1", 3, None, "normal", "007"),
        (datetime(2024, 1, 31, 8, 10), "NA", 3, 2.5, "normal", "8"),
    ]
    assert table["horizon"].dtype == pl.Int64


def test_read_table_keeps_the_local_hour(write):
    table = read_table(write("a.csv", "time,y\n2024-01-01T08:05+01:00,1\n"))
    assert table["time"].to_list() == ["2024-01-01T08:05+01:00"]


def test_another_column_settles_the_decimal_mark(load):
    text = "t;node;value;rain\n1;a;1.200;2,5\n2;a;950;0\n"
    assert load(text).panel.values[:, 0].tolist() == [1200, 950]
    with pytest.raises(DataError, match=r"'1.200' is ambiguous.* --decimal"):
        load(text.replace("2,5", "2").replace(";a;", ";1,1;"))


@pytest.mark.parametrize("rows", ["01/02/2024;1\n", "2024-01-02;1.200\n"])
def test_read_table_offers_no_flag_that_its_commands_lack(write, rows):
    with pytest.raises(DataError, match="is ambiguous") as caught:
        read_table(write("a.csv", "time;y\n" + rows))
    assert "--" not in str(caught.value).partition("ambiguous")[2]


def test_read_table_finds_every_time_of_a_forecast(write):
    text = "origin;target_end_date;reference_date;value\n13.01.2024;20240120;2024-01-13;1,5\n"
    table = read_table(write("a.csv", text + "13.01.2024;20240120;NA;high\n"))
    assert table.rows() == [
        (DAYS[0], date(2024, 1, 20), "2024-01-13", "1.5"),
        (DAYS[0], date(2024, 1, 20), None, "high"),
    ]


def test_a_column_of_names_is_not_split_at_their_spaces(write):
    table = read_table(write("a.csv", "node\nNew York\nSan Jose\n"))
    assert table["node"].to_list() == ["New York", "San Jose"]
