"""Frames in pandas' fixed HDF5 layout, in which DCRNN's traffic files come."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np
import polars as pl

from gnl_data.errors import DataError
from gnl_data.grid import check_size
from gnl_data.readers.cells import Table, tidy_name


def read_hdf5(path: Path) -> Table:
    """Read the file's one frame with h5py, which unpickles nothing."""
    try:
        with h5py.File(path, "r", locking=False) as file:
            frames = [g for g in file.values() if isinstance(g, h5py.Group) and "axis1" in g]
            if len(frames) != 1:
                raise DataError(
                    f"{path}: expected one frame in pandas' fixed layout, as in metr-la.h5, but "
                    f"found {len(frames)}. Export the series as Parquet or CSV."
                )
            return _read_frame(frames[0], str(path))
    except DataError:
        raise
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise DataError(
            f"{path}: not a readable HDF5 frame ({error}). Copy it again, or use Parquet."
        ) from None


def _read_frame(frame: Any, source: str) -> Table:
    check_size(len(frame["axis1"]), len(frame["axis0"]), source)
    columns: dict[Any, Any] = {}
    for block in range(int(frame.attrs.get("nblocks", 1))):
        values = np.asarray(frame[f"block{block}_values"], np.float64)
        columns |= dict(zip(_labels(frame[f"block{block}_items"]), values.T, strict=True))
    nodes = _labels(frame["axis0"])
    readings = [pl.Series(np.ascontiguousarray(columns[node])) for node in nodes]
    return Table(source, ["time", *nodes], [_index(frame["axis1"], source), *readings])


def _labels(array: Any) -> list[str]:
    return [tidy_name(_text(label)) for label in array[:].tolist()]


def _text(value: Any) -> Any:
    return value.decode() if isinstance(value, bytes) else value


def _index(axis: Any, source: str) -> pl.Series:
    kind = _text(axis.attrs.get("kind", "datetime64"))
    if not kind.startswith("datetime64"):
        return pl.Series(_labels(axis))
    stamps = axis[:].view("datetime64[ns]" if kind == "datetime64" else kind)
    times = pl.Series(stamps.astype("datetime64[us]"))
    zone = axis.attrs.get("tz", b"N.")
    if zone == b"N.":  # A pickled None.
        return times
    try:
        return times.dt.replace_time_zone("UTC").dt.convert_time_zone(_text(zone))
    except (pl.exceptions.PolarsError, UnicodeError):
        raise DataError(f"{source}: its time zone is a pickle. Export it as Parquet.") from None
