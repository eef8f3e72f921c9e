"""Polars and pandas frames, without importing pandas or pyarrow."""

from typing import Any

import numpy as np
import polars as pl

from gnl_data.errors import DataError
from gnl_data.readers.cells import Table, tidy_name


def frame_table(frame: Any, source: str) -> Table:
    """A frame as a table. A pandas index is a column, unless it only numbers the rows."""
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, pl.DataFrame):
        names, columns = frame.columns, frame.get_columns()
        if names[-1:] == ["__index_level_0__"]:  # In Parquet, pandas writes its index last.
            names, columns = ["", *names[:-1]], [columns[-1], *columns[:-1]]
    elif hasattr(frame, "iloc"):
        names, columns = _from_pandas(frame if frame.ndim == 2 else frame.to_frame())
    else:
        raise DataError(f"{source}: expected a polars or pandas frame, not {type(frame).__name__}.")
    if not columns:
        raise DataError(f"{source}: there are no columns.")
    return Table(source, list(map(tidy_name, names)), columns)


def _from_pandas(frame: Any) -> tuple[list[Any], list[pl.Series]]:
    index = frame.index
    # Row numbers that repeat the column labels are the ids of a matrix.
    numbered = (
        type(index).__name__ == "RangeIndex" and not index.name and not index.equals(frame.columns)
    )
    levels = [] if numbered else [index.get_level_values(at) for at in range(index.nlevels)]
    named = [(level.name, level.to_series()) for level in levels] + list(frame.items())
    return [name for name, _ in named], [_column(values) for _, values in named]


def _column(values: Any) -> pl.Series:
    if str(values.dtype).startswith("period"):
        values = values.dt.to_timestamp()
    if values.dtype.kind == "M":
        zone = values.dt.tz
        naive = values if zone is None else values.dt.tz_convert(None)
        times = pl.Series(naive.to_numpy("datetime64[us]"))
        if zone is None:
            return times
        try:
            return times.dt.replace_time_zone("UTC").dt.convert_time_zone(str(zone))
        except pl.exceptions.PolarsError:  # A bare offset, or a zone with no usual name.
            return _column(values.map(str, na_action="ignore").astype(object))
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "biuf":
        return pl.Series(np.ascontiguousarray(values.to_numpy()), nan_to_null=True)
    if values.dtype.kind in "biuf":
        return pl.Series(values.to_numpy(np.float64, na_value=np.nan), nan_to_null=True)
    codes, distinct = values.factorize()
    spellings = pl.Series([*map(tidy_name, distinct), None], dtype=pl.String)
    return spellings.gather(np.where(codes < 0, len(distinct), codes))
