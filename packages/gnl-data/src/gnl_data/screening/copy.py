"""A screened copy of a series file, in the file's own layout and spelling."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gnl_data.dataset import Dataset
from gnl_data.errors import DataError
from gnl_data.grid import rows_on
from gnl_data.readers.covariates import spelled_as
from gnl_data.readers.inputs import Inputs
from gnl_data.readers.numbers import blank_missing
from gnl_data.readers.series import read_series
from gnl_data.screening.apply import invalid_cells
from gnl_data.screening.rules import Rules
from gnl_data.task.folds import is_node_table


def check_copyable(dataset: Dataset) -> None:
    """Refuse data that `write_copy` has no series file to copy from."""
    if is_node_table(dataset.panel):
        raise DataError(
            "Only a series in time can be screened, and this table has a row a node. "
            "Give --rules to the fit instead."
        )
    if dataset.config.series is None:
        raise DataError(
            f"{dataset.config.name} is counted from trips, so it has no series file to copy. "
            "Write one with `gnl data trips`, or give --rules to the fit instead."
        )


def write_copy(dataset: Dataset, rules: Rules, folder: Path) -> dict[str, Any]:
    """Copy an unscreened data set's series file, less the excluded series and invalid readings.

    Text stays text, as `series.csv`; anything else becomes `series.parquet`. Returns the data
    settings that read the copy together with the original's other files.
    """
    config, panel = dataset.config, dataset.panel
    inputs = Inputs.given(config, None)
    series = read_series(inputs)
    timed = series.timed
    assert timed is not None  # Only a Panel comes without a table.
    table = inputs.table("series")  # Afresh, since reading joins dates to their clock times.
    cells = dict(enumerate(table.columns))
    readings = [at for at in timed.rest if at not in series.extras]
    rows = rows_on(panel.timeline, timed.times)
    # Rows that only carry what is known ahead lie beyond the panel's end.
    invalid = invalid_cells(panel.window(0, int(rows.max()) + 1), rules)
    excluded = np.isin(panel.nodes, rules.excluded)
    if timed.codes is None:
        for node, at in enumerate(readings):
            cells[at] = cells[at].set(pl.Series(invalid[rows, node]), None)
            if excluded[node]:
                del cells[at]
    else:
        cells[readings[0]] = cells[readings[0]].set(pl.Series(invalid[rows, timed.codes]), None)
        for at in series.extras:
            if spelled_as(table.header[at], config.global_columns):
                cells[at] = _on_every_row(cells[at], rows)
        cells = {at: column.filter(~excluded[timed.codes]) for at, column in cells.items()}
    copy = pl.DataFrame({table.header[at]: column for at, column in cells.items()})
    content = io.BytesIO()  # So that a full disk is an OSError, and not one of polars' own.
    if table.lines is not None and set(copy.dtypes) == {pl.String}:
        name = "series.csv"
        copy.write_csv(content, separator=";" if table.semicolons else ",")
    else:
        name = "series.parquet"
        copy.write_parquet(content)
    (folder / name).write_bytes(content.getbuffer())
    # The cells that proved the decimal comma may be among those that went.
    decimal = "," if timed.table.decimal == "," else config.decimal
    update = {"name": None, "series": name, "decimal": decimal, "synthetic": dataset.synthetic}
    return config.model_copy(update=update).model_dump(mode="json", exclude_defaults=True)


def _on_every_row(cells: pl.Series, rows: np.ndarray) -> pl.Series:
    """A long table may state a shared value just once, on a row that is about to go."""
    stated = blank_missing(cells) if cells.dtype == pl.String else cells
    frame = pl.DataFrame({"cell": stated, "row": rows}).fill_nan(None)
    return frame.select(pl.col("cell").drop_nulls().first().over("row")).to_series()
