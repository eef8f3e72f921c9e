"""The one table reader."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from gnl_data.errors import DataError, listing
from gnl_data.grid import in_zone
from gnl_data.readers.cells import ID_NAMES, TIME_NAMES, Table, name_key
from gnl_data.readers.delimited import read_delimited
from gnl_data.readers.frames import frame_table
from gnl_data.readers.numbers import blank_missing, numeric_share

PICKLE_SUFFIXES = (".pkl", ".pickle")

_ISO_WITH_OFFSET = r"^\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:[\d.]+)?[+-]\d\d:?\d\d$"


def existing(path: str | Path) -> Path:
    """The path of a file that is there."""
    path = Path(path).expanduser()
    if not path.is_file():
        problem = "this is a folder, not a file" if path.is_dir() else "there is no such file"
        raise DataError(f"{path}: {problem}. Check the path.")
    return path


def open_table(source: Any, role: str = "table") -> Table:
    """Read a file by its suffix, or take a frame, leaving the cells as they are."""
    if isinstance(source, str | Path):
        return _read_file(existing(source), role).with_one_index()
    return frame_table(source, f"the {role} frame").with_one_index()


def _read_file(path: Path, role: str) -> Table:
    suffix = path.suffix.lower()
    if suffix in (".parquet", ".pq"):
        try:
            return frame_table(pl.read_parquet(path.absolute(), glob=False), str(path))
        except pl.exceptions.PolarsError as error:
            raise DataError(
                f"{path}: not a readable Parquet file ({error}). Copy it again."
            ) from None
    # These two libraries are slow to import, and most commands need neither.
    if suffix in (".xlsx", ".xlsm", ".xls", ".ods"):
        from gnl_data.readers.workbook import read_workbook

        return read_workbook(path)
    if suffix in (".h5", ".hdf5", ".hdf"):
        from gnl_data.readers.hdf5 import read_hdf5

        return read_hdf5(path)
    if suffix in (*PICKLE_SUFFIXES, ".json", ".npy", ".npz", ".rds", ".rdata", ".zip", ".feather"):
        raise DataError(
            f"{path}: a {suffix} file is not read as a {role}. Use CSV, Parquet or xlsx."
        )
    return read_delimited(path)


def read_table(path: str | Path) -> pl.DataFrame:
    """Read CSV, Parquet, xlsx or HDF5 as people save them.

    Numbers come back numeric and times temporal. Ids stay text: a column with a leading zero, or
    with a name such as `node`. Headers come back in lower case, and row numbers are dropped.
    ISO timestamps with a UTC offset stay text too, since no temporal type keeps their local hour.
    """
    table = replace(open_table(path).without_index(), has_flags=False)
    names = [name.lower() or f"column_{at + 1}" for at, name in enumerate(table.header)]
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise table.fault(f"more than one column is named {listing(repeated)}. Rename one.")
    columns = dict(enumerate(table.columns))
    numeric = []
    for at, cells in enumerate(table.columns):
        key = name_key(names[at])
        # A forecast's origin is a time, and a trip's is a place.
        is_id = key in ID_NAMES and not (key == "origin" and table.looks_dated(at))
        timed = key in TIME_NAMES or key.endswith("date")
        if is_id and not cells.dtype.is_temporal():
            columns[at] = table.text(at)
        elif cells.dtype != pl.String:
            continue
        elif table.looks_dated(at) and (timed or numeric_share(cells.head(100)) < 1):
            columns[at] = _times(table, at)
        elif _holds_numbers(cells):
            numeric.append(at)
        else:
            columns[at] = blank_missing(table.text(at))
            if table.semicolons:  # So that the word among the numbers is blamed, and not they.
                columns[at] = columns[at].str.replace(r"^(-?\d+),(\d+)$", "${1}.${2}")
    for at, values in zip(numeric, table.numbers(numeric).T, strict=True):
        columns[at] = pl.Series(values, nan_to_null=True)
    for at, cells in columns.items():
        # Text and spreadsheets do not tell 3 from 3.0, but a horizon or a time must be whole.
        if table.lines is not None and cells.dtype.is_float() and cells.count():
            whole = cells.cast(pl.Int64, strict=False)
            columns[at] = whole if whole.eq_missing(cells).all() else cells
    return pl.DataFrame(dict(zip(names, columns.values(), strict=True)))


def _times(table: Table, column: int) -> pl.Series:
    if name_key(table.header[column]) not in TIME_NAMES:
        text = blank_missing(table.text(column))
        if text.has_nulls():
            return text
    times = table.times(column)
    if any(times.offsets) and (text := table.text(column)).str.contains(_ISO_WITH_OFFSET).all():
        return text
    return in_zone(times, "UTC" if times.offsets else None)


def _holds_numbers(cells: pl.Series) -> bool:
    if numeric_share(cells.head(100)) < 1:
        return False
    if cells.str.contains(r"^\s*0\d+\s*$").any():
        return False
    unread = cells.filter(cells.cast(pl.Float64, strict=False).is_null())
    return numeric_share(unread) == 1
